"""What language a file is in, and which other files it needs, read from its text alone."""

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from portwright.source.files import Language

_FORTRAN = (".f", ".for", ".ftn", ".fpp", ".f90", ".f95", ".f03", ".f08")
_SOURCES = {
    ".c": Language.C,
    **dict.fromkeys((".cc", ".cp", ".cpp", ".cxx", ".c++", ".C", ".CPP", ".cu"), Language.CPP),
    **dict.fromkeys((*_FORTRAN, *(suffix.upper() for suffix in _FORTRAN)), Language.FORTRAN),
}
HEADERS = {".h": Language.C, **dict.fromkeys((".hh", ".hpp", ".hxx", ".h++", ".H", ".cuh"), Language.CPP)}

_INCLUDE = re.compile(
    rb"""^(?:\xef\xbb\xbf)?[ \t]*(?:\#[ \t]*|!\$[ \t]+)?include[ \t]*(?:"([^"\n]+)"|'([^'\n]+)'|<([^>\n]+)>)""",
    re.MULTILINE | re.IGNORECASE,
)
_COMPUTED_INCLUDE = re.compile(rb"^[ \t]*#[ \t]*include[ \t]+\w", re.MULTILINE)
_CONTINUATION = re.compile(rb"&[ \t]*(?:!.*)?\r?\n[ \t]*&?|\r?\n {5}[^ 0\r\n]")
_START = rb"(?:^|;)(?:\xef\xbb\xbf)?[ \t]*"
_MODULE = re.compile(_START + rb"module[ \t]*([a-z]\w*)(?![ \t]{1,8}[a-z]|\w|[ \t]*[=(%])", re.MULTILINE)
_USE = re.compile(_START + rb"use\b[ \t]*(?:,[ \t]*\w+[ \t]*)?(?:::)?[ \t]*([a-z]\w*)", re.MULTILINE)
_SUBMODULE = re.compile(_START + rb"submodule[ \t]*\([ \t]*(\w+)[ \t:]*(\w*)[ \t]*\)[ \t]*(\w+)", re.MULTILINE)


def language_of(path: Path | str) -> Language | None:
    """None for a header, or anything else that is not compiled by itself."""
    return _SOURCES.get(Path(path).suffix)


def is_cuda(path: Path | str) -> bool:
    """CUDA counts as C++, with a build of its own."""
    return Path(path).suffix == ".cu"


def normal(path: Path) -> Path:
    """Without `..`, keeping the name of a file that is a link."""
    return path.parent.resolve() / path.name if path.name != ".." else path.resolve()


def _tidy(path: Path) -> Path:
    """Keeps links to folders where it can, since a copy must have the file under the name that includes it."""
    short = Path(os.path.normpath(path))
    return short if short.exists() and short.samefile(path) else normal(path)


def included_files(source: Path, search: Sequence[Path]) -> Iterator[tuple[Path, bool]]:
    """Each file that `source` includes at any depth, in any `#if` branch, and whether it is tied to `source`:
    reached by relative paths alone, with no help from `search`.
    """
    tied = {source: True}
    pending = [source]
    while pending:
        includer = pending.pop()
        for match in _INCLUDE.finditer(includer.read_bytes()):
            name = os.fsdecode(match[1] or match[2] or match[3])
            own = [] if match[3] else [includer.parent]
            if language_of(source) is Language.FORTRAN:
                own.append(source.parent)
            for folder in (*own, *search):
                if os.path.isfile(folder / name):  # noqa: PTH113 - Path.is_file raises on over-long names
                    if (found := _tidy(folder / name)) not in tied:
                        tied[found] = tied[includer] and folder in own and not Path(name).is_absolute()
                        pending.append(found)
                        yield found, tied[found]
                    break


def has_computed_include(text: bytes) -> bool:
    """Whether a macro names one of its includes, so that only the preprocessor can follow it."""
    return bool(_COMPUTED_INCLUDE.search(text))


def fortran_modules(texts: Iterable[bytes]) -> tuple[set[str], set[str]]:
    """The modules that a file and its includes define, and those that they use. A submodule is `module@name`."""
    text = _CONTINUATION.sub(b"", b"\n".join(texts).lower())
    defined, used = set(_MODULE.findall(text)), set(_USE.findall(text))
    for module, parent, name in _SUBMODULE.findall(text):
        defined.add(module + b"@" + name)
        used.add(module + b"@" + parent if parent else module)
    return {name.decode() for name in defined}, {name.decode() for name in used - defined}
