"""The parts of CUDA that cannot run on a CPU, found by name and line."""

import re
from collections.abc import Iterator, Sequence
from itertools import pairwise
from pathlib import Path

from portwright.source.errors import InputError
from portwright.source.tokens import Token, matching, tokens

REFUSAL = re.compile(r"^(.+?):(\d+): error: (.+) \[remedy: (.+)\]$", re.MULTILINE)

_LIBRARY_HEADER = re.compile(
    r"(?:thrust|cub|cutlass|cute|cuda|nvtx3)/.*|(?:cublas|cufft|curand|cusparse|cusolver|cudnn|cutensor|cupti|cufile"
    r"|nccl|nvml|nvrtc|nvjpeg|nvshmem|nvToolsExt|npp|mma|cuda_pipeline|cuda_gl_interop)(?:[A-Z_is]\w*)?\.h"
)
_TEXTURE = re.compile(
    r"cuda(?:\w*(?:Texture|Surface)(?:Object|Desc|To|Ref)\w*|(?:Bind|Unbind)Texture\w*|Malloc(?:3D)?Array|Array(?:_t)?)"
)
_OTHER = {
    re.compile(r"cudaLaunchCooperativeKernel\w*"): "a launch whose blocks wait for each other",
    re.compile(r"cudaGraph(?:[A-Z]\w*|_t)|cudaStreamBeginCapture"): "the graph interface",
    re.compile(r"cu(?:Init|ModuleLoad\w*|LaunchKernel|MemAlloc|CtxCreate)"): "the driver interface",
}
_PTX = re.compile(
    r"%%?(?:lane|warp|sm|n?tid|n?ctaid|clock|globaltimer)|\bmembar\b|\bbar\.|\bcp\.async|\b(?:trap|exit);"
    r"|[a-z]\.(?:[bsuf](?:8|16|32|64)|pred|sync|global|shared)\b"
)


class UnsupportedCudaError(InputError):
    """The program uses a part of CUDA that needs a GPU."""

    def diagnostic(self) -> str:
        """As a compiler would print it; `REFUSAL` reads it back."""
        return f"{self.file}:{self.line}: error: {self.message} [remedy: {self.remedy}]\n"


def refuse_unsupported(text: str, file: Path | str) -> None:
    for offset, message, remedy in unsupported(text, tokens(text)):
        raise UnsupportedCudaError(message, remedy, file, text.count("\n", 0, offset) + 1)


def library_refusal(header: str) -> tuple[str, str] | None:
    if re.fullmatch(r"cuda_fp[468]\.h", header):
        return f"`{header}` has floating-point types under 16 bits, which need a GPU", "use __half or __nv_bfloat16"
    if not _LIBRARY_HEADER.fullmatch(header):
        return None
    return (
        f"`{header}` belongs to a vendor library, which cannot run without a GPU",
        "replace its calls by kernels or host code of your own",
    )


def unsupported(text: str, words: Sequence[Token]) -> Iterator[tuple[int, str, str]]:
    """The offset, message and remedy of each use."""
    for at, word in enumerate(words):
        name = word.text
        if not word.is_name:
            continue
        if name == "include" and word.directive:
            header = re.compile(r"\s*<([^>\n]+)>|\s*\"([^\"\n]+)\"").match(text, word.end)
            # A quoted name with a folder is as likely to be the program's own.
            if header and "/" not in (header[2] or "") and (refusal := library_refusal(header[1] or header[2])):
                yield word.start, *refusal
        elif name in ("asm", "__asm", "__asm__") and _is_ptx(words, at):
            yield word.start, "inline PTX (`asm`) cannot run without a GPU", "write it in C++ or with an intrinsic"
        elif _TEXTURE.fullmatch(name):
            yield word.start, f"`{name}` uses textures, which cannot run without a GPU", "read a plain array instead"
        elif name == "texture" and _declares_texture(words, at):
            yield word.start, "`texture` declares a texture, which cannot run without a GPU", "use a plain array"
        elif name.startswith("cu"):
            for pattern, part in _OTHER.items():
                if pattern.fullmatch(name):
                    yield word.start, f"`{name}` is {part}, which needs a GPU", "use plain `<<<...>>>` launches"


def _declares_texture(words: Sequence[Token], at: int) -> bool:
    """`texture<float, 2> name`, unless the program has a template of its own by that name."""
    if at + 1 == len(words) or words[at + 1].text != "<" or matching(words, at + 1) == at + 1:
        return False
    return not any(b.text == "texture" and a.text in ("struct", "class", "using") for a, b in pairwise(words))


def _is_ptx(words: Sequence[Token], at: int) -> bool:
    """As opposed to the host's assembly, or an empty statement that only restrains the compiler."""
    opening = next((n for n in range(at + 1, min(at + 4, len(words))) if words[n].text == "("), None)
    if opening is None:
        return False
    strings = [word.text for word in words[opening : matching(words, opening)] if word.text.endswith('"')]
    return bool(_PTX.search(" ".join(strings)))
