"""Finds the function and the loop behind a difference, by giving the port the original's lines back."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from pathlib import Path

from portwright.pairs.outline import Outline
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

    def first_line(hunk: Hunk) -> int:
        """A directive that is added with the statement after it belongs to that one's loop."""
        return hunk[2].start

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
    if len(places) == 1:
        return places.pop()
    names = {name for name, _, _ in places if name}
    nests = {nest(hunk) for hunk in hunks}
    return (
        min(places, key=lambda place: place[2])
        if len(nests) == 1
        else (names.pop() if len(names) == 1 else "", None, 0)
    )


def _reverted(trial: Trial, hunks: Sequence[Hunk]) -> dict[str, bytes]:
    lines = {name: trial.files[name].split(b"\n") for name, _, _ in hunks}
    for name, old, new in sorted(hunks, key=lambda hunk: -hunk[2].start):
        lines[name][new.start - 1 : new.stop - 1] = trial.port.counterparts[name].split(b"\n")[
            old.start - 1 : old.stop - 1
        ]
    return {str(name): b"\n".join(text) for name, text in lines.items()}
