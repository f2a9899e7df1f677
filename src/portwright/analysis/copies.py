"""Gives each thread its own copy of what iterations share: as private storage, or as a reduction."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from portwright.analysis.calls import element_count
from portwright.analysis.conditions import Tests
from portwright.analysis.coverage import as_scratch, last_iteration_fills, starts_at_or_after_zero
from portwright.analysis.dependences import independent, never_meet
from portwright.analysis.directions import by_direction
from portwright.analysis.facts import Private, Reason, Reduction
from portwright.analysis.footprints import subscript_range
from portwright.analysis.points_to import is_null, uncast
from portwright.analysis.poly import ONE, ZERO, Poly, at_least
from portwright.analysis.reasons import reason
from portwright.analysis.region import RegionAnalysis
from portwright.analysis.spelling import UnspellableError, display_name, joined, number
from portwright.analysis.state import entry_value
from portwright.analysis.trace import DESCRIPTOR, Access, Owned, Place, Scope, Sub, Through
from portwright.analysis.updates import Update, element_type
from portwright.ir import tree as t
from portwright.ir.sizes import constant_value, size_in_bytes
from portwright.ir.walk import walk
from portwright.source.files import NOWHERE, Language

# Well under the 2 MB stack that threads get where the limit is `unlimited`.
_STACK_BYTES = 128 * 1024


@dataclass(frozen=True)
class Copy:
    """`tests` must hold, and the new code evaluates `sizes` before the loop."""

    clause: Private | Reduction
    tests: Tests
    sizes: tuple[Poly, ...] = ()


@dataclass(frozen=True)
class _Storage:
    """How to copy a variable: by a clause, or with `count` on the heap."""

    var: t.Var
    count: t.Expr | None = None
    sizes: tuple[Poly, ...] = ()


def privatise(
    region: RegionAnalysis, loop: Scope, accesses: Sequence[Access], *, partly_seen: bool
) -> Copy | Reason | Access:
    """The copy; or why a work array cannot have one; or the read that may see another iteration's value.

    With `partly_seen`, the loop has further accesses that a guard keeps off.
    """
    scratch = as_scratch(by_direction(accesses), loop, region.conditions)
    if isinstance(scratch, Access):
        return scratch
    base, write = accesses[0].place.base, next(access for access in accesses if access.write)
    name, tests = display_name(write.place), scratch.tests
    storage = _storage(region, accesses)
    if isinstance(storage, str):
        return reason("shared-work-array", f"every iteration overwrites `{name}`, and {storage}", write.span)
    last = region.is_needed_after(base, read_again=scratch.reads_old or partly_seen or bool(tests.at_run_time))
    assigned = base.root in region.trace.defined_by.get(region.statements[0], ()) and not base.base_length
    if last and not assigned:
        filled = last_iteration_fills(scratch.accesses, loop, region.conditions)
        if filled is None:
            message = f"`{name}` may be used after the loop, and the last iteration may not be the last to write it"
            return reason("last-value", message, write.span)
        tests.add(filled)
    sized_by_copy = any(Owned() in access.place.steps for access in accesses)
    first = scratch.reads_old or sized_by_copy or (last and not assigned)
    return Copy(Private(storage.var, first, last, storage.count), tests, storage.sizes)


def common_update(accesses: Sequence[Access]) -> Update | None:
    """The first update, if every access is part of one with the same operator."""
    updates = [access.update for access in accesses]
    first = updates[0]
    return first if first and all(update and update.op == first.op for update in updates) else None


def reduce_into(region: RegionAnalysis, accesses: Sequence[Access]) -> Copy | None:
    update = common_update(accesses)
    element = element_type(accesses[0].type)
    if update is None or not isinstance(element, t.Scalar) or any(a.hidden for a in accesses):
        return None
    place = accesses[0].place
    tests = _starts_as_truth(region, accesses[0]) if update.op in ("&&", "||") and element.kind == "int" else Tests()
    if tests is None:
        return None
    updates = list(dict.fromkeys(access.update for access in accesses if access.update))
    lexical = not any(access.callee for access in accesses)
    sites = tuple(dict.fromkeys(site.span for found in updates for site in found.sites))
    one_place = place.definite and not place.level and None not in place.subscripts
    one_place &= all(access.place == place and isinstance(access.type, t.Scalar) for access in accesses)
    if place.steps and one_place and lexical and all(site.exact for site in sites):
        try:
            target = region.speller.place(place)
        except UnspellableError:
            return None
        name = region.text(sites[0]) or display_name(place)
        found = Reduction(update.op, name, target, element, "element", sites=sites)
        return Copy(found, tests, tuple(filter(None, place.subscripts)))
    storage = _storage(region, accesses)
    if not isinstance(storage, str) and _has_plain_elements(storage.var.type):
        target = t.Ref(storage.var.type, NOWHERE, storage.var)
        form: Literal["buffer", "variable"] = "buffer" if storage.count else "variable"
        found = Reduction(update.op, storage.var.name, target, element, form, storage.count)
        return Copy(found, tests, storage.sizes)
    if lexical and place.steps and all(can_be_atomic(found) for found in updates):
        statements = tuple(found.statement.span for found in updates)
        return Copy(
            Reduction(update.op, display_name(place), update.target, element, "atomic", sites=statements), Tests()
        )
    return None


def _starts_as_truth(region: RegionAnalysis, access: Access) -> Tests | None:
    """A logical reduction turns any other integer into 1, even if no iteration updates it. Fortran has none."""
    if region.function.language is Language.FORTRAN:
        return None
    start = None if access.place.level or not access.place.definite else entry_value(access.place, access.type)
    if not isinstance(start, Poly):
        return None
    return region.conditions.exclude(region.relations.holds(at_least(start, ZERO), at_least(ONE, start)).complement())


def reduce_into_vector(region: RegionAnalysis, accesses: Sequence[Access]) -> Copy | None:
    """A histogram in a `std::vector`, whose size the loop may also read."""
    elements = [access for access in accesses if access.write or DESCRIPTOR not in access.place.steps]
    update, place = common_update(elements), elements[0].place
    storage = _storage(region, accesses)
    if update is None or isinstance(storage, str) or any(access.callee for access in elements):
        return None
    if place.shape.steps not in ((Owned(), Sub(None)), (Through(), Sub(None), Owned(), Sub(None))):
        return None
    if update.op in ("&&", "||"):
        return None
    if not isinstance(scalar := elements[0].type, t.Scalar) or any(a.place.shape != place.shape for a in elements):
        return None
    vector = region.speller.place(place.prefix(-2))
    count = t.Intrinsic(t.LONG, NOWHERE, "size", (vector,))
    return Copy(Reduction(update.op, storage.var.name, vector, scalar, "buffer", count), Tests())


def reduce_one_element(region: RegionAnalysis, loop: Scope, accesses: Sequence[Access]) -> Copy | None:
    """One element gathers a sum while the rest of its array is used in other ways, as in `x[i] -= a * x[j]`."""
    place = next((access.place for access in accesses if access.update and not access.place.level), None)
    updates = [access for access in accesses if access.place == place]
    others = [access for access in accesses if access.place != place]
    copy = reduce_into(region, updates) if updates and others else None
    if copy is None or not (isinstance(copy.clause, Reduction) and copy.clause.form == "element"):
        return None
    rest = independent(others, loop, region.conditions) if any(access.write for access in others) else Tests()
    apart = never_meet(updates, others, region.conditions)
    if rest is None or apart is None:
        return None
    copy.tests.add(rest)
    copy.tests.add(apart)
    return copy


def _has_plain_elements(type_: t.Type) -> bool:
    if isinstance(type_, t.Pointer):
        return not type_.reference and _has_plain_elements(type_.target) and not isinstance(type_.target, t.Pointer)
    if isinstance(type_, t.Array):
        return type_.shape not in ("vector", "std-array") and _has_plain_elements(type_.element)
    return isinstance(type_, t.Scalar)


def can_be_atomic(update: Update) -> bool:
    """OpenMP takes `x op= e` and `x = x op e`, on one real or integer."""
    statement, type_ = update.statement, update.target.type
    if not (isinstance(statement, t.Eval) and isinstance(statement.expr, t.Assign) and statement.span.exact):
        return False
    value = statement.expr.value
    direct = isinstance(value, t.Binary) and any(side is update.sites[-1] for side in (value.left, value.right))
    simple = isinstance(type_, t.Scalar) and type_.kind in ("int", "real")
    return simple and update.op in ("+", "*", "&", "|", "^") and (bool(statement.expr.op) or direct)


def _storage(region: RegionAnalysis, accesses: Sequence[Access]) -> _Storage | str:
    """How each thread can have a copy, or in words why it cannot."""
    base = accesses[0].place.base
    hidden = next((access for access in accesses if access.hidden), None)
    if hidden is not None or base.root not in region.speller.named:
        return f"`{(hidden or accesses[0]).callee}` names it directly, so a private copy would not reach that code"
    var = region.speller.named[base.root]
    if var.shared_only or var.optional or var.name == "this" or (not var.span.exact and var.key.startswith("(")):
        return "OpenMP allows no private copy of it"
    if any(isinstance(node, t.Declare) and node.var == var for node in walk(*region.statements)):
        return "it is a static variable that is declared inside the loop"
    if _address_may_be_kept(region, base):
        return "the loop may store its address, which a private copy would change"
    fortran = region.function.language is Language.FORTRAN
    type_ = var.type
    if isinstance(type_, t.Pointer) and type_.reference and base.steps == (Through(),):
        type_ = type_.target
    elif base.steps:
        if base.steps != (Through(),) or fortran:
            return "it is reached through a structure or a second pointer, which OpenMP cannot make private"
        return _buffer(region, var, accesses)
    size = size_in_bytes(type_, region.program)
    if isinstance(element_type(type_), t.Record) and not _is_plain(element_type(type_)):
        return "copying its type runs code"
    if not isinstance(type_, t.Array) or type_.shape in ("vector", "allocatable") or (size or 1 << 60) <= _STACK_BYTES:
        large = not isinstance(type_, t.Array | t.Text) and (size or 0) > _STACK_BYTES
        return "it is too large for a thread's stack" if large else _Storage(var)
    whole = t.Ref(type_, NOWHERE, var)
    if fortran:
        if type_.shape != "assumed-size":
            return _Storage(var, t.Intrinsic(t.INT, NOWHERE, "size", (whole,)))
        from_one = len(type_.dims) == 1 and (constant_value(type_.dims[0].lower) if type_.dims[0].lower else 1) == 1
        last = _last_element(region, accesses) if from_one else None
        return _Storage(var, region.speller.integer(last), (last,)) if last else "its size is not declared"
    if type_.shape != "explicit" or type_ is not var.type or _measures(region, var):
        return "it is too large for a thread's stack"
    first = t.Index(type_.element, NOWHERE, whole, (number(0),))
    return _Storage(var, joined("/", [t.Intrinsic(t.LONG, NOWHERE, "sizeof", (part,)) for part in (whole, first)]))


def _address_may_be_kept(region: RegionAnalysis, base: Place) -> bool:
    stores = (a for a in region.trace.accesses if a.write and isinstance(a.type, t.Pointer) and a.place.steps)
    return any(not region.trace.is_local(store.place) for store in stores) and (
        bool(base.base_length) or base.root.target or base.root in region.aliases.points_to.address_taken
    )


def _is_plain(record: t.Type) -> bool:
    return not isinstance(record, t.Record) or record.plain


def _measures(region: RegionAnalysis, var: t.Var) -> bool:
    """Whether the loop uses the array as a whole, so that a pointer cannot stand in for it."""
    nodes = list(walk(*region.statements))
    indexed = {node.base for node in nodes if isinstance(node, t.Index)}
    return any(isinstance(node, t.Ref) and node.var == var and node not in indexed for node in nodes)


def _last_element(region: RegionAnalysis, accesses: Sequence[Access]) -> Poly | None:
    """The largest first subscript, if it can be evaluated before the loop."""
    uses = [(a.when, first) for a in accesses for first in a.place.subscripts[:1] if first is not None]
    spills = any(isinstance(step, Sub) and step.within for access in accesses for step in access.place.steps)
    if spills or len(uses) < len(accesses):
        return None
    needed: list[Poly] = []
    ends = subscript_range(uses, region.conditions, needed)
    return ends[1] if ends and not needed and region.speller.can_spell(ends[1]) else None


def _buffer(region: RegionAnalysis, pointer: t.Var, accesses: Sequence[Access]) -> _Storage | str:
    unknown = "its size cannot be worked out for a private copy"
    if region.is_written(Place(pointer)) or not _is_plain(element_type(getattr(pointer.type, "target", t.VOID))):
        return unknown
    last = _last_element(region, accesses)
    if last is not None and starts_at_or_after_zero(accesses, region.conditions):
        return _Storage(pointer, region.speller.integer(last + 1), (last,))
    count = _allocated_count(region, pointer)
    return _Storage(pointer, count) if count else unknown


def _allocated_count(region: RegionAnalysis, pointer: t.Var) -> t.Expr | None:
    """The number of elements, where the pointer only ever holds one allocation whose size can still be named."""
    program = region.program
    sources = [s for s in region.aliases.points_to.sources.get(pointer, []) if s is None or not is_null(s)]
    outside = pointer.storage is t.Storage.PARAMETER or (pointer.exported and not program.closed)
    if outside or len(sources) != 1 or sources[0] is None or not isinstance(pointer.type, t.Pointer):
        return None
    match uncast(sources[0]):
        case t.Call(key="malloc", args=(t.Expr() as size,)):
            count = element_count(size, pointer.type.target)
        case t.Call(key="calloc", args=(t.Expr() as many, t.Expr() as each)):
            count = element_count(t.Binary(t.LONG, NOWHERE, "*", many, each), pointer.type.target)
        case t.Call(key="operator new", args=(t.Expr() as many,)) if sources[0].type == pointer.type:
            count = many
        case _:
            return None
    return count if count and region.still_means_the_same(count, local=pointer.storage is t.Storage.LOCAL) else None
