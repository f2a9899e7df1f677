"""The extent of a block: all of it, or the part that some accesses reach."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial, reduce

from portwright.analysis.facts import Scan
from portwright.analysis.footprints import subscript_range
from portwright.analysis.poly import ONE, TESTS, ZERO, Atom, Poly, at_least, operation, value_in_this_build
from portwright.analysis.region import RegionAnalysis
from portwright.analysis.relations import is_affine
from portwright.analysis.spelling import UnspellableError, number
from portwright.analysis.subscripts import stride_orders
from portwright.analysis.trace import Access, Owned, Place, Sub, Through, When
from portwright.analysis.tracer import trace_statements
from portwright.analysis.updates import structure
from portwright.ir import tree as t
from portwright.ir.sizes import constant_value
from portwright.plan.device.allocations import allocated_count, may_be_unallocated
from portwright.plan.device.blocks import is_many, type_of
from portwright.plan.device.model import Block, Section
from portwright.source.files import NOWHERE, Language

_NEAR_START = 64
_MOST_CHOICES = 3


def base_of(region: RegionAnalysis, block: Block) -> t.Expr:
    """Raises `UnspellableError`."""
    held = block.steps[-1:] in ((Through(),), (Owned(),))
    return region.speller.place(block.prefix(-1) if held else block)


def poly_of(region: RegionAnalysis, expr: t.Expr) -> Poly:
    """The value of an integer expression, as a trace writes it."""
    index = t.Var("(measure)", "measure", t.LONG, t.Storage.LOCAL, NOWHERE)
    loop = t.Loop(NOWHERE, "(measure)", index, expr, "<=", expr, number(1), (), NOWHERE, NOWHERE)
    return trace_statements(region.knowledge, region.function, [loop]).scopes[loop].first


def counted(region: RegionAnalysis, block: Block, count: t.Expr) -> Section:
    """From the start of a pointer's block, or of an array of assumed size. Raises `UnspellableError`."""
    base = base_of(region, block)
    lower = base.type.dims[-1].lower if isinstance(base.type, t.Array) and base.type.column_major else number(0)
    first = poly_of(region, lower) if lower else ONE
    last = first + poly_of(region, count) - 1
    end = t.Binary(count.type, NOWHERE, "-", count, number(1)) if first == ZERO else region.speller.integer(last)
    return Section(block, base, region.speller.integer(first), end, count, entire=True, ends=(first, last))


def declared(region: RegionAnalysis, block: Block, count: t.Expr | None) -> Section | None:
    """With the count that the user gave. Nothing says that it is all of an object."""
    try:
        return replace(counted(region, block, count), entire=False) if count else None
    except UnspellableError:
        return None


def entire(region: RegionAnalysis, block: Block, accesses: Sequence[Access]) -> Section | None:
    """Where the program says how large the block is. `accesses` are all that are made to it."""
    if is_many(block):
        return None
    try:
        base, kind = base_of(region, block), type_of(region.program, block)
        if block.steps[-1:] == (Owned(),):
            return counted(region, block, t.Intrinsic(t.Scalar("int", 64, signed=False), NOWHERE, "size", (base,)))
        if not isinstance(base.type, t.Pointer) or region.function.language is Language.FORTRAN:
            return Section(block, base, entire=True) if _has_its_size(block, kind) else None
        if len(block.steps) == 1 and (count := allocated_count(region, block.root)):
            whole = counted(region, block, count)
            if not may_be_unallocated(region, block.root):
                return whole
            held = replace(whole, when=(t.Binary(t.BOOL, NOWHERE, "!=", base, number(0)),))
            return only_if_used(region, held, accesses) if accesses else held
        at = len(block.steps)
        alone = accesses and all(access.place.steps[at : at + 1] == (Sub(ZERO),) for access in accesses)
        if base.type.reference or (alone and isinstance(kind, t.Array | t.Record) and not is_viewed(accesses)):
            return replace(counted(region, block, number(1)), entire=base.type.reference or _is_matrix(kind))
    except UnspellableError:
        pass
    return None


def _is_matrix(kind: t.Type) -> bool:
    return isinstance(kind, t.Array) and kind.dims[0].upper is not None


def _has_its_size(block: Block, kind: t.Type) -> bool:
    if not isinstance(kind, t.Array):
        return True
    if kind.shape != "explicit":
        return kind.shape != "assumed-size"
    # Old Fortran declares an argument of any length as `a(1)`.
    upper = kind.dims[-1].upper
    return upper is not None and not (block.root.by_reference and not block.steps and constant_value(upper) in (1, 2))


def is_viewed(accesses: Sequence[Access]) -> bool:
    return any(isinstance(step, Through) and step.view for access in accesses for step in access.place.steps)


def reached(
    region: RegionAnalysis, block: Block, accesses: Sequence[Access], *, resident: bool = False
) -> tuple[Section, list[t.Expr]] | None:
    """The least section that holds the accesses, and the conditions under which it does.

    A `resident` section holds whole rows, and starts at element 0 where that is near.
    """
    if not accesses or is_viewed(accesses) or not all(map(_has_tight_range, accesses)):
        return None
    try:
        return _reached(region, block, accesses, resident)
    except UnspellableError:
        return None
    finally:
        region.speller.indices = {}


