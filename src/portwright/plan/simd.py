"""Which loops get `simd`. Their facts make it legal; the rest is about what compilers can vectorize."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from portwright.analysis.facts import Apart, Guard, LoopFacts
from portwright.ir import tree as t
from portwright.ir.printer import UnprintableError, print_expr
from portwright.ir.walk import Node, loops_in, walk
from portwright.plan import profit
from portwright.plan.directives import (
    Directive,
    FactsOf,
    can_direct,
    converts_bound,
    copied_vars,
    needs_declaring,
    needs_heap,
    normalises,
)
from portwright.plan.helpers import copyable_helpers
from portwright.plan.maths import (
    APPROXIMATE,
    Functions,
    approximates,
    maths_name,
    truncates_approximation,
    with_callees,
)
from portwright.plan.regions import bodies
from portwright.plan.sweeps import long_sums
from portwright.plan.wraps import Wrap, find_wraps
from portwright.run.machine import this_machine
from portwright.source.files import Language

_LEAST_TRIPS = 8
_MOST_UNROLLED = 64
_WIDEST_BITS = 512
_CHEAP = frozenset({
    "min", "max", "abs", "merge", "sign", "iand", "ior", "ieor", "ishft", "size", "conjg", "aimag", "clamp", "popcnt",
})  # fmt: skip
_CHEAP_CALLS = frozenset({"abs", "labs", "llabs", "__builtin_popcount", "__builtin_popcountl", "__builtin_popcountll"})


@dataclass(frozen=True, slots=True)
class Vectoriser:
    """With `outer`, a loop that holds only short loops gets `simd` in their place.
    With `rewrites`, so do periodic loops, once split; Fortran's sums, once written as loops; and what
    is in C's helper functions, once they are copied."""

    facts_of: FactsOf
    functions: Functions
    exact: bool
    outer: bool = False
    rewrites: bool = False

    def alone(self, statements: Sequence[t.Stmt], within: LoopFacts | None = None) -> Iterator[Directive]:
        """`simd` without threads, on the loops that need no guard beyond that of the loop they are `within`."""
        for statement in statements:
            if isinstance(statement, t.Loop) and (directive := self._vectorised(statement, within)):
                yield directive
            else:
                for body in bodies(statement):
                    yield from self.alone(body, within)

    def added_to(self, directive: Directive) -> Directive:
        """Adds `simd` to a threaded loop, or else to the loops inside it."""
        facts = directive.facts
        if any(reduction.form == "atomic" for reduction in facts.reductions):
            return directive
        if directive.schedule == "static" and not directive.collapsed and self._suits(directive.loop):
            return self._with_simd(directive)
        last = directive.collapsed[-1].loop if directive.collapsed else None
        if isinstance(last, t.Loop) and self._suits(last) and self._wraps(last):
            directive = replace(directive, collapsed=directive.collapsed[:-1])
        innermost = (facts, *directive.collapsed)[-1].loop
        directive = replace(directive, vectorised=tuple(self.alone(innermost.body, facts)))
        splits = any(inner.wraps for inner in directive.vectorised)
        if self.rewrites and not splits and not truncates_approximation(facts.loop.body, self.functions):
            directive = replace(directive, helpers=tuple(self._in_helpers(facts)))
        if self.rewrites and not self.exact and all(reduction.form != "element" for reduction in facts.reductions):
            return replace(directive, sums=tuple(_with_sums(innermost.body)))
        return directive

    def _in_helpers(self, facts: LoopFacts) -> Iterator[Directive]:
        """Only those that a compiler would not vectorize unasked."""
        plainly = replace(self, rewrites=False)
        for helper in copyable_helpers(facts.function, facts.loop.body, self.functions):
            for inner in plainly.alone(helper.body):
                if inner.facts.guard == Guard() and (inner.approximate or inner.facts.reductions):
                    yield inner

    def _with_simd(self, directive: Directive) -> Directive:
        language = directive.facts.function.language
        approximate = approximates(language, directive.loop.body, self.functions)
        called = (self.functions.get(node.key) for node in walk(*directive.loop.body) if isinstance(node, t.Call))
        in_helpers = any(approximates(language, callee.body, self.functions) for callee in filter(None, called))
        wraps = () if in_helpers else self._wraps(directive.loop)
        directive = replace(directive, simd=True, approximate=approximate, lanes=self._lanes(directive.loop))
        return replace(directive, wraps=wraps, maths_in_helpers=in_helpers)

    def _lanes(self, loop: t.Loop) -> int:
        """Compilers hold back from 512-bit vectors on some processors, but maths functions repay them."""
        nodes = list(with_callees(loop.body, self.functions))
        calls = [node for node in nodes if maths_name(node, self.functions) in APPROXIMATE]
        values = (
            node.type for node in nodes if isinstance(node, t.Expr) and (isinstance(node, t.Index) or node in calls)
        )
        bits = [kind.bits for kind in values if isinstance(kind, t.Scalar)]
        return _WIDEST_BITS // min(bits) if calls and this_machine().vector_bytes * 8 == _WIDEST_BITS else 0

    def _wraps(self, loop: t.Loop) -> tuple[Wrap, ...]:
        facts = self.facts_of(loop)
        splits = self.rewrites and profit.estimate(loop.step) == 1 and not converts_bound(loop)
        return find_wraps(loop, copied_vars(facts)) if splits and not any(p.last for p in facts.private) else ()

    def _vectorised(self, loop: t.Loop, within: LoopFacts | None) -> Directive | None:
        if not self._suits(loop):
            return None
        facts = self.facts_of(loop)
        if facts.needs_a_trip or converts_bound(loop) or any(map(normalises, facts.reductions)):
            return None
        if facts.guard.at_run_time and not (within is not None and guard_covers(within, facts.guard)):
            return None
        return self._with_simd(Directive(loop, facts, threads=False))

    def _suits(self, loop: t.Loop) -> bool:
        if any(loops_in(*loop.body)) and not (self.outer and self._unrolled_size(loop.body) <= _MOST_UNROLLED):
            return False
        facts = self.facts_of(loop)
        trips, language = profit.estimate(facts.trips), facts.function.language
        return (
            can_direct(facts, exact=self.exact)
            and loop.form == "plain"
            and profit.estimate(loop.step) in (1, -1)
            and (trips is None or trips >= _LEAST_TRIPS)
            and all(self._vectorises(node, language) for node in walk(*loop.body))
            and not (self.exact and approximates(language, loop.body, self.functions))
            and not truncates_approximation(loop.body, self.functions)
            and not any(private.last and private.var == loop.index for private in facts.private)
            and all(isinstance(p.var.type, t.Scalar) and not p.first and p.count is None for p in facts.private)
            and not any(needs_declaring(reduction, language) for reduction in facts.reductions)
            and all(r.form == "variable" and isinstance(r.target.type, t.Scalar) for r in facts.reductions)
        )

    def _unrolled_size(self, statements: Sequence[t.Stmt]) -> float:
        """The innermost iterations of these statements' loops; infinite unless they are constant."""
        size = 0.0
        for statement in statements:
            inner = sum(map(self._unrolled_size, bodies(statement)))
            if isinstance(statement, t.Loop | t.While):
                trips = constant_trips(statement) if not self.facts_of(statement).blocked else None
                inner = float("inf") if trips is None else trips * max(1, inner)
            size += inner
        return size

    def _vectorises(self, node: Node, language: Language) -> bool:
        match node:
            case t.Call() | t.Intrinsic() | t.Binary(op="**") if maths_name(node, self.functions):
                return True
            case t.Call(key=key) if key in self.functions:
                return self._inlines(node, language)
            case t.Call(key=key):
                return key in _CHEAP_CALLS
            case t.Intrinsic(name=name):
                return name in _CHEAP or name == "sqrt" or (self.rewrites and name in ("mod", "modulo"))
            case t.Binary(op="**", right=power):
                return isinstance(power, t.Const) and isinstance(power.value, int)
            case t.Opaque() | t.While() | t.Switch() | t.Jump() | t.Label():
                return False
            case t.Assign(type=t.Array() | t.Text() | t.Record()) | t.Declare(var=t.Var(type=t.Array() | t.Record())):
                return False
        return True

    def _inlines(self, call: t.Call, language: Language) -> bool:
        """Whether the callees are plain arithmetic on values, so that their locals end up in registers."""
        nodes = list(with_callees(self.functions[call.key].body, self.functions))
        calls = [node for node in nodes if isinstance(node, t.Call) and node.key in self.functions]
        if any(inner.key == call.key for inner in calls):
            return False
        for node in nodes:
            if isinstance(node, t.Loop | t.AddressOf) or getattr(getattr(node, "var", None), "volatile", False):
                return False
            if isinstance(node, t.Assign) and not isinstance(node.target, t.Ref):
                return False
            if not (self.rewrites or language is Language.FORTRAN) and maths_name(node, self.functions) in APPROXIMATE:
                return False
            returns = isinstance(node, t.Jump) and node.kind == "return"
            if not (returns or node in calls or self._vectorises(node, language)):
                return False
        return True


