"""Fortran's argument association: which element of the actual argument an element of the dummy is."""

from collections.abc import Sequence
from dataclasses import dataclass

from portwright.analysis.poly import ONE, Poly
from portwright.analysis.trace import Anywhere, Place, Sub
from portwright.analysis.values import Values, inquiry, layout
from portwright.ir import tree as t

Bounds = tuple[Poly, Poly | None]


@dataclass(frozen=True, slots=True)
class Axis:
    """One dimension of an actual argument: where the argument starts in it, its step if it is a range,
    and the array's own bounds."""

    start: Poly
    step: Poly | None
    lower: Poly
    upper: Poly


@dataclass(frozen=True, slots=True)
class Actual:
    """`place` is the argument, or with `axes` (fastest first) the array that it is taken from.

    A `free` argument is some part of `place` that is not described further.
    """

    place: Place
    type: t.Type
    axes: tuple[Axis, ...] = ()
    whole_array: bool = False
    free: bool = False


def bind_actual(values: Values, arg: t.Expr) -> Actual:
    array = arg.base if isinstance(arg, t.Index) else arg
    state = values.state
    with state.sections():
        depth = len(state.loops)
        place = values.place(array)
        scattered = len(state.loops) > depth or None in place.subscripts
    subscripts = arg.subscripts if isinstance(arg, t.Index) else ()
    scattered |= any(isinstance(s.type, t.Array) and not isinstance(s, t.Range) for s in subscripts)
    scattered |= isinstance(array, t.Member) and isinstance(array.base.type, t.Array)
    if scattered or (subscripts and not isinstance(array.type, t.Array)):
        for subscript in subscripts:
            values.value(subscript)
        return Actual(place.prefix(place.base_length).then(Anywhere()), arg.type, free=True)
    if not isinstance(array.type, t.Array):
        return Actual(place, arg.type)
    axes = []
    for n, dim in enumerate(array.type.dims):
        deferred = array.type.shape == "allocatable" or isinstance(array, t.Deref)
        number = (Poly.of(n + 1),)
        lower = values.declared_bound(dim.lower) if dim.lower or deferred else ONE
        lower = lower or inquiry("lbound", place, number)
        upper = values.declared_bound(dim.upper) or inquiry("ubound", place, number)
        subscript = subscripts[n] if subscripts else t.Range(t.INT, arg.span, None, None, None)
        if isinstance(subscript, t.Range):
            if subscript.upper:
                values.value(subscript.upper)
            start = values.integer(subscript.lower) if subscript.lower else lower
            axes.append(Axis(start, values.integer(subscript.step) if subscript.step else ONE, lower, upper))
        else:
            axes.append(Axis(values.integer(subscript), None, lower, upper))
    return Actual(place, arg.type, tuple(axes), whole_array=not subscripts)


def locate(actual: Actual, place: Place, bounds: Sequence[Bounds]) -> Place:
    """The caller's name for `place`, whose root is the dummy, declared with `bounds`."""
    dummy = place.root.type
    if not actual.axes:
        retyped = layout(dummy) != layout(actual.type) and not isinstance(dummy, t.Array)
        return actual.place.then(Anywhere()) if retyped or bounds else actual.place.then(*place.steps)
    section = [Sub(axis.start if axis.step is None else None) for axis in actual.axes]
    whole = actual.place.then(*reversed(section))
    element = actual.type.element if isinstance(actual.type, t.Array) else actual.type
    if isinstance(element, t.Scalar) and not isinstance(dummy, t.Array) and layout(dummy) != layout(element):
        return actual.place.then(Anywhere())  # a complex dummy covers the next real too
    if not isinstance(dummy, t.Array):
        return whole.then(Anywhere()) if None in whole.subscripts else whole.then(*place.steps)
    if dummy.shape == "allocatable":
        return actual.place.then(*place.steps)
    takes_all = dummy.shape == "assumed-shape" and actual.whole_array and isinstance(dummy.element, t.Scalar)
    if takes_all and all(step == Sub(None) for step in place.steps):
        return whole
    rank = len(bounds)
    subs = [step.value for step in place.steps[:rank] if isinstance(step, Sub) and step.value is not None][::-1]
    is_section = isinstance(actual.type, t.Array) and not actual.whole_array
    if len(subs) < rank or layout(dummy.element) != layout(element) or isinstance(element, t.Text):
        return whole.then(Anywhere()) if is_section else actual.place.then(Anywhere())
    offsets = [sub - lower for sub, (lower, _) in zip(subs, bounds, strict=True)]
    ranges = sum(axis.step is not None for axis in actual.axes)
    if dummy.shape == "assumed-shape" or is_section:
        if ranges != rank or (dummy.shape != "assumed-shape" and rank > 1):
            return whole.then(Anywhere())
        moves = iter(offsets)
        found = [Sub(a.start if a.step is None else a.start + next(moves) * a.step) for a in actual.axes]
    else:
        extents = [upper - lower + 1 if upper is not None else None for lower, upper in bounds]
        in_sequence = _in_sequence(actual.axes, offsets, extents)
        if in_sequence is None:
            return actual.place.then(Anywhere())
        found = in_sequence
    return actual.place.then(*reversed(found), *place.steps[rank:])


def _in_sequence(axes: Sequence[Axis], offsets: list[Poly], extents: list[Poly | None]) -> list[Sub] | None:
    """Dimensions of equal extent correspond; what is left of the dummy runs along the next one."""
    found = []
    for number, axis in enumerate(axes):
        is_last = number == len(axes) - 1
        if not offsets:
            found.append(Sub(axis.start))
            continue
        matches = extents[0] == axis.upper - axis.lower + 1
        if matches and not is_last:
            offset, offsets, extents = offsets[0], offsets[1:], extents[1:]
        else:
            offset = offsets[-1]
            for inner, extent in zip(offsets[-2::-1], extents[-2::-1], strict=True):
                if extent is None:
                    return None
                offset = offset * extent + inner
            offsets = []
        stays = is_last or (matches and axis.start == axis.lower)
        found.append(Sub(axis.start + offset, None if stays else (axis.lower, axis.upper), spills=not stays))
    return found