def _has_tight_range(access: Access) -> bool:
    """A range that is wider than the truth may leave the array. Only data may decide whether an access is made."""
    if not access.place.level:
        return True
    hidden = any(map(hides_an_index, access.when.conditions))
    return not hidden and all(scope.step.constant is not None for scope in access.when.loops)


def hides_an_index(condition: Poly) -> bool:
    return any(atom.kind == "index" for atom in _tested(condition))


def _tested(condition: Poly) -> Iterator[Atom]:
    """The atoms that a condition compares in ways that sets cannot express."""
    for monomial in condition.terms:
        for atom in monomial:
            if atom.kind == "op" and atom.place is None and (atom.op in TESTS or atom.args[-1].constant is not None):
                yield from (part for arg in atom.args for part in _tested(arg))
            elif atom.kind == "op" and atom.place is None:
                yield from (part for arg in atom.args for part in arg.atoms())
            elif len(monomial) > 1:
                yield atom


def _reached(
    region: RegionAnalysis, block: Block, accesses: Sequence[Access], resident: bool
) -> tuple[Section, list[t.Expr]]:
    speller, needed, rows, named = region.speller, list[Poly](), None, block
    positive: list[Poly] = []
    if is_many(block):
        if block.steps.count(Sub(None)) > 1:
            raise UnspellableError
        at = block.steps.index(Sub(None))
        low, high = _ends(region, accesses, at, needed)
        atom, index = Atom("row", "index", 1), t.Var("(row)", "pw_row", t.LONG, t.Storage.LOCAL, NOWHERE)
        rows = Scan(index, speller.integer(low), speller.integer(high))
        speller.indices = {atom: t.Ref(t.LONG, NOWHERE, index)}
        named = Place(block.root, (*block.steps[:at], Sub(Poly.of(atom)), *block.steps[at + 1 :]))
    first, last = _ends(region, accesses, len(block.steps), needed)
    place = accesses[0].place
    single = not (resident or rows or place.level) and all(access.place == place for access in accesses)
    single &= isinstance(accesses[0].type, t.Scalar) and all(
        isinstance(s, Sub) for s in place.steps[len(block.steps) :]
    )
    single &= not any(isinstance(step, Sub) and (step.value is None or step.within) for step in place.steps)
    positive.append(at_least(last, first))
    if resident and region.function.language is not Language.FORTRAN and 0 < (first.constant or 0) <= _NEAR_START:
        first = ZERO
    implied = [c for c in needed if _is_implied(region, c, accesses)]
    tests = [*_common_conditions(region, accesses), *implied, *positive]
    when = {structure(test): test for test in map(speller.condition, unproven(region, tests))}
    section = Section(
        block,
        base_of(region, named),
        speller.integer(first),
        speller.integer(last),
        speller.integer(last - first + 1),
        element=speller.place(place) if single else None,
        rows=rows,
        when=tuple(when.values()),
        ends=(first, last),
    )
    return section, [speller.condition(c) for c in unproven(region, [c for c in needed if c not in implied])]


def _common_conditions(region: RegionAnalysis, accesses: Sequence[Access]) -> list[Poly]:
    """What holds before the region whenever any of the accesses is made."""
    tests = (dict.fromkeys(filter(lambda c: not c.level, access.when.conditions)) for access in accesses)
    first, *others = ([c for c in own if region.speller.can_spell(c)] for own in tests)
    common = [condition for condition in first if all(condition in own for own in others)]
    choices = list(dict.fromkeys(tuple(c for c in own if c not in common) for own in (first, *others)))
    if len(choices) > _MOST_CHOICES or any(len(choice) != 1 or _may_fault(choice[0]) for choice in choices):
        return common
    return [*common, reduce(partial(operation, "or"), (choice[0] for choice in choices))]


def _may_fault(condition: Poly) -> bool:
    """Whether it may only be safe to evaluate where the original does."""
    return any(atom.op in ("/", "%") or atom.kind == "text" for atom in condition.parts())


def only_if_used(region: RegionAnalysis, section: Section, accesses: Sequence[Access]) -> Section:
    tests = map(region.speller.condition, unproven(region, _common_conditions(region, accesses)))
    return replace(section, when=(*tests, *section.when))


def subscripts_of(region: RegionAnalysis, accesses: Sequence[Access], position: int) -> list[tuple[When, Poly]]:
    """Raises `UnspellableError` if one is not known, or if an access may run on into another row."""
    uses = []
    for access in accesses:
        step, *rest = access.place.steps[position:] or (None,)
        if not isinstance(step, Sub) or step.value is None or step.within:
            raise UnspellableError
        if not all(_stays_in_row(region, access, later) for later in rest if isinstance(later, Sub)):
            raise UnspellableError
        uses.append((access.when, step.value))
    return uses