def _with_sums(statements: Sequence[t.Stmt]) -> Iterator[t.Stmt]:
    for statement in statements:
        if long_sums(statement):
            yield statement
        elif not isinstance(statement, t.Eval) and getattr(statement, "form", "") != "concurrent":
            for body in bodies(statement):
                yield from _with_sums(body)


def constant_trips(loop: t.Loop | t.While) -> int | None:
    """The iterations of a counted loop in this build, if its header names only constants."""
    if not (isinstance(loop, t.Loop) and loop.form == "plain"):
        return None
    start, stop, step = map(profit.estimate, (loop.start, loop.stop, loop.step))
    if start is None or stop is None or step not in (1, -1):
        return None
    return max(0, int((stop - start) * step) + (loop.test in ("<=", ">=")))


def guard_covers(outer: LoopFacts, inner: Guard) -> bool:
    """Whether an enclosing loop's guard implies an inner loop's, in every iteration.

    The outer footprints hold all the nest's accesses to an object, so objects that they keep apart are apart
    in the inner loop too, provided that both guards mean the same objects by their names.
    """
    sides = [side for pair in inner.apart for side in (pair.left, pair.right)]
    if inner.distinct_rows or any(side.scans for side in sides):
        return False
    changing = copied_vars(outer) - {private.var for private in outer.private if needs_heap(private)}
    changing |= {node.var for node in walk(outer.loop) if isinstance(node, t.Declare)}
    changing |= {node.index for node in walk(outer.loop) if isinstance(node, t.Loop)}
    roots = [_root(side.first) for side in sides]
    if any(root is None or root in changing for root in roots):
        return False
    if any(isinstance(node, t.Ref) and node.var in changing for node in walk(*inner.conditions)):
        return False
    try:
        tested = {print_expr(condition, outer.function.language) for condition in outer.guard.conditions}
        if not tested.issuperset(print_expr(condition, outer.function.language) for condition in inner.conditions):
            return False
    except UnprintableError:
        return False

    def objects(pair: Apart) -> set[tuple[str, t.Var | None]]:
        return {(side.name, _root(side.first)) for side in (pair.left, pair.right)}

    for pair in inner.apart:
        matches = [other for other in outer.guard.apart if objects(other) == objects(pair)]
        if len(objects(pair)) == 1 or not matches or (pair.same is None and any(other.same for other in matches)):
            return False
    return True


def _root(place: t.Expr) -> t.Var | None:
    """The variable through which a place is reached."""
    match place:
        case t.Ref():
            return place.var
        case t.Index(base=inner) | t.Member(base=inner) | t.Deref(pointer=inner) | t.AddressOf(place=inner):
            return _root(inner)
    return None
