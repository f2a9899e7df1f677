"""Byte edits on a source file."""

from collections.abc import Iterable
from dataclasses import dataclass

from portwright.source.files import encode


@dataclass(frozen=True, slots=True)
class Edit:
    """Replace bytes `start` to `end` of `file` by `text`."""

    file: str
    start: int
    end: int
    text: str


def apply_edits(data: bytes, edits: Iterable[Edit]) -> bytes:
    """Equal edits apply once; insertions at one place keep their order."""
    pieces: list[bytes] = []
    position = 0
    for edit in sorted(dict.fromkeys(edits), key=lambda e: (e.start, e.end)):
        if edit.start < position:
            raise ValueError(f"edits overlap at byte {edit.start} of {edit.file}")
        pieces += [data[position : edit.start], encode(edit.text)]
        position = edit.end
    return b"".join([*pieces, data[position:]])