def _ends(region: RegionAnalysis, accesses: Sequence[Access], position: int, needed: list[Poly]) -> tuple[Poly, Poly]:
    uses = subscripts_of(region, accesses, position)
    if all(not poly.level and poly == uses[0][1] for _, poly in uses):
        return uses[0][1], uses[0][1]
    if (ends := subscript_range(uses, region.conditions, needed)) is None:
        raise UnspellableError
    subscripts = list(dict.fromkeys(poly for _, poly in uses))
    if len(subscripts) == 1 or not next(stride_orders(subscripts), ()):
        return ends
    # That range joins one subscript's row with another's column, which may lie outside the array.
    each = [subscript_range([use for use in uses if use[1] == one], region.conditions, needed) for one in subscripts]
    if None in each:
        raise UnspellableError
    firsts, lasts = zip(*filter(None, each), strict=True)
    return _outermost(region, accesses, "min", firsts), _outermost(region, accesses, "max", lasts)


def _outermost(region: RegionAnalysis, accesses: Sequence[Access], op: str, ends: Sequence[Poly]) -> Poly:
    def covers(one: Poly, other: Poly) -> bool:
        test = at_least(one, other) if op == "max" else at_least(other, one)
        return bool(test.constant) or (
            test.constant is None and is_affine(test) and _is_implied(region, test, accesses)
        )

    kept: list[Poly] = []
    for end in dict.fromkeys(ends):
        if not any(covers(one, end) for one in kept):
            kept = [*(one for one in kept if not covers(end, one)), end]
    return reduce(lambda one, other: operation(op, one, other), kept)


def _stays_in_row(region: RegionAnalysis, access: Access, step: Sub) -> bool:
    if step.within is None or step.value is None:
        return step.within is None
    outside = (at_least(step.within[0], step.value + 1), at_least(step.value, step.within[1] + 1))
    whens = (replace(access.when, conditions=(*access.when.conditions, condition)) for condition in outside)
    return all(region.conditions.impossible(region.relations.instances(when, ())) for when in whens)


def _is_implied(region: RegionAnalysis, condition: Poly, accesses: Sequence[Access]) -> bool:
    """Whether nothing is accessed when the condition fails."""
    fails = region.relations.holds(condition).complement()
    whens = dict.fromkeys(access.when for access in accesses)
    return all(region.conditions.impossible(region.relations.instances(w, ()).intersect_params(fails)) for w in whens)


def unproven(region: RegionAnalysis, conditions: Sequence[Poly]) -> list[Poly]:
    """A size that is made of constants is taken to stay positive in any build."""
    left = [condition for condition in dict.fromkeys(conditions) if not value_in_this_build(condition)]
    holds = region.relations.holds
    return [c for c in left if not (is_affine(c) and region.conditions.impossible(holds(c).complement()))]


def overwrites(region: RegionAnalysis, section: Section, accesses: Sequence[Access]) -> bool:
    """Whether the accesses store all of the section and read none of it."""
    if section.rows or not all(access.write for access in accesses):
        return False
    if section.element:
        return any(a.must and not a.when.loops and not a.when.conditions for a in accesses)
    start = len(section.block.steps)
    if any(a.must and a.when == When() and set(a.place.steps[start:]) <= {Sub(None)} for a in accesses):
        return region.function.language is Language.FORTRAN and not any(a.callee for a in accesses)
    extents = _extents(region, section)
    return extents is not None and any(_fills(access, len(section.block.steps), extents) for access in accesses)


def _extents(region: RegionAnalysis, section: Section) -> list[tuple[Poly, Poly]] | None:
    """The first and last of each subscript, slowest first."""
    kind = type_of(region.program, section.block)
    found = [section.ends] if section.ends and section.block.steps[-1:] == (Through(),) else []
    while isinstance(kind, t.Array):
        for dim in reversed(kind.dims):
            if section.ends and not found:
                found.append(section.ends)
            elif dim.upper is None:
                return None
            else:
                found.append((poly_of(region, dim.lower) if dim.lower else ONE, poly_of(region, dim.upper)))
        kind = kind.element
    return found if isinstance(kind, t.Scalar) else None


def _fills(access: Access, start: int, extents: Sequence[tuple[Poly, Poly]]) -> bool:
    steps, scopes = access.place.steps[start:], {scope.index: scope for scope in access.when.loops}
    if not access.must or access.when.conditions or len(steps) != len(extents):
        return False
    if any(scope.step != ONE or scope.first.level or scope.last.level for scope in scopes.values()):
        return False
    for step, (first, last) in zip(steps, extents, strict=True):
        if not isinstance(step, Sub) or step.value is None:
            return False
        # The subscript must count through its range as the digits of a number do.
        strides = {varying: factor for varying, factor in step.value.coefficients().items() if varying}
        lowest, length = step.value, ONE
        while strides:
            digit = next((varying for varying, factor in strides.items() if factor == length), None)
            if digit is None or len(digit) > 1 or (scope := scopes.pop(digit[0], None)) is None:
                return False
            lowest += (scope.first - Poly.of(scope.index)) * strides.pop(digit)
            length *= scope.last - scope.first + 1
        if lowest != first or length != last - first + 1:
            return False
    return not scopes
