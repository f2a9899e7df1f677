"""Traces a call, by replaying the callee's summary with the caller's arguments."""

from __future__ import annotations

from typing import Protocol

from portwright.analysis.arguments import Actual, bind_actual, locate
from portwright.analysis.library import FAILED_ASSERTIONS, Behaviour, behaviour_of
from portwright.analysis.poly import ONE, ZERO, Atom, Poly, operation
from portwright.analysis.state import entry_value
from portwright.analysis.trace import (
    DESCRIPTOR,
    Access,
    Address,
    Anywhere,
    Obstacle,
    Place,
    Scope,
    Sub,
    Through,
    Trace,
    Value,
    When,
    common_subscripts,
)
from portwright.analysis.values import EFFECT_CODES, Values, inquiry, layout
from portwright.ir import tree as t
from portwright.ir.places import is_place
from portwright.ir.types import is_integer
from portwright.ir.walk import walk


class Callees(Protocol):
    def callee(self, key: str) -> t.Function | None: ...
    def summary_for_call(self, function: t.Function) -> Trace | None: ...
    def declared_pure(self, name: str, key: str) -> bool: ...


def trace_call(values: Values, callees: Callees, call: t.Call) -> Value | None:
    state = values.state
    callee = callees.callee(call.key)
    pure = callees.declared_pure(call.name, call.key)
    if pure:
        state.assumptions[f"`{call.name}` was declared pure"] = None
    if call.key in FAILED_ASSERTIONS:
        return None
    if callee is None and (behaviour := Behaviour() if pure else behaviour_of(call)) is not None:
        return _library_call(values, call, behaviour)
    summary = callees.summary_for_call(callee) if callee else None
    if callee is None or summary is None or len(call.args) < len(callee.parameters):
        what = "which calls itself" if callee and not summary else "whose body is not visible"
        state.obstruct("unknown-call", f"a call to `{call.name}`, {what}", call.span)
        _touch_arguments(values, call)
        return state.unknown() if is_integer(call.type) else None
    return _Replay(values, call, summary, pure).run()


def _touch_arguments(values: Values, call: t.Call) -> None:
    for arg in filter(None, call.args):
        value = values.value(arg)
        if isinstance(value, Address):
            values.state.read(value.place.anywhere(), arg, value.target)
            values.state.clobber(value.place.anywhere())


def _library_call(values: Values, call: t.Call, behaviour: Behaviour) -> Value | None:
    state = values.state
    args = [values.value(arg) if arg else None for arg in call.args]
    if behaviour.effect in EFFECT_CODES:
        state.obstruct(EFFECT_CODES[behaviour.effect], f"a call to `{call.name}`", call.span)
    length = call.args[behaviour.length] if behaviour.length and behaviour.length < len(args) else None
    pointers = [(n, arg, value) for n, (arg, value) in enumerate(zip(call.args, args, strict=True)) if arg]
    for position, arg, value in sorted(pointers, key=lambda item: item[0] in behaviour.writes):
        written = position in behaviour.writes
        if written and not isinstance(value, Address) and isinstance(arg.type, t.Pointer):
            value = None if _is_literal(arg) else values.any_address(arg.type, arg)
        if not isinstance(value, Address):
            continue
        site = t.Deref(value.target, arg.span, arg)
        with state.sections():
            place = value.place if behaviour.single else _bytes(values, value, length)
            if not (written and length):
                state.read(place, site)
            if written:
                state.write(place, site, must=length is not None)
    if behaviour.stops:
        state.obstruct("early-exit", f"a call to `{call.name}`", call.span)
        state.path.alive = False
    if call.key == "__builtin_expect":
        return args[0]
    if call.key in ("abs", "labs") and isinstance(args[0], Poly):
        return operation("abs", args[0])
    return None


def _is_literal(expr: t.Expr) -> bool:
    return not any(isinstance(node, t.Ref | t.Call | t.Opaque) for node in walk(expr))


def _bytes(values: Values, start: Address, length: t.Expr | None) -> Place:
    """The elements that `length` bytes cover, where it is written as a count times their size."""
    count = element_count(length, start.target) if length else None
    if count is None:
        return start.place.anywhere()
    state = values.state
    last = values.integer(count) - 1
    index = state.new_atom(len(state.loops) + 1, index=True)
    state.loops += (Scope(index, ZERO, last, ONE),)
    return start.place.shifted(Poly.of(index))


