"""Finds the function and the loop behind a difference, by giving the port the original's lines back."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from pathlib import Path

from portwright.pairs.outline import Extent, Outline
from portwright.pairs.trial import Objection, Trial

_MOST_BUILDS = 12

Hunk = tuple[Path, range, range]
"""A file, the original's lines, and the port's lines that replace them."""


def place_of(outline: Outline, file: Path, line: int) -> tuple[str, Path, int]:
    """The function, and the line of the innermost loop there or else the line itself."""
    around = outline.around(file, line)
    loop = around[-1].loop if around else None
    return around[-1].function.name if around else "", file, loop.span.line if loop else line


def culprit(trial: Trial, outline: Outline, objection: Objection) -> tuple[str, Path | None, int]:
    """As much as can be told of a function, a file and a line."""
    port = trial.port
    hunks = [(name, *hunk) for name, found in port.hunks.items() if name in port.counterparts for hunk in found]
    if trial.across_languages or not hunks:
        return "", None, 0
    builds = _MOST_BUILDS

    def cures(some: Sequence[Hunk]) -> bool:
        nonlocal builds
        builds -= 1
        with trial.edited(_reverted(trial, some)) as other:
            found = other.attempt(objection.failure.case, objection.way) if builds >= 0 else None
            return found is not None and found[0].answer == "same"

    def nests_in(hunk: Hunk) -> dict[Extent, int]:
        """The outermost loops that it touches, each with the first line at which it does."""
        found: dict[Extent, int] = {}
        for line in hunk[2] or [hunk[2].start]:
            if outer := next((extent for extent in outline.around(hunk[0], line) if extent.loop), None):
                found.setdefault(outer, line)
        return found

    first_lines = {hunk: next(iter(nests_in(hunk).values()), hunk[2].start) for hunk in hunks}
    first_line = first_lines.__getitem__

    def function(hunk: Hunk) -> Hashable:
        return outline.function_at(hunk[0], first_line(hunk))

    def nest(hunk: Hunk) -> Hashable:
        return next((extent for extent in outline.around(hunk[0], first_line(hunk)) if extent.loop), hunk)

    def loop(hunk: Hunk) -> Hashable:
        return place_of(outline, hunk[0], first_line(hunk))

    keys: tuple[Callable[[Hunk], Hashable], ...] = (function, nest, loop)
    for key in keys:
        groups: dict[Hashable, list[Hunk]] = defaultdict(list)
        for hunk in hunks:
            groups[key(hunk)].append(hunk)
        ordered = sorted(groups.values(), key=lambda group: function(group[0]) is None)
        if len(groups) > 1:
            if not (guilty := next(filter(cures, ordered), None)):
                break
            hunks = guilty
    places = {place_of(outline, hunk[0], first_line(hunk)) for hunk in hunks}
    nests = {outer for hunk in hunks for outer in nests_in(hunk)}
    if len({nest(hunk) for hunk in hunks}) == 1 and len(nests) <= 1:
        return min(places, key=lambda place: place[2])
    names = {name for name, _, _ in places if name} | {outer.function.name for outer in nests}
    return names.pop() if len(names) == 1 else "", None, 0


def _reverted(trial: Trial, hunks: Sequence[Hunk]) -> dict[str, bytes]:
    lines = {name: trial.files[name].split(b"\n") for name, _, _ in hunks}
    for name, old, new in sorted(hunks, key=lambda hunk: -hunk[2].start):
        lines[name][new.start - 1 : new.stop - 1] = trial.port.counterparts[name].split(b"\n")[
            old.start - 1 : old.stop - 1
        ]
    return {str(name): b"\n".join(text) for name, text in lines.items()}
