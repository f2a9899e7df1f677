"""Source text without its comments, for what is read without a parser."""

import re
from pathlib import Path

from portwright.source.files import Language
from portwright.source.includes import language_of

_C_PROSE = re.compile(rb'//[^\n]*|/\*.*?\*/|"(?:\\.|[^"\\\n])*"', re.DOTALL)
_FREE_PROSE = rb"""'[^'\n]*'|"[^"\n]*"|!(?!\$)[^\n]*"""
_FIXED_PROSE = rb"^[cC*](?!\$)[^\n]*|" + _FREE_PROSE
_FIXED_SUFFIXES = (".f", ".for", ".ftn", ".fpp")
DIRECTIVE = re.compile(rb"(?im)^[ \t]*(?:#[ \t]*pragma[ \t]+omp\b|[!c*]\$omp\b)|_Pragma *\( *\" *omp\b")


def is_fortran(name: Path) -> bool:
    return language_of(name) is Language.FORTRAN or name.suffix.lower() in (".inc", ".fi", ".fh")


def is_fixed_form(name: Path) -> bool:
    return name.suffix.lower() in _FIXED_SUFFIXES


def code_of(name: Path, data: bytes) -> bytes:
    """Directives and strings stay, and each line keeps its number."""

    def blank(match: re.Match[bytes]) -> bytes:
        return match[0] if match[0][:1] in b"\"'" else b"\n" * match[0].count(b"\n")

    if is_fortran(name):
        return re.sub(_FIXED_PROSE if is_fixed_form(name) else _FREE_PROSE, blank, data, flags=re.MULTILINE)
    return _C_PROSE.sub(blank, data)


def bare_lines(name: Path, data: bytes) -> list[bytes]:
    """Each line without comments and blanks."""
    return [b"".join(line.split()) for line in code_of(name, data).split(b"\n")]


def directives(name: Path, data: bytes) -> list[tuple[range, bytes]]:
    """Each OpenMP directive's lines, from 1, and its text in lower case with continuations joined."""
    found: list[tuple[range, bytes]] = []
    continued = False
    for number, line in enumerate(code_of(name, data).lower().split(b"\n"), 1):
        line = line.rstrip()
        if found and (continued or re.match(rb"[ \t]*[!c*]\$omp[&+>*1-9]", line)):
            lines, text = found.pop()
            found.append((range(lines.start, number + 1), text + b" " + re.sub(rb"^\s*[!c*]\$omp\S?", b"", line)))
        elif DIRECTIVE.search(line):
            found.append((range(number, number + 1), line))
        else:
            continue
        continued = line.endswith((b"\\", b"&"))
    return found
