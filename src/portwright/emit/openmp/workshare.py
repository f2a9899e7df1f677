"""A Fortran array assignment on threads."""

from portwright.emit.candidate import Candidate, Change, Region
from portwright.emit.site import Site
from portwright.ir import tree as t
from portwright.plan.array_statements import LEAST_ELEMENTS

LABEL = "workshare"


def workshare_candidate(program: t.Program, region: Region, assign: t.Assign) -> Candidate:
    """Raises `UnprintableError`."""
    site = Site(program, region)

    def text(*, traced: bool) -> str:
        writer = site.writer()
        if traced:
            writer.trace(0)
        threshold = "" if traced else f" if(size({site.show(assign.target)}) > {LEAST_ELEMENTS})"
        writer.directive(f"parallel {LABEL}{threshold}")
        writer.paste(site.code())
        writer.directive(f"end parallel {LABEL}")
        return site.finish(writer.text())

    change = Change(f"the array assignment on line {region.span.line} of {region.function.name}", "runs on threads")
    return Candidate(LABEL, text(traced=False), text(traced=True), (change,))
