"""Extents that only a run can tell, as of `x[column[k]]`: the host visits the subscripts before it copies."""

import re
from collections.abc import Collection, Mapping, Sequence

from portwright.analysis.poly import ONE, ZERO, Atom, Poly, at_least, operation, value_in_this_build
from portwright.analysis.region import RegionAnalysis
from portwright.analysis.spelling import UnspellableError, display_name, number
from portwright.analysis.trace import Access, Scope, When
from portwright.analysis.updates import structure
from portwright.ir import tree as t
from portwright.plan.device import sections
from portwright.plan.device.blocks import is_many
from portwright.plan.device.model import Block, Measure, Section, Stepping, Visit
from portwright.source.files import NOWHERE, Language

_MOST_VISITS = 12

Path = tuple[Stepping | t.Expr, ...]


def measured(
    region: RegionAnalysis, block: Block, accesses: Sequence[Access], taken: Collection[str] = ()
) -> Section | None:
    """It holds the block's first element, so that a device can find it from the pointer. `taken` are names in use."""
    if not accesses or is_many(block) or sections.is_viewed(accesses):
        return None
    paths: dict[object, tuple[Path, dict[Poly, t.Expr], dict[Poly, t.Expr]]] = {}
    try:
        for when, subscript in dict.fromkeys(sections.subscripts_of(region, accesses, len(block.steps))):
            path, least, greatest = _visit(region, when, subscript)
            _, lows, highs = paths.setdefault(tuple(map(structure, Visit(path).expressions)), (path, {}, {}))
            lows |= {end: region.speller.integer(end) for end in least}
            highs |= {end: region.speller.integer(end) for end in greatest}
        base = sections.base_of(region, block)
    except UnspellableError:
        return None
    finally:
        region.speller.indices = {}
    if len(paths) > _MOST_VISITS:
        return None
    visits = tuple(Visit(path, _extremes(lows, -1), _extremes(highs, 1)) for path, lows, highs in paths.values())
    return _section(region, block, base, visits, taken)


def _section(
    region: RegionAnalysis, block: Block, base: t.Expr, visits: tuple[Visit, ...], taken: Collection[str]
) -> Section:
    stem = "pw_" + "_".join(re.findall(r"[A-Za-z0-9]+", display_name(block)))[:40]
    suffix = next(text for n in range(1, len(taken) + 2) if f"{stem}_last{(text := str(n) * (n > 1))}" not in taken)
    first, last = _variable(f"{stem}_first{suffix}"), _variable(f"{stem}_last{suffix}")
    start = number(0)
    if isinstance(base.type, t.Array) and base.type.column_major:
        declared = base.type.dims[-1].lower
        inquiry = t.Intrinsic(t.INT, NOWHERE, "lbound", (base, number(len(base.type.dims))))
        start = declared if isinstance(declared, t.Const) else inquiry
    offset = isinstance(base.type, t.Pointer) and region.function.language is not Language.FORTRAN
    low = first if offset else start
    count = t.Binary(t.LONG, NOWHERE, "+", t.Binary(t.LONG, NOWHERE, "-", last, low), number(1))
    when = (t.Binary(t.BOOL, NOWHERE, ">=", last, low),)
    measure = Measure(start, first.var if offset else None, last.var, visits)
    return Section(block, base, low, last, count, when=when, measure=measure)


def names_a_measure(section: Section) -> bool:
    """Its own, or that of the scope around it."""
    return isinstance(section.last, t.Ref) and section.last.var.key.startswith("(measure")


def _variable(name: str) -> t.Ref:
    return t.Ref(t.LONG, NOWHERE, t.Var(f"(measure {name})", name, t.LONG, t.Storage.LOCAL, NOWHERE))


def _extremes(subscripts: Mapping[Poly, t.Expr], sign: int) -> tuple[t.Expr, ...]:
    """Without those that another always passes, in this direction."""

    def is_passed(one: Poly) -> bool:
        return any(((other - one).constant or 0) * sign > 0 for other in subscripts)

    return tuple(expr for one, expr in subscripts.items() if not is_passed(one))


def _indices(*polys: Poly) -> set[Atom]:
    return {atom for poly in polys for atom in poly.parts() if atom.kind == "index"}


def _bounds(scope: Scope) -> tuple[Poly, Poly, Poly]:
    return scope.first, scope.last, scope.step


def _has_a_trip(scope: Scope) -> Poly:
    if not (step := value_in_this_build(scope.step)):
        raise UnspellableError
    return at_least(scope.last, scope.first) if step > 0 else at_least(scope.first, scope.last)


