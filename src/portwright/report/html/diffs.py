"""The original beside the port."""

from collections.abc import Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher
from pathlib import Path

from markupsafe import Markup

from portwright.pairs.sides import is_carried
from portwright.pairs.text import is_fortran
from portwright.porting.results import Listing
from portwright.report.html.code import Code
from portwright.runtime import cuda, fortran

_RUNTIME_FOLDERS = (cuda.FOLDER, fortran.FOLDER)
_CONTEXT = 3
_MOST_LINES = 5000
_LEAST_LIKENESS = 0.5

Line = tuple[int, Markup]


@dataclass(frozen=True)
class Block:
    """`kind` is `equal`, `changed`, `whole` for two texts that cannot be aligned, or `gap` for `count` equal lines."""

    kind: str
    old: Sequence[Line] = ()
    new: Sequence[Line] = ()
    count: int = 0


@dataclass(frozen=True)
class FileDiff:
    """`unshown` lines are past the most that a page holds of one file."""

    origin: str
    name: str
    blocks: Sequence[Block]
    removed: int
    added: int
    unshown: int


def file_diffs(listing: Listing) -> list[FileDiff]:
    """Changed files come before new ones."""
    found = []
    for name, data in sorted(listing.ported.items(), key=lambda item: (item[0] not in listing.origins, item[0])):
        origin = listing.origins.get(name, "")
        before = listing.sources.get(origin, b"")
        if data != before and (origin or not is_carried(Path(name))):
            found.append(_diff(origin, name, Code(origin, before), Code(name, data)))
    return found


def carried_files(listing: Listing) -> list[str]:
    """Portwright's own runtime is named, and not shown. One of its folders stands for all that it holds."""
    paths = filter(is_carried, (Path(name) for name in listing.ported if name not in listing.origins))
    return sorted({f"{path.parent}/" if path.parent.name in _RUNTIME_FOLDERS else str(path) for path in paths})


def _diff(origin: str, name: str, old: Code, new: Code) -> FileDiff:
    if not origin or is_fortran(Path(origin)) != is_fortran(Path(name)):
        left, right = (_lines(code, range(min(len(code.lines), _MOST_LINES))) for code in (old, new))
        unshown = len(old.lines) + len(new.lines) - len(left) - len(right)
        return FileDiff(origin, name, [Block("whole", left, right)], len(old.lines), len(new.lines), unshown)
    blocks: list[Block] = []
    removed = added = shown = unshown = last = 0
    for group in SequenceMatcher(None, old.lines, new.lines).get_grouped_opcodes(_CONTEXT):
        if group[0][1] > last and not unshown:
            blocks.append(Block("gap", count=group[0][1] - last))
        for step, a, b, c, d in group:
            if step != "equal":
                removed, added = removed + b - a, added + d - c
            room = max(0, _MOST_LINES - shown)
            before, after = range(a, b)[:room], range(c, d)[:room]
            shown += max(len(before), len(after))
            unshown += b - a + d - c - len(before) - len(after)
            if step == "replace" and len(before) == len(after):
                _mark_edits(old, new, before, after)
            if step == "equal" and before:
                blocks.append(Block("equal", _lines(old, before), _lines(new, after)))
            elif before or after:
                blocks.append(Block("changed", _lines(old, before, "del"), _lines(new, after, "ins")))
        last = group[-1][2]
    if last < len(old.lines) and not unshown:
        blocks.append(Block("gap", count=len(old.lines) - last))
    return FileDiff(origin, name, blocks, removed, added, unshown)


def _lines(code: Code, indices: range, tag: str = "code") -> list[Line]:
    return [(index + 1, code.markup(index + 1, tag)) for index in indices]


def _mark_edits(old: Code, new: Code, before: range, after: range) -> None:
    """Where a line was only touched, the touched part stands out."""
    for i, j in zip(before, after, strict=True):
        a, b = old.lines[i], new.lines[j]
        head = _shared_start(a, b)
        tail = _shared_start(a[head:][::-1], b[head:][::-1])
        if head + tail >= _LEAST_LIKENESS * max(len(a), len(b)):
            old.marks[i + 1].append((head, len(a) - tail, "edit"))
            new.marks[j + 1].append((head, len(b) - tail, "edit"))


def _shared_start(a: str, b: str) -> int:
    return next((n for n, (x, y) in enumerate(zip(a, b, strict=False)) if x != y), min(len(a), len(b)))
