"""Finds the procedure that a name, operator or binding means, and matches arguments to its dummies."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass

from portwright.front.fortran import intrinsics
from portwright.front.fortran.clauses import NotUnderstoodError
from portwright.front.fortran.declarations import external_key, function_key, scope_of_procedure
from portwright.front.fortran.intrinsics import Argument
from portwright.front.fortran.scope import Derived, Entity, Scope
from portwright.front.fortran.types import (
    PROCEDURE,
    convert,
    dereferenced,
    element,
    is_polymorphic,
    is_writable,
    pointee,
    pointer_itself,
    rank,
    with_rank,
)
from portwright.front.fortran.typing_rules import base_type, derived_of, implicit_type, lenient_type, record, type_of
from portwright.front.fortran.variables import variable
from portwright.ir import tree as t
from portwright.source.files import Span


def dummies_of(callee: Scope) -> list[Entity]:
    return [callee.entities[dummy.text] for dummy in callee.unit.dummies if dummy.text != "*"] if callee.unit else []


def has_prefix(callee: Scope, word: str) -> bool:
    return bool(callee.unit and callee.unit.prefix.match(f".*{word}.*"))


def key_of(entity: Entity) -> str:
    callee = scope_of_procedure(entity)
    return function_key(callee) if callee else external_key(entity.name)


def note_taken(entity: Entity | None, scope: Scope) -> None:
    """Records that the procedure, or any behind a generic, may be called where no `Call` shows it."""
    if entity and entity.is_procedure:
        scope.context.taken.add(key_of(entity))
        scope.context.taken.update(function_key(callee) for callee in _specifics(entity))


def _specifics(generic: Entity) -> list[Scope]:
    found = (next((one for one in generic.scope.find_all(name) if one.unit), None) for name in generic.specifics)
    return [callee for one in found if one and (callee := scope_of_procedure(one))]


def _interface(entity: Entity | None) -> Scope | None:
    for _ in range(10):
        if entity is None or not entity.interface:
            break
        entity = entity.scope.find(entity.interface)
    return scope_of_procedure(entity) if entity else None


def unknown_call(reason: str, result: t.Type, values: Sequence[t.Expr], span: Span) -> t.Expr:
    pointers = [value.pointer for value in values if isinstance(value, t.Deref)]
    writes = tuple(filter(is_writable, (*values, *pointers)))
    return dereferenced(t.Opaque(result, span, reason, t.Effect.UNKNOWN, tuple(values), writes))


@dataclass(frozen=True, slots=True)
class Caller:
    """Builds calls at one place; `for_value` is false in a CALL statement and a defined assignment."""

    scope: Scope
    span: Span
    for_value: bool = True

    def named(self, name: str, arguments: Sequence[Argument]) -> t.Expr:
        entity = self.scope.find(name)
        if entity and (entity.specifics or entity.derived):
            if call := self._generic(name, arguments):
                return call
            if derived := self.scope.find_type(name):
                return self._construct(derived, name, arguments)
            if not intrinsics.is_intrinsic_function(name):
                raise NotUnderstoodError(f"the generic procedure `{name}` with these arguments")
            entity = None
        if entity and entity.unknown:
            if not entity.name.startswith("ieee_is") or not intrinsics.is_intrinsic_function(entity.name):
                raise NotUnderstoodError(entity.unknown)
            name, entity = entity.name, None
        if entity and entity.attributes & {"dummy", "pointer"}:
            through = t.Ref(variable(entity).type, self.span, variable(entity))
            return self.indirect(f"a call through `{name}`", entity, [through, *(value for _, value in arguments)])
        if entity and (callee := _interface(entity)):
            return self._direct(callee, arguments, entity.name if entity.interface else "")
        if not entity or "external" not in entity.attributes:
            generic = entity.name if entity else name
            if self.for_value and intrinsics.is_intrinsic_function(generic):
                return intrinsics.call_function(generic, arguments, self.scope.context.dialect, self.span)
            if not self.for_value and (call := intrinsics.call_subroutine(generic, arguments, self.span)):
                return call
        return self._external(name, entity, arguments)

    def _external(self, name: str, entity: Entity | None, arguments: Sequence[Argument]) -> t.Expr:
        if entity is None and (module := self.scope.missing_module()):
            raise NotUnderstoodError(f"`{name}`, which may come from the module {module}, whose source was not given")
        if (entity and "intrinsic" in entity.attributes) or any(keyword for keyword, _ in arguments):
            raise NotUnderstoodError(f"the procedure `{name}`")
        result: t.Type = t.VOID
        if self.for_value:
            result = base_type(entity) if entity else implicit_type(name, self.scope)
        name = entity.name if entity else name
        return t.Call(result, self.span, external_key(name), name, tuple(value for _, value in arguments))

    def indirect(self, reason: str, entity: Entity | None, values: Sequence[t.Expr]) -> t.Expr:
        result: t.Type = t.VOID
        if self.for_value and entity:
            callee = _interface(entity)
            result = self._result(callee, values) if callee else base_type(entity)
        return unknown_call(reason, result, values, self.span)

    def _construct(self, derived: Derived, name: str, arguments: Sequence[Argument]) -> t.Expr:
        parts = [part for one in reversed(derived.lineage()) for part in one.components.values()]
        of = record(derived, f"type({name})")
        ordered = _in_order(parts, arguments)
        if ordered is None or None in ordered or any("pointer" in part.attributes for part in parts):
            values = tuple(value for _, value in arguments)
            escaping = tuple(t.AddressOf(t.Pointer(one.type), self.span, one) for one in values if is_writable(one))
            reads = values + escaping * any("pointer" in part.attributes for part in parts)
            return t.Opaque(of, self.span, "a structure constructor", t.Effect.LISTED, reads)
        pairs = zip(parts, ordered, strict=True)
        return t.Aggregate(of, self.span, tuple(convert(one, type_of(part), self.span) for part, one in pairs if one))

    def _generic(self, name: str, arguments: Sequence[Argument]) -> t.Expr | None:
        generics = list(self.scope.find_all(name))
        candidates = [callee for generic in generics for callee in _specifics(generic)]
        for elementally in (False, True):
            for callee in candidates:
                if self._accepts(callee, arguments, elementally):
                    return self._direct(callee, arguments)
        if any(generic.unknown for generic in generics) or self._may_hide_a_match(candidates, arguments):
            raise NotUnderstoodError(f"the generic `{name}` with these arguments")
        return None

    def _may_hide_a_match(self, candidates: list[Scope], arguments: Sequence[Argument]) -> bool:
        types = [lenient_type(dummy) for callee in candidates for dummy in dummies_of(callee)]
        types += [value.type for _, value in arguments] if candidates else []
        if hidden := any(isinstance(of, t.OtherType) and of != PROCEDURE for of in types):
            self.scope.context.taken.update(function_key(callee) for callee in candidates)
        return hidden

    def operator(self, name: str, operands: Sequence[t.Expr]) -> t.Expr | None:
        """A defined operation or assignment, if there is one."""
        for position, operand in enumerate(operands):
            derived = derived_of(operand.type, self.scope)
            if derived and any(name in one.generics for one in derived.lineage()):
                others = [("", other) for rank, other in enumerate(operands) if rank != position]
                if call := self.bound(operand, name, others, position):
                    return call
        return self._generic(name, [("", operand) for operand in operands])

    def bound(
        self, base: t.Expr, name: str, arguments: Sequence[Argument], position: int | None = None
    ) -> t.Expr | None:
        """A call through a binding of `base`; with `position`, only one that passes `base` there."""
        derived = derived_of(base.type, self.scope)
        lineage = derived.lineage() if derived else []
        choices = [choice for one in lineage for choice in one.generics.get(name, ())]
        for elementally, choice in itertools.product((False, True), choices or [name]):
            owner = next((one for one in lineage if choice in one.bindings), None)
            callee = owner and _interface(owner.scope.find(owner.bindings[choice].procedure))
            if not owner or not callee:
                continue
            binding, passed = owner.bindings[choice], list(arguments)
            if binding.passed is not None:
                names = [dummy.name for dummy in dummies_of(callee)]
                place = names.index(binding.passed) if binding.passed in names else 0
                if position not in (None, place):
                    continue
                passed.insert(place, (binding.passed if place > sum(not word for word, _ in passed) else "", base))
            if choices and not self._accepts(callee, passed, elementally):
                continue
            if binding.overridable and is_polymorphic(base.type):
                values = [base, *(value for _, value in arguments)]
                reason = f"a call to `{choice}`, which an extended type may override"
                return unknown_call(reason, self._result(callee, values), values, self.span)
            return self._direct(callee, passed)
        return None

    def _accepts(self, callee: Scope, arguments: Sequence[Argument], elementally: bool) -> bool:
        dummies = dummies_of(callee)
        ordered = _in_order(dummies, arguments)
        if ordered is None or (elementally and not has_prefix(callee, "elemental")):
            return False
        for dummy, value in zip(dummies, ordered, strict=True):
            if value is None:
                if "optional" not in dummy.attributes:
                    return False
                continue
            wanted = pointee(lenient_type(dummy))
            if not self._fits(element(wanted), element(value.type)):
                return False
            if not elementally and rank(wanted) != rank(value.type):
                return False
        return True

    def _fits(self, wanted: t.Type, given: t.Type) -> bool:
        if isinstance(wanted, t.Record):
            derived = derived_of(given, self.scope)
            lineage = derived.lineage() if derived else []
            return any(one.key == wanted.key for one in (lineage if is_polymorphic(wanted) else lineage[:1]))
        return wanted == given or is_polymorphic(wanted) or (isinstance(wanted, t.Text) and isinstance(given, t.Text))

    def _direct(self, callee: Scope, arguments: Sequence[Argument], external: str = "") -> t.Expr:
        """With `external`, the procedure of that name is called, and `callee` is only its interface."""
        dummies = dummies_of(callee)
        key = external_key(external) if external else function_key(callee)
        name = external or (callee.unit.name.text if callee.unit else key)
        ordered = _in_order(dummies, arguments)
        if ordered is None:
            raise NotUnderstoodError(f"a call to `{name}` whose arguments do not match it")
        values = tuple(
            _as_pointer(value) if value and "pointer" in dummy.attributes else value
            for dummy, value in zip(dummies, ordered, strict=True)
        )
        return dereferenced(t.Call(self._result(callee, [one for one in values if one]), self.span, key, name, values))

    def _result(self, callee: Scope, values: Sequence[t.Expr]) -> t.Type:
        """Bounds and lengths are left out: they are in the callee's terms."""
        if not callee.results:
            return t.VOID
        of = type_of(callee.results[0])
        if isinstance(of, t.Pointer):
            return of
        dimensions = rank(of)
        if has_prefix(callee, "elemental"):
            dimensions = max((rank(value.type) for value in values), default=0)
        return with_rank(t.Text(None) if isinstance(element(of), t.Text) else element(of), dimensions)


def _as_pointer(value: t.Expr) -> t.Expr:
    value = pointer_itself(value)
    return value if isinstance(value.type, t.Pointer) else t.AddressOf(t.Pointer(value.type), value.span, value)


def _in_order(dummies: Sequence[Entity], arguments: Sequence[Argument]) -> list[t.Expr | None] | None:
    names = [dummy.name for dummy in dummies]
    ordered: list[t.Expr | None] = [None] * len(names)
    for position, (keyword, value) in enumerate(arguments):
        place = names.index(keyword) if keyword in names else len(names) if keyword else position
        if place >= len(names) or ordered[place] is not None:
            return None
        ordered[place] = value
    return ordered
