"""What became of each loop, and why."""

from collections.abc import Mapping
from pathlib import Path

from portwright.analysis.program import Analysis
from portwright.emit.candidate import Region
from portwright.ir.walk import loops_in
from portwright.porting.describe import describe_loops
from portwright.porting.results import Loop, PortedLoop
from portwright.verify.overlay import Choice

_LEFT = "left as it is"


def loop_fates(
    analysis: Analysis, root: Path, choice: Choice, whys: Mapping[Region, str], seconds: Mapping[Region, float]
) -> list[PortedLoop]:
    """`whys` says for each region why it was changed or left."""
    actions: dict[str, str] = {}
    covered: dict[str, int] = {}
    regions = {loop.id: region for region in whys for loop in loops_in(*region.statements)}
    for chosen, candidate in choice.items():
        actions.update({change.loop_id: change.action for change in candidate.changes})
        for outer in loops_in(*chosen.statements):
            for inner in loops_in(*outer.body) if outer.id in actions else ():
                covered.setdefault(inner.id, outer.span.line)
    only_loops = {}
    for timed in seconds:
        if len(nests := [next(loops_in(s)) for s in timed.statements if any(loops_in(s))]) == 1:
            only_loops[nests[0].id] = timed
    blocked = {facts.loop.id: facts.blocked.message for facts in analysis.loops() if facts.blocked}
    fates = []
    for loop in describe_loops(analysis.loops(), analysis.program, root):
        region = regions.get(loop.id)
        if loop.id in actions and region:
            changed, action, why = True, actions[loop.id], whys[region]
        elif loop.id in covered and region:
            changed = choice[region].restructures
            action = f"rewritten with the loop at line {covered[loop.id]}" if changed else _LEFT
            why = whys[region] if changed else f"it runs inside the loop at line {covered[loop.id]}, which was changed"
        else:
            changed, action = False, _LEFT
            why = _why_left(
                loop,
                analysis,
                whys[region] if region and region not in choice else "",
                blocked.get(loop.id, ""),
                region in choice,
            )
        measured = seconds[only_loops[loop.id]] if loop.id in only_loops else None
        fates.append(PortedLoop(**{**dict(loop), "seconds": measured}, changed=changed, action=action, why=why))
    return fates


def _why_left(loop: Loop, analysis: Analysis, why_region_left: str, blocked: str, region_changed: bool) -> str:
    options = analysis.options
    if loop.id in options.exclude or (options.only and loop.id not in options.only):
        return "it was not selected"
    if loop.reasons and loop.verdict in ("serial", "unknown"):
        nest = f"; for the nest as a whole, {why_region_left}" if why_region_left and loop.depth == 1 else ""
        return loop.reasons[0].message + nest
    if why_region_left:
        return why_region_left
    if region_changed:
        return "the change that was kept for the code around it does not need it"
    return blocked or "it is too small for threads to pay, or cannot take a directive"
