"""Guards in Fortran."""

from contextlib import ExitStack

from portwright.analysis.facts import Footprint, Guard
from portwright.emit.scans import footprint_key, footprints, joined, with_indices
from portwright.emit.site import Site
from portwright.emit.writer import Writer
from portwright.ir import tree as t
from portwright.ir.printer import UnprintableError
from portwright.ir.walk import walk
from portwright.source.files import NOWHERE


def wrap(site: Site, guard: Guard, code: str) -> str:
    writer = site.writer()
    if guard.fixed:
        with writer.nested("block", "end block"):
            writer.comment("The parallel loop below relies on this; if it is false, compiling stops here.")
            condition = site.show(joined("&&", list(guard.fixed)))
            writer.line(f"integer, parameter :: {site.fresh('holds')} = 1/merge(1, 0, {condition})")
    if not guard.at_run_time:
        writer.paste(code)
        return writer.text()
    if guard.distinct_rows or any(side.rows and side.scans for side in footprints(guard)):
        raise UnprintableError("a guard on rows that are reached through Fortran pointers")
    stages = _stages([*guard.conditions, *_contiguity(site, guard)])
    with ExitStack() as stack:
        if len(stages) == 1 and not guard.apart:
            test = site.show(stages[0])
        else:
            stack.enter_context(writer.nested("block", "end block"))
            test = _write_tests(site, guard, stages, writer)
        with writer.nested(f"if ({test}) then"):
            writer.paste(code)
        with writer.nested("else", "end if"):
            site.write_fallback(writer)
    return writer.text()


def _stages(conditions: list[t.Expr]) -> list[t.Expr]:
    """`.and.` may evaluate both sides, so a condition that could fault starts a statement of its own."""
    stages: list[list[t.Expr]] = []
    for condition in conditions:
        if isinstance(condition, t.Binary) and condition.op == "&&" and _may_fault(condition.right):
            stages += [[part] for part in _stages([condition.left, condition.right])]
        elif stages and not _may_fault(condition):
            stages[-1].append(condition)
        else:
            stages.append([condition])
    return [joined("&&", stage) for stage in stages]


def _may_fault(condition: t.Expr) -> bool:
    for node in walk(condition):
        match node:
            case t.Index() | t.Deref() | t.Call() | t.Ref(var=t.Var(optional=True)):
                return True
            case t.Intrinsic(name=name) if name not in ("min", "max", "abs"):
                return True
            case t.Binary(op="/" | "%", right=divisor) if not isinstance(divisor, t.Const):
                return True
    return False


def _contiguity(site: Site, guard: Guard) -> list[t.Expr]:
    """Two corners bound an array of several dimensions only if its strides have one sign."""
    arrays = {}
    for side in footprints(guard):
        match side.first:
            case t.Index(base=base, subscripts=(_, _, *_)) if not side.scans and _may_be_strided(base):
                arrays[site.show(base)] = base
    return [t.Intrinsic(t.BOOL, NOWHERE, "is_contiguous", (array,)) for array in arrays.values()]


def _may_be_strided(array: t.Expr) -> bool:
    return isinstance(array, t.Deref) or not isinstance(array.type, t.Array) or array.type.shape == "assumed-shape"


def _write_tests(site: Site, guard: Guard, stages: list[t.Expr], writer: Writer) -> str:
    safe = site.fresh("safe")
    sides = {footprint_key(site, side): side for side in footprints(guard)}
    names = {key: site.fresh(side.name) for key, side in sides.items()}
    indices = [site.fresh(stem) for stem in "ijklmnpq"[: max((len(s.scans) for s in sides.values()), default=0)]]
    writer.line(f"logical :: {safe}")
    if sides:
        writer.line("integer(8) :: " + ", ".join([*(f"{name}(2)" for name in names.values()), *indices]))
    for number, stage in enumerate(stages):
        writer.line(f"if ({safe}) " * (number > 0) + f"{safe} = {site.show(stage)}")
    if not sides:
        return safe
    tests = []
    for pair in guard.apart:
        left, right = names[footprint_key(site, pair.left)], names[footprint_key(site, pair.right)]
        tests.append(f"({left}(2) < {right}(1) .or. {right}(2) < {left}(1))")
    with ExitStack() as stack:
        if stages:
            stack.enter_context(writer.nested(f"if ({safe}) then", "end if"))
        for key, side in sides.items():
            _write_addresses(site, writer, with_indices(side, indices), names[key])
        writer.line(f"{safe} = " + " .and. ".join(dict.fromkeys(tests)))
    return safe


def _write_addresses(site: Site, writer: Writer, footprint: Footprint, name: str) -> None:
    """The lowest and highest byte. Equal addresses prove nothing about strides, so `Apart.same` is not used."""
    first, last = site.show(footprint.first), site.show(footprint.last)
    if not all(isinstance(place.type, t.Scalar | t.Record) for place in (footprint.first, footprint.last)):
        raise UnprintableError("a guard on a whole array")
    ends = f"loc({first}), loc({last})"
    low, high = f"min({ends})", f"max({ends}) + storage_size({last})/8 - 1"
    with ExitStack() as stack:
        if footprint.scans:
            writer.line(f"{name} = [huge(0_8), 0_8]")
            writer.comment("portwright: skip")
            low, high = f"min({name}(1), {ends})", f"max({name}(2), {high})"
        for scan in footprint.scans:
            header = f"do {scan.index.name} = {site.show(scan.first)}, {site.show(scan.last)}"
            stack.enter_context(writer.nested(header, "end do"))
        writer.line(f"{name}(1) = {low}")
        writer.line(f"{name}(2) = {high}")
