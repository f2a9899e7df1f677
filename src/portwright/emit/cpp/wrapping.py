"""Breaks long lines."""

import re
from collections.abc import Iterator

WIDTH = 120
_SHORTEST = 24
_TOKEN = re.compile(
    r'"(?:\\.|[^"\\])*"|\'(?:\\.|[^\'\\])*\'|//.*|[({\[]|[)}\]]|[,;] | (?:&&|\|\||<<|>>|[-+*/?:=]|[=!<>]=) '
)
_COSTS = {";": 0, ",": 1, "=": 5, "||": 1, "&&": 2, "<<": 1, ">>": 1, "?": 2, ":": 2, "+": 3, "-": 3}


def wrapped(line: str) -> Iterator[str]:
    margin = line[: len(line) - len(line.lstrip())] + " " * 8
    while len(line) > WIDTH and not line.lstrip().startswith("#") and (at := _break(line, len(margin) + _SHORTEST)):
        yield line[:at].rstrip()
        line = margin + line[at:].lstrip()
    yield line


def _break(line: str, earliest: int) -> int:
    """The outermost, loosest and latest place to break; 0 if there is none."""
    depth = 0
    choices: list[tuple[int, int]] = []
    for found in _TOKEN.finditer(line):
        token = found[0].strip()
        if token.startswith("//") and found.start() <= WIDTH:
            return 0
        if token in ("(", "{", "[", ")", "}", "]"):
            depth += 1 if token in "({[" else -1
        elif token[0] not in "\"'" and found.start() >= earliest and not token.startswith("//"):
            at = found.end() if token in (",", ";", "=") else found.start()
            if at > WIDTH and choices:
                break
            choices.append((depth * 6 + _COSTS.get(token, 4) + (WIDTH - at) // 16, -at))
    return -min(choices)[1] if choices else 0
