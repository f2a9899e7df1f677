"""Heap copies of arrays, one for each thread, that stand in for the original under its own name."""

from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Protocol

from portwright.analysis.facts import LoopFacts, Reduction
from portwright.emit.site import Site
from portwright.emit.writer import Writer
from portwright.ir import tree as t
from portwright.ir.printer import UnprintableError
from portwright.plan.directives import needs_heap, reduced_var
from portwright.source.edits import Edit

IDENTITIES = {"+": 0, "^": 0, "*": 1}


@dataclass(frozen=True, slots=True)
class Copy:
    """A private array, or with a `reduction` a thread's partial results. `name` is the copy's own."""

    var: t.Var
    name: str
    count: t.Expr | None
    first: bool = False
    last: bool = False
    reduction: Reduction | None = None

    @property
    def identity(self) -> int | None:
        """The value that partial results start from; None where starting from the original does no harm."""
        return None if self.reduction is None else IDENTITIES.get(self.reduction.op)

    @property
    def starts_as_original(self) -> bool:
        return self.first or (self.reduction is not None and self.identity is None)


class Copies(Protocol):
    """The code for a loop's copies in one language."""

    def preamble(self) -> list[str]:
        """Declarations that must precede the parallel region."""

    def edits(self) -> list[Edit]:
        """Changes inside the loop."""

    def in_team(self, writer: Writer) -> AbstractContextManager[None]:
        """Writes the parallel region's block around the shared-out loop."""


def copies_for(site: Site, facts: LoopFacts) -> list[Copy]:
    copies = [Copy(p.var, site.fresh(p.var.name), p.count, p.first, p.last) for p in facts.private if needs_heap(p)]
    for reduction in facts.reductions:
        if reduction.form == "buffer":
            var = reduced_var(reduction)
            if var is None:
                raise UnprintableError("a reduction into an array that is not a variable")
            copies.append(Copy(var, site.fresh(var.name), reduction.count, reduction=reduction))
    if not all(copy.var.name.isidentifier() for copy in copies):
        raise UnprintableError("an array whose name cannot be hidden")
    return copies
