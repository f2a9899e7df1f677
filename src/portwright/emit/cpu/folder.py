"""A CUDA program's files as C++ that runs every kernel on fibers, and the runtime that goes beside them."""

import os
import re
from collections.abc import Collection, Mapping
from pathlib import Path

from portwright.emit.cpu.dormant import HIDE_MACRO
from portwright.source import cuda

UMBRELLA = Path("portwright_cuda.h")

_INCLUDE = re.compile(r'^((?:\xef\xbb\xbf)?[ \t]*#[ \t]*include[ \t]*)(?:"([^"\n]+)"|<([^>\n]+)>)', re.MULTILINE)
_OPENING_COMMENTS = re.compile(
    r"(?:\xef\xbb\xbf)?(?:\s*(?://(?:\\\r?\n|[^\n])*\n|/\*(?:(?!\*/).)*\*/[ \t]*\r?\n))*", re.DOTALL
)


def new_names(names: Collection[Path], compiled: Collection[Path]) -> dict[Path, Path]:
    """`.cu` becomes `.cpp`; in a file that is only included, `.hpp`, so that `g++ *.cpp` does not compile it twice."""
    renamed = {}
    for name in names:
        suffix = ".cpp" if name in compiled else ".hpp"
        free = name.with_suffix(suffix) not in names
        renamed[name] = name if name.suffix != ".cu" else name.with_suffix(suffix) if free else Path(f"{name}{suffix}")
    return renamed


def as_cpp(
    name: Path, data: bytes, renamed: Mapping[Path, Path], toolkit: Collection[str], *, is_cuda: bool, is_host: bool
) -> bytes:
    """`toolkit` has the headers that the runtime stands for. nvcc includes them unasked in a CUDA source.

    A source that `is_host` includes them too, but is not CUDA, and so must not see `__CUDACC__`.
    """
    umbrella = f'"{os.path.relpath(UMBRELLA, name.parent)}"'

    def include(found: re.Match[str]) -> str:
        wanted = found[2] or found[3]
        beside = Path(os.path.normpath(name.parent / wanted))
        target = (
            beside if beside in renamed else next((n for n in renamed if n.match(wanted.lstrip("./") or "/")), None)
        )
        if wanted in toolkit and not (found[2] and beside in renamed):
            return found[1] + umbrella
        if target is None or renamed[target] == target:
            return found[0]
        return found[0].replace(wanted, wanted.removesuffix(target.name) + renamed[target].name)

    text = cuda.rewrite(data.decode("utf-8", "surrogateescape")).encode("utf-8", "surrogateescape").decode("latin-1")
    text = _INCLUDE.sub(include, text)
    opening = _OPENING_COMMENTS.match(text)
    at = opening.end() if opening else 0
    newline = "\r\n" if "\r\n" in text else "\n"
    if is_host:
        text = f"{text[:at]}#define PW_HOST_ONLY{newline}{text[at:]}"
    if is_cuda and not re.match(rf"\s*#\s*include\s*{re.escape(umbrella)}", text[at:]):
        text = f"{text[:at]}#include {umbrella}{newline}{text[at:]}"
    return text.encode("latin-1")


def without_openmp_macro(data: bytes) -> bytes:
    """For a compiled file after `as_cpp`. The runtime comes first where it can, since it does use OpenMP."""
    text = data.decode("latin-1")
    opening = _OPENING_COMMENTS.match(text)
    at = opening.end() if opening else 0
    runtime = re.compile(rf'\s*#\s*include\s*"[./]*{UMBRELLA}"[ \t\r]*(//.*|/\*.*\*/[ \t\r]*)?\n').match(text, at)
    at = runtime.end() if runtime else at
    newline = "\r\n" if "\r\n" in text else "\n"
    return f"{text[:at]}{HIDE_MACRO}{newline}{text[at:]}".encode("latin-1")


def umbrella_text(folder: str, headers: Collection[str]) -> bytes:
    lines = ["// The parts of the CUDA runtime for the CPU that this program uses.", "#pragma once", ""]
    lines += [f'#include "{folder}/{name}"' for name in headers]
    return "\n".join([*lines, ""]).encode()
