"""The functions in a text, found without a parser: an answer is often not a whole unit, and often not valid."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

_C_PROSE = re.compile(r"""//[^\n]*|/\*.*?\*/|"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])'""", re.DOTALL)
_PREPROCESSOR = re.compile(r"(?m)^[ \t]*#(?:.*\\\r?\n)*.*")
_SCOPE = re.compile(r"\s*((inline\s+)?namespace\b[\w\s:]*|extern\s*)")
_NOT_A_NAME = r"(?!(?:__attribute__|__launch_bounds__|__declspec|decltype|alignas|void|int|double|float)\b)"
_C_NAME = re.compile(rf"(?<![\w:~]){_NOT_A_NAME}((?:\w+::)*(?:operator\s*(?:\(\)|[^\w\s(]+)|~?\w+))\s*\(")
_INITIALISER = re.compile(r"(?s)\)[\s\w]*:(?!:).*[\w>]\s*$")  # of a member, before its braces
_KINDS = "subroutine|function|program|module"
_FORTRAN_START = re.compile(
    rf"(?i)\s*(?:(?!end\b)\w+(?:\s*\*\s*\d+|\s*\((?:[^()]|\([^()]*\))*\)|\s)\s*)*?({_KINDS})\s+(?!procedure\b)(\w+)"
    r"\s*(\(|&|$)"
)
_FORTRAN_END = re.compile(rf"(?i)\s*(\d+\s+)?end\s*(({_KINDS})(\s+\w+)?)?\s*$")


@dataclass(frozen=True)
class Piece:
    """A function, or in Fortran also a program or module. `inside` is the unit that contains it."""

    name: str
    start: int
    end: int
    inside: "str | None" = None
    is_main: bool = False


def _blank(match: re.Match[str]) -> str:
    return re.sub(r"[^\n]", " ", match[0])


def bare(text: str, fortran: bool) -> str:
    """With blanks for comments and strings, so that every other character keeps its place."""
    if not fortran:
        return _C_PROSE.sub(_blank, text)
    is_fixed = not re.search(r"(?im)^ {0,4}[abd-z]", text)
    return re.sub(r"(?m)" + r"^[cC*][^\n]*|" * is_fixed + r"""'[^'\n]*'|"[^"\n]*"|![^\n]*""", _blank, text)


def pieces(text: str, fortran: bool) -> list[Piece]:
    found = _fortran_pieces(bare(text, True)) if fortran else _c_pieces(_PREPROCESSOR.sub(_blank, bare(text, False)))
    return sorted(found, key=lambda piece: piece.start)


def _c_pieces(code: str) -> Iterator[Piece]:
    depth, start, head = 0, 0, ""
    for mark in re.finditer(r"[{};]", code):
        if depth == 0:
            head = code[start : mark.start()]
            if mark[0] == "{" and not _SCOPE.fullmatch(head):
                depth = 1
            else:
                start = mark.end()
        elif (depth := depth + {"{": 1, "}": -1, ";": 0}[mark[0]]) == 0:
            name = _C_NAME.search(head)
            is_value = head.rstrip().endswith("=") or re.search(r"=\s*[\w:<>]+\s*$", head) or _INITIALISER.search(head)
            if name and not is_value and not re.fullmatch(r"\s*(for|while|if|switch)", name[1]):
                yield Piece(name[1], start + len(head) - len(head.lstrip()), mark.end(), is_main=name[1] == "main")
                start = mark.end()


def _fortran_pieces(code: str) -> Iterator[Piece]:
    open_units: list[tuple[str, str, int]] = []
    interfaces = 0
    for line in re.finditer(r"[^\r\n]+", code):
        if found := re.match(r"(?i)\s*(end\s*|abstract\s+)?interface\b(?!\s*=)", line[0]):
            interfaces += -1 if (found[1] or "").lower().startswith("end") else 1
        elif interfaces:
            continue
        elif _FORTRAN_END.match(line[0]) and open_units:
            kind, name, start = open_units.pop()
            yield Piece(name, start, line.end(), open_units[-1][1] if open_units else None, kind == "program")
        elif re.search(rf"(?i)\b({_KINDS})\b", line[0]) and (found := _FORTRAN_START.match(line[0])):
            open_units.append((found[1].lower(), found[2].lower(), line.start()))


def outside(text: str, found: list[Piece]) -> str:
    """The text around the pieces."""
    kept, position = [], 0
    for piece in (piece for piece in found if piece.inside is None):
        kept.append(text[position : piece.start])
        position = piece.end
    return "".join([*kept, text[position:]])


def c_declarations(text: str) -> list[str]:
    """Text that holds no function, cut into preprocessor lines and declarations, without comments."""
    code = _C_PROSE.sub(lambda match: match[0] if match[0][0] in "\"'" else " ", text)
    found, start, depth = [], 0, 0
    for mark in re.finditer(_PREPROCESSOR.pattern + r"|[{};]", bare(code, False)):
        depth += {"{": 1, "}": -1}.get(mark[0], 0)
        if depth == 0 and mark[0] not in "{}":
            found.append(code[start : mark.end()].strip())
            start = mark.end()
    return found


def c_declared_names(text: str) -> set[str]:
    """The macros, types and variables that text without functions declares."""
    code = bare(text, False)
    names = set(re.findall(r"(?m)^\s*#\s*define\s+(\w+)", code))
    code = _PREPROCESSOR.sub("", code)
    while (shorter := re.sub(r"\{[^{}]*\}|\[[^][]*\]", " ", code)) != code:
        code = shorter
    code = re.sub(r"\([^;]*\)", "()", code)
    return names | set(re.findall(r"\b([A-Za-z_]\w*)\s*[;=,]", re.sub(r"=[^;,]*", "=", code)))