def element_count(size: t.Expr, element: t.Type) -> t.Expr | None:
    """`n`, from `n * sizeof(element)`."""
    while isinstance(size, t.Convert) and is_integer(size.operand.type):
        size = size.operand
    match size:
        case t.Intrinsic(name="sizeof", args=(t.Expr() as measured, *_)) if layout(measured.type) == layout(element):
            return t.Const(t.INT, size.span, 1) if layout(element) != "void" else None
        case t.Binary(op="*"):
            for sized, factor in ((size.right, size.left), (size.left, size.right)):
                if (count := element_count(sized, element)) is not None:
                    is_one = isinstance(count, t.Const) and count.value == 1
                    return factor if is_one else t.Binary(size.type, size.span, "*", count, factor)
    return None


def _without_own_state(accesses: tuple[Access, ...]) -> tuple[Access, ...]:
    """A function that is declared pure still reads the globals that others write."""
    own = {a.place.shape for a in accesses if a.write and a.place.root.storage is t.Storage.STATIC}
    return tuple(
        access
        for access in accesses
        if not any(p.base == access.place.base and common_subscripts(p, access.place) is not None for p in own)
    )


class _Replay:
    def __init__(self, values: Values, call: t.Call, summary: Trace, pure: bool) -> None:
        self.values, self.state = values, values.state
        self.call, self.summary = call, summary
        self.accesses = _without_own_state(summary.accesses) if pure else summary.accesses
        self.obstacles = () if pure else summary.obstacles
        self.depth = len(self.state.loops)
        self.copied: dict[t.Var, Value | None] = {}
        self.originals: dict[t.Var, Place] = {}
        self.actuals: dict[t.Var, Actual | None] = {}
        self.atoms: dict[Atom, Poly] = {}
        self.polys: dict[Poly, Poly] = {}
        self.whens: dict[When, When | None] = {}
        self.entry = self.state.path
        self.changed: list[Place] = []

    def run(self) -> Value | None:
        state, call = self.state, self.call
        self._bind()
        self.entry = state.path.fork()
        self._find_changed()
        state.assumptions.update(dict.fromkeys(self.summary.assumptions))
        for obstacle in self.obstacles if state.path.alive else ():
            if (when := self._when(obstacle.when)) is not None:
                state.obstacles.append(
                    Obstacle(obstacle.code, obstacle.what, when, call.span, state.statements, call.name)
                )
        for access in self.accesses:
            self._replay(access)
        for var in self.summary.defined:
            place = self._place(Place(var)) if not isinstance(var.type, t.Array) else None
            if place is not None and not place.steps and not isinstance(place.root.type, t.Array | t.Text):
                state.path.defined |= {place.root}
        result = self.summary.result
        if isinstance(result, Address):
            place = self._place(result.place)
            return Address(place, result.target) if place else None
        if result is None or not is_integer(call.type) or any(a.kind == "unknown" for a in result.parts()):
            return None
        return self._poly(result)

    def _replay(self, access: Access) -> None:
        state, root = self.state, access.place.root
        when = self._when(access.when)
        place = None if when is None else self._place(access.place)
        if when is None or place is None:
            return
        must = access.must and state.fills(place, access.type) and self._whole(access.place)
        exposed = access.exposed and state.is_exposed(place)
        hidden = root not in self.actuals and root not in self.copied
        site = self.call.span, state.statements
        state.record(
            Access(place, access.type, access.write, when, *site, must, exposed, access.update, self.call.name, hidden)
        )
        if must and not place.steps and access.when == When():
            state.path.defined |= {place.root}

    def _bind(self) -> None:
        callee, values = self.summary.function, self.values
        for parameter, arg in zip(callee.parameters, self.call.args, strict=False):
            if arg is not None and parameter.by_reference and is_place(arg):
                self.actuals[parameter] = bind_actual(values, arg)
                continue
            if arg is not None and isinstance(arg.type, t.Record) and arg.type.plain and is_place(arg):
                self.originals[parameter], self.copied[parameter] = values.place(arg), None
                self.state.read(self.originals[parameter], arg)
                continue
            value = values.value(arg) if arg else None
            if arg and isinstance(parameter.type, t.Pointer) and not isinstance(value, Address):
                value = None if _is_literal(arg) else values.any_address(arg.type, arg)
            self.copied[parameter] = value
        for arg in filter(None, self.call.args[len(callee.parameters) :]):
            values.value(arg)

    def _find_changed(self) -> None:
        """A value that the callee takes as fixed is not, if the call writes it under another name."""
        self.changed = [
            Place(place.root)
            for access in self.accesses
            if access.write and not access.place.steps[access.place.base_length + 1 :]
            if is_integer(access.type) or not isinstance(access.type, t.Scalar)
            if (place := self._place(access.place)) is not None and place.steps in ((), (Anywhere(),))
        ]
        self.atoms.clear()
        self.polys.clear()

    def _whole(self, place: Place) -> bool:
        """Whether a store to all of this place in the callee fills all of it in the caller."""
        actual = self.actuals.get(place.root)
        if actual is None:
            return True
        if isinstance(place.root.type, t.Array):
            if place.root.type.shape == "assumed-shape" and actual.whole_array:
                return True
            return bool(place.steps) and None not in place.subscripts
        return not isinstance(actual.type, t.Text) and not actual.free

    def _when(self, when: When) -> When | None:
        """None if the arguments rule these instances out."""
        if when not in self.whens:
            state = self.state
            conditions = [c for c in map(self._poly, when.conditions) if not c.constant]
            loops = state.loops + tuple(scope.map(self._poly) for scope in when.loops)
            self.whens[when] = None if ZERO in conditions else When(loops, (*state.path.conditions, *conditions))
        return self.whens[when]

    def _poly(self, poly: Poly) -> Poly:
        if poly not in self.polys:
            self.polys[poly] = poly.substitute(self._atom)
        return self.polys[poly]

    def _atom(self, atom: Atom) -> Poly:
        if atom not in self.atoms:
            self.atoms[atom] = self._translate(atom) or Poly.of(self.state.new_atom(self.depth + atom.level))
        return self.atoms[atom]

    def _translate(self, atom: Atom) -> Poly | None:
        if atom.kind == "index":
            return Poly.of(self.state.new_atom(self.depth + atom.level, index=True))
        if atom.kind == "symbol":
            return Poly.of(atom)
        if atom.place is None:
            return operation(atom.op, *map(self._poly, atom.args), type=atom.type) if atom.kind == "op" else None
        if atom.kind == "load":
            value = self._load(atom.place, atom.type, atom.level)
            return value if isinstance(value, Poly) else None
        actual = self.actuals.get(atom.place.root)
        place = self._place(atom.place)
        if place is None or not place.definite or self.state.is_written(place.then(DESCRIPTOR)):
            return None
        inherits_shape = getattr(atom.place.root.type, "shape", "") in ("assumed-shape", "allocatable")
        if actual and not (atom.op == "size" and inherits_shape and actual.whole_array and not atom.place.steps):
            return None
        if place.root in self.state.declared or self.state.distrusted(place, atom.type):
            return None
        return inquiry(atom.op, place, tuple(map(self._poly, atom.args)))

    def _load(self, place: Place, type_: t.Type, level: int) -> Value | None:
        """What a place of the callee holds when the call begins; None if that is not known to last."""
        if place.root in self.copied and not place.steps:
            return self.copied[place.root]
        original = None if place.base_length else self.originals.get(place.root)
        here = original.then(*place.map(self._poly).steps) if original else self._place(place)
        if here is None or not here.definite or here in self.changed or self.state.distrusted(here, type_):
            return None
        if not here.steps:
            return self.entry.values.get(here.root) or entry_value(here, type_)
        return None if self.state.is_written(here) or None in here.subscripts else entry_value(here, type_)

    def _place(self, place: Place) -> Place | None:
        """The caller's name for a place of the callee; None for the callee's own copies."""
        root = place.root
        length = place.base_length
        if length:
            return self._beyond_pointer(place, length)
        if root in self.copied or (root.storage is t.Storage.LOCAL and root in self.summary.declared):
            return None
        place = place.map(self._poly)
        actual = self.actuals.get(root)
        if actual is None:
            return place
        bounds = [(self._poly(lo), hi and self._poly(hi)) for lo, hi in self.summary.bounds.get(root, ())]
        return locate(actual, place, bounds)

    def _beyond_pointer(self, place: Place, length: int) -> Place | None:
        holder, through = place.prefix(length - 1), place.steps[length - 1]
        assert isinstance(through, Through)
        rest = Place(place.root, place.steps[length:]).map(self._poly).steps
        value = None if through.version else self._load(holder, t.Pointer(t.VOID), 0)
        if value is None and not through.version and holder.root in self.copied and not holder.steps:
            return None
        if not isinstance(value, Address):
            version = self.state.new_atom(self.depth + max(place.level, 1))
            here = self._place(holder)
            return (here if here and here.definite else holder.shape).then(Through(version), *rest)
        start = value.place
        if through.view and through.view != layout(value.target):
            if start.steps[-2:] != (Through(), Sub(ZERO)):
                return start.prefix(start.base_length).then(Anywhere())
            start = start.prefix(-2).then(Through(view=through.view), Sub(ZERO))
        if isinstance(holder.root.type, t.Pointer) and _is_fortran_array(holder.root.type.target):
            return (start.prefix(-1) if start.steps[-2:] == (Through(), Sub(ZERO)) else start).then(*rest)
        match rest:
            case (Sub(value=Poly() as offset), *others):
                return start.shifted(offset).then(*others)
        return start.anywhere()


def _is_fortran_array(type_: t.Type) -> bool:
    return isinstance(type_, t.Array) and type_.column_major
