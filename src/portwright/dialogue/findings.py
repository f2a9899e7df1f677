"""The first stage: the hot loops, and what the analysis says about each."""

from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from portwright.analysis.program import Analysis
from portwright.engines.model.outlines import pieces
from portwright.front.load import load_program
from portwright.pairs.sides import Side
from portwright.pairs.targets import Model
from portwright.pairs.text import is_fortran
from portwright.porting.profile import profile_loops
from portwright.porting.results import Loop
from portwright.porting.survey import survey_loops
from portwright.source.errors import PortwrightError

_MOST_LOOPS = 12
_HOT_SHARE = 0.02
_SHORTEST_PROFILE = 0.1  # seconds; a shorter run gives too few samples


@dataclass(frozen=True, eq=False)
class Found:
    """A loop with its bytes in its file, and its share of the run if that was measured."""

    loop: Loop
    start: int
    end: int
    share: float | None

    def holds(self, other: "Found") -> bool:
        return self.loop.file == other.loop.file and self.start <= other.start and other.end <= self.end


def find_loops(side: Side, progress: Callable[[str], None]) -> list[Found]:
    """Hottest first; without a profile, the deepest nests first."""
    project = side.project
    if side.model is Model.CUDA:
        return []
    progress("Analysing the loops")
    analysis = Analysis(load_program(project.units, project.root).program, project.options)
    loops = survey_loops(analysis, project)
    spans = {facts.loop.id: facts.loop.span for facts in analysis.loops()}
    shares: dict[str, float] = {}
    with suppress(PortwrightError):
        if side.has_main and loops:
            seconds, profile = profile_loops(project, analysis, project.options, progress)
            if profile.seconds >= _SHORTEST_PROFILE and any(seconds.values()):
                shares = {name: taken / profile.seconds for name, taken in seconds.items()}
    found = [Found(loop, spans[loop.id].start, spans[loop.id].end, shares.get(loop.id)) for loop in loops]
    depths = {each: max(other.loop.depth for other in found if each.holds(other)) for each in found}
    return sorted(found, key=lambda each: (-(each.share or 0), -depths[each]))


def hot(found: Sequence[Found]) -> list[Found]:
    return [each for each in found if each.share is None or each.share >= _HOT_SHARE]


def refused(found: Sequence[Found], ported: Collection[str]) -> list[Found]:
    """Hot loops that the compiler engine left, and that neither hold nor lie in one that it changed."""
    changed = [each for each in found if each.loop.id in ported]
    left = [each for each in hot(found) if not any(each.holds(other) or other.holds(each) for other in changed)]
    return [each for each in left if each.loop.verdict in ("serial", "unknown")]


def described(found: Sequence[Found], files: Mapping[Path, bytes]) -> str:
    lines = []
    for each in found[:_MOST_LOOPS]:
        loop = each.loop
        head = files[Path(loop.file)][each.start : each.end].decode(errors="replace").strip().partition("\n")[0]
        facts = [f"{each.share:.0%} of the time"] if each.share is not None else []
        facts.append(loop.verdict)
        if loop.verdict in ("parallel", "guarded"):
            facts += [f"private {', '.join(loop.private)}"] * bool(loop.private)
            facts += [f"reduction({one.op}:{one.name})" for one in loop.reductions]
        facts += [reason.message for reason in loop.reasons[:2] if loop.verdict != "parallel"]
        lines.append(f"- {loop.file}:{loop.line}, in {loop.function}, `{head.strip()[:80]}`: {'; '.join(facts)}")
    return "\n".join(lines)


def excerpt(files: Mapping[Path, bytes], found: Sequence[Found]) -> dict[Path, bytes]:
    """For a short context: of each file that has one of these loops, all but the other functions."""
    wanted = {(Path(each.loop.file).stem, each.loop.function.lower()) for each in found}
    kept = {}
    for name, data in files.items():
        text = data.decode("latin-1")
        units = pieces(text, is_fortran(name))
        chosen = [piece for piece in units if (name.stem, piece.name.lower()) in wanted]
        around = {piece.inside for piece in chosen}
        for piece in reversed(units):
            if piece not in chosen and piece.name not in around and piece.inside in (None, *around):
                text = text[: piece.start] + text[piece.end :]
        if chosen:
            kept[name] = text.encode("latin-1")
    return kept