def _visit(region: RegionAnalysis, when: When, subscript: Poly) -> tuple[Path, list[Poly], list[Poly]]:
    """Only the loops that move the subscript are run. The others need just have an iteration."""
    speller = region.speller
    names = {scope.index: _variable(f"pw_i{depth}") for depth, scope in enumerate(when.loops, 1)}
    speller.indices = names
    start = min((atom.level for atom in _with_bounds(when, _indices(subscript))), default=len(when.loops) + 1)
    inner = [condition for condition in when.conditions if condition.level >= start]
    tests = [condition for condition in inner if speller.can_spell(condition)]
    moving = _with_bounds(when, _indices(subscript, *tests))
    for scope in when.loops[start - 1 :]:
        if scope.index not in moving and _indices(*_bounds(scope)) - moving:
            moving = _with_bounds(when, moving | {scope.index})
    loops = [scope for scope in when.loops if scope.index in moving]
    reads = [subscript, *(bound for scope in loops for bound in _bounds(scope))]
    if len(tests) < len(inner) and (_loads(reads) or any(map(sections.hides_an_index, set(inner) - set(tests)))):
        raise UnspellableError
    speller.indices = {scope.index: _variable(f"pw_i{depth}") for depth, scope in enumerate(loops, 1)}
    others = (_has_a_trip(scope) for scope in when.loops if scope.index not in moving and scope.step.constant)
    tests += [test for test in (*others, *when.conditions) if test not in tests and speller.can_spell(test)]
    least = greatest = [subscript]
    if loops and _is_monotonic(subscript, last := loops[-1]) and all(last.index not in _indices(c) for c in tests):
        least = greatest = [_at(subscript, last.index, end) for end in (last.first, last.last)]
        rise = ((_at(subscript, last.index, ONE) - _at(subscript, last.index, ZERO)) * last.step).constant
        if rise and last.index in subscript.atoms():
            least, greatest = ([end] for end in (least if rise > 0 else least[::-1]))
        tests.append(_has_a_trip(loops.pop()))
    path: list[Stepping | t.Expr] = []
    for next_loop in (*loops, None):
        due = [test for test in tests if next_loop is None or test.level < next_loop.index.level]
        tests = [test for test in tests if test not in due]
        path += map(speller.condition, sections.unproven(region, sorted(due, key=lambda test: test.level)))
        path += _steppings(region, next_loop) if next_loop else ()
    return tuple(path), least, greatest


def _with_bounds(when: When, indices: set[Atom]) -> set[Atom]:
    """With the indices that the bounds of their loops name."""
    for scope in reversed(when.loops):
        if scope.index in indices:
            indices = indices | _indices(*_bounds(scope))
    return indices


def _loads(polys: Sequence[Poly]) -> bool:
    """Whether they read an array, which may hold anything where the original would not look."""
    return any(atom.kind == "load" and atom.level for poly in polys for atom in poly.parts())


def _steppings(region: RegionAnalysis, scope: Scope) -> list[Stepping | t.Expr]:
    speller, sign = region.speller, value_in_this_build(scope.step)
    index = speller.indices[scope.index]
    assert isinstance(index, t.Ref)
    first, last, step = map(speller.integer, _bounds(scope))
    if sign or region.function.language is Language.FORTRAN:
        return [Stepping(index.var, first, last, step, (sign or 0) < 0)]
    if not isinstance(scope.node, t.Loop) or scope.node in region.usage.left_early:
        raise UnspellableError
    downward = scope.node.test in (">", ">=")
    ends = at_least(-scope.step if downward else scope.step, ONE)
    return [speller.condition(ends), Stepping(index.var, first, last, step, downward)]


def _is_monotonic(subscript: Poly, scope: Scope) -> bool:
    """Whether its extremes are at the loop's ends: it is a multiple of the index, or of a quotient of that."""
    moved = [atom for atom in subscript.atoms() if scope.index in atom.parts()]
    if scope.step.constant not in (1, -1) or len(moved) != 1 or any(m.count(moved[0]) > 1 for m in subscript.terms):
        return False
    atom = moved[0]
    divided = atom.op == "/" and scope.index not in _indices(atom.args[1]) and _is_monotonic(atom.args[0], scope)
    return atom == scope.index or divided


def _at(subscript: Poly, index: Atom, value: Poly) -> Poly:
    def settled(atom: Atom) -> Poly:
        if atom == index:
            return value
        moved = index in atom.parts()
        return operation("/", _at(atom.args[0], index, value), atom.args[1], type=atom.type) if moved else Poly.of(atom)

    return subscript.substitute(settled)
