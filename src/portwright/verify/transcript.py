"""What a run printed and wrote, as lines and tokens, and the masks that hide timings and dates."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from portwright.run.project import Result
from portwright.verify.rules import rules_of

_HEXADECIMAL = rb"[-+]?0[xX][0-9a-fA-F.]+(?:[pP][-+]?\d+)?"
_NUMBER = re.compile(rb"[-+]?(?:\d+(?:\.(\d*))?|\.(\d+))(?:[eEdD]([-+]?\d+))?")
FAILURE = re.compile(rb"\b(FAIL(ED|URE)?|UNSUCCESSFUL)\b")
"""How programs say that their own check failed."""
_TOKEN = re.compile(_HEXADECIMAL + rb"|[-+]?(?:\d+\.?\d*|\.\d+)(?:[eEdD][-+]?\d+)?|[A-Za-z_]\w*|\*+|\S")
# gfortran's own remarks: exception flags change with the number of threads, and a backtrace with the build.
_REMARKS = re.compile(
    rb"^Note: The following floating-point exceptions are signalling:.*\n"
    rb"|\nError termination\. Backtrace:\n(?:(?:#\d|\tat |Could not print backtrace).*\n?|\n)*",
    re.MULTILINE,
)

Place = tuple[str, int]
"""A stream and a line in it, from 0."""

Masks = Mapping[Place, frozenset[int]]
"""The positions of the tokens that are not compared."""


@dataclass(frozen=True)
class Number:
    """`unit` is the worth of the last printed digit, and 0 for a whole number."""

    value: float
    unit: float


def _whole_streams(result: Result) -> dict[str, bytes | None]:
    return {"standard output": result.stdout, "standard error": _REMARKS.sub(b"", result.stderr), **result.files}


def streams(result: Result) -> dict[str, bytes | None]:
    """Without what the user's patterns ignore."""
    sift = rules_of(result).sift
    return {
        name: data if not data or is_binary(data) else sift(data)[0] for name, data in _whole_streams(result).items()
    }


def ignored_lines(result: Result) -> list[bytes]:
    texts = (data for data in _whole_streams(result).values() if data and not is_binary(data))
    return [line for text in texts for line in rules_of(result).sift(text)[1]]


def is_binary(data: bytes) -> bool:
    return b"\0" in data


def tokens(line: bytes) -> list[bytes]:
    return _TOKEN.findall(line)


def number(token: bytes) -> Number | None:
    if match := _NUMBER.fullmatch(token):
        value = float(token.lower().replace(b"d", b"e"))
        if token.lstrip(b"+-").isdigit():
            return Number(value, 0)
        return Number(value, 10.0 ** max(-320, min(300, int(match[3] or 0) - len(match[1] or match[2] or b""))))
    if re.fullmatch(rb"[-+]?0[xX][0-9a-fA-F]\.?[0-9a-fA-F]*[pP][-+]?\d{1,3}", token):
        return Number(float.fromhex(token.decode()), 5e-324)
    return None


def differing_lines(left: bytes, right: bytes) -> Iterator[tuple[int, bytes | None, bytes | None]]:
    """Each line's number and two texts; None stands for a line that one side lacks, and ends the list."""
    ours, theirs = left.split(b"\n"), right.split(b"\n")
    for row, (a, b) in enumerate(zip(ours, theirs, strict=False)):
        if a != b:
            yield row, a, b
    if len(ours) != len(theirs):
        row = min(len(ours), len(theirs))
        yield row, next(iter(ours[row:]), None), next(iter(theirs[row:]), None)


def differing_tokens(left: list[bytes], right: list[bytes]) -> frozenset[int]:
    """Positions in `left`. If the counts differ, all between the common beginning and the common end."""
    if len(left) == len(right):
        return frozenset(k for k, (a, b) in enumerate(zip(left, right, strict=True)) if a != b)
    shorter = min(len(left), len(right))
    head = next((k for k in range(shorter) if left[k] != right[k]), shorter)
    tail = next((k for k in range(shorter - head) if left[-1 - k] != right[-1 - k]), shorter - head)
    return frozenset(range(head, max(len(left) - tail, head + 1)))


def shown(line: bytes | None) -> str:
    if line is None:
        return "nothing"
    text = " ".join(line.decode(errors="replace").split())
    return repr(text if len(text) <= 100 else text[:97] + "...")
