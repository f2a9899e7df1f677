"""Which directive a loop gets. Legality comes from the loop's facts; this only narrows it to what OpenMP can say."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

from portwright.analysis.facts import Guard, LoopFacts, Private, Reduction, Verdict
from portwright.ir import tree as t
from portwright.ir.walk import loops_in, walk
from portwright.plan import profit
from portwright.source.files import Language

FactsOf = Callable[[t.Loop | t.While], LoopFacts]

FEW_TRIPS = 16

_LOOP_PRAGMA = re.compile(r"\b(ivdep|unroll|nounroll|novector|vector|loop|acc)\b", re.IGNORECASE)


@dataclass(frozen=True, slots=True)
class Directive:
    """`collapsed` and `vectorised` are loops inside `loop`; `threshold` is for profit only."""

    loop: t.Loop
    facts: LoopFacts
    threads: bool = True
    simd: bool = False
    schedule: str = ""
    threshold: t.Expr | None = None
    collapsed: tuple[LoopFacts, ...] = ()
    vectorised: tuple["Directive", ...] = ()

    @property
    def all_facts(self) -> tuple[LoopFacts, ...]:
        return self.facts, *self.collapsed, *(inner.facts for inner in self.vectorised)

    @property
    def reorders(self) -> bool:
        return any(reduction.reorders for facts in self.all_facts for reduction in facts.reductions)

    @property
    def guard(self) -> Guard:
        """The inner loops have no run-time conditions, but may have ones on the build."""
        guards = [facts.guard for facts in self.all_facts]
        fixed = tuple(dict.fromkeys(condition for guard in guards for condition in guard.fixed))
        inactive = tuple(dict.fromkeys(branch for guard in guards for branch in guard.inactive))
        return replace(self.facts.guard, fixed=fixed, inactive=inactive)


def stored_type(var: t.Var) -> t.Type:
    """The type of what a data-sharing clause on `var` copies."""
    return var.type.target if isinstance(var.type, t.Pointer) and var.type.reference else var.type


def reduced_var(reduction: Reduction) -> t.Var | None:
    match reduction.target:
        case t.Ref(var=var) | t.Deref(pointer=t.Ref(var=t.Var(type=t.Pointer(reference=True)) as var)):
            return var
        case t.Deref(pointer=t.Ref(var=var)) if reduction.form == "buffer":
            return var
    return None


def copied_vars(facts: LoopFacts) -> set[t.Var]:
    """The variables of which each thread has its own copy."""
    reduced = (reduced_var(reduction) for reduction in facts.reductions if reduction.form in ("variable", "buffer"))
    index = [facts.loop.index] if isinstance(facts.loop, t.Loop) else []
    return {*index, *(private.var for private in facts.private), *(var for var in reduced if var is not None)}


def needs_heap(private: Private) -> bool:
    """A vector or an allocatable keeps its elements on the heap by itself."""
    kind = stored_type(private.var)
    return private.count is not None and not (isinstance(kind, t.Array) and kind.shape in ("vector", "allocatable"))


def can_direct(facts: LoopFacts, *, exact: bool) -> bool:
    loop, function = facts.loop, facts.function
    if facts.verdict not in (Verdict.PARALLEL, Verdict.GUARDED) or facts.blocked or not isinstance(loop, t.Loop):
        return False
    if function.pure or function.elemental or function.library or loop.form in ("concurrent", "other"):
        return False
    if loop.form == "iterator" and not loop.declares_index:
        return False
    if not (isinstance(loop.stop.type, t.Scalar) and loop.stop.type.kind == "int"):
        return False
    if exact and any(reduction.reorders for reduction in facts.reductions):
        return False
    for mark in function.marks:
        attached = mark.covers is not None and mark.covers.start == loop.span.start
        if mark.kind == "openmp" and (attached or loop.span.contains(mark.span)):
            return False
        if mark.kind == "pragma" and attached and _LOOP_PRAGMA.search(mark.text) and "dir$" not in mark.text.lower():
            return False
    copied = copied_vars(facts)
    if any(var.shared_only or var.optional or var.storage is t.Storage.THREAD for var in copied):
        return False
    # Threads evaluate the bounds when their copies already exist.
    if any(isinstance(node, t.Ref) and node.var in copied for node in walk(loop.start, loop.stop, loop.step)):
        return False
    return not any(r.element.kind == "complex" and function.language is Language.CPP for r in facts.reductions)


def threaded(facts: LoopFacts, facts_of: FactsOf, *, exact: bool) -> Directive | None:
    """Threads over the loop, and over the ones nested in it where it is too short to occupy them."""
    if not can_direct(facts, exact=exact) or not isinstance(facts.loop, t.Loop):
        return None
    collapsed = tuple(_collapsible(facts, facts_of, exact=exact))
    return Directive(facts.loop, facts, True, False, _schedule(facts), profit.worth_threads(facts), collapsed)


def _schedule(facts: LoopFacts) -> str:
    """Dealing work out on demand would let a rounded sum differ from run to run."""
    repeatable = any(reduction.reorders for reduction in facts.reductions)
    if facts.uneven == "triangular":
        return "static, 1"
    return "guided" if facts.uneven == "irregular" and not repeatable else "static"


def rescheduled(directive: Directive) -> Directive:
    """The other schedule worth timing: longer chunks share fewer cache lines, and fixed ones stay in cache."""
    other = {"static, 1": "static, 16", "guided": "static"}
    return replace(directive, schedule=other.get(directive.schedule, directive.schedule))


def _collapsible(outer: LoopFacts, facts_of: FactsOf, *, exact: bool) -> Iterator[LoopFacts]:
    """Iterations of two parallel loops are all independent if whatever the outer one copies, the inner one does."""
    indices = set()
    facts, trips = outer, profit.estimate(outer.trips)
    while trips is not None and trips < FEW_TRIPS and isinstance(facts.loop, t.Loop):
        indices.add(facts.loop.index)
        body = facts.loop.body
        while len(body) == 1 and isinstance(body[0], t.Block):
            body = body[0].body
        if len(body) != 1 or not isinstance(loop := body[0], t.Loop) or {loop.form, facts.loop.form} != {"plain"}:
            return
        inner = facts_of(loop)
        both = (outer, inner)
        bounds = list(walk(loop.start, loop.stop, loop.step))
        if (
            not can_direct(inner, exact=exact)
            or inner.guard.at_run_time
            or any(private.first or private.last or needs_heap(private) for side in both for private in side.private)
            or any(reduction.form != "variable" for side in both for reduction in side.reductions)
            or {(r.op, reduced_var(r)) for r in outer.reductions} != {(r.op, reduced_var(r)) for r in inner.reductions}
            or copied_vars(outer) - indices - {loop.index} != copied_vars(inner) - {loop.index}
            or any(isinstance(node, t.Ref) and node.var in copied_vars(outer) | indices for node in bounds)
            or any(isinstance(node, t.Index | t.Deref | t.Call | t.Opaque) for node in bounds)
        ):
            return
        inner_trips = profit.estimate(inner.trips)
        yield inner
        facts, trips = inner, None if inner_trips is None else trips * inner_trips


def vectorised(facts: LoopFacts, *, exact: bool) -> Directive | None:
    """`simd` alone, on an innermost loop that needs no guard of its own."""
    if facts.guard.at_run_time or facts.needs_a_trip or not _suits_simd(facts, exact=exact):
        return None
    assert isinstance(facts.loop, t.Loop)
    if any(private.last and private.var == facts.loop.index for private in facts.private):
        return None
    return Directive(facts.loop, facts, threads=False, simd=True)


def _suits_simd(facts: LoopFacts, *, exact: bool) -> bool:
    loop, trips = facts.loop, profit.estimate(facts.trips)
    return (
        isinstance(loop, t.Loop)
        and can_direct(facts, exact=exact)
        and loop.form == "plain"
        and profit.estimate(loop.step) in (1, -1)
        and (trips is None or trips >= 8)
        and profit.is_plain_arithmetic(loop)
        and all(isinstance(p.var.type, t.Scalar) and not p.first and p.count is None for p in facts.private)
        and all(r.form == "variable" and isinstance(r.target.type, t.Scalar) for r in facts.reductions)
    )


def with_simd(directive: Directive, facts_of: FactsOf, *, exact: bool) -> Directive:
    """Adds `simd` to the innermost loops that suit it."""
    if any(reduction.form == "atomic" for reduction in directive.facts.reductions):
        return directive
    if not any(loops_in(*directive.loop.body)):
        return replace(directive, simd=directive.schedule == "static" and _suits_simd(directive.facts, exact=exact))
    shared_out = {facts.loop for facts in directive.collapsed}
    leaves = (loop for loop in loops_in(*directive.loop.body) if loop not in shared_out)
    inner = (vectorised(facts_of(loop), exact=exact) for loop in leaves if not any(loops_in(*loop.body)))
    return replace(directive, vectorised=tuple(filter(None, inner)))
