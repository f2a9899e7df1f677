"""Values of derived types: components, constructors, assignment and calls of bound procedures."""

from __future__ import annotations

from dataclasses import replace

from portwright.emit.cpp import (
    allocations,
    assignments,
    associations,
    calls,
    constructors,
    holders,
    objects,
    subscripts,
    views,
)
from portwright.emit.cpp.context import ATOM, PREFIX, Code, Context, UncoveredError
from portwright.emit.cpp.names import identifier
from portwright.emit.cpp.overlap import may_overlap
from portwright.emit.cpp.survey import (
    components,
    is_dynamic,
    is_finalizable,
    is_polymorphic,
    lineage,
    owns_memory,
    parts,
)
from portwright.ir.fortran import tree as f
from portwright.ir.fortran.walk import declared, root


def expression(cx: Context, value: f.Expr) -> Code:
    if isinstance(value, f.RecordOf):
        return Code(_constructed(cx, value))
    assert isinstance(value, f.Component)
    text = member(cx, value)
    return Code(text) if isinstance(value.type, f.Routine) else objects.reference(cx, value.field, text)


def is_parent(value: f.Expr) -> bool:
    return isinstance(value, f.Component) and not value.field.owner and isinstance(value.type, f.Record)


def is_narrowed(cx: Context, value: f.Expr, to: f.Type) -> bool:
    """Whether the elements of an array that is seen as type `to` may be parts of larger objects."""
    return not is_polymorphic(cx.program, to) and (is_parent(value) or is_polymorphic(cx.program, value.type))


def member(cx: Context, value: f.Component) -> str:
    if is_parent(value):
        return f"pw::parent<{holders.element(cx, value.type)}>({cx.expr(value.base)})"
    return _owner(cx, value.base) + identifier(value.field.name)


def _owner(cx: Context, base: f.Expr) -> str:
    """An object and the operator that selects its member."""
    code = cx.code(base)
    return f"{code.text[1:]}->" if code.binding == PREFIX and code.text[0] == "*" else f"{code.at_least(ATOM)}."


def of_own_type(cx: Context, value: f.Expr) -> str:
    """For a polymorphic receiver. C++ sees the whole object behind a parent component, where Fortran does not."""
    text = cx.expr(value)
    if isinstance(value.type, f.Number) and not root(value):
        return f"{holders.element(cx, value.type)}({text})"
    whole = declared(value)
    is_part = is_parent(value) or (isinstance(value, f.Var) and whole and whole.has("dummy", "associate", "pointer"))
    if is_part and is_dynamic(cx.program, value.type) and not is_polymorphic(cx.program, value.type):
        return f"*pw::Sliced({text})"
    return text


def _constructed(cx: Context, value: f.RecordOf) -> str:
    given, fields = dict(value.values), components(cx.program, value.type)
    if given and not is_dynamic(cx.program, value.type):
        while fields[-1].variable not in given:
            fields.pop()
    texts = [_field_value(cx, one.variable, given.get(one.variable) or one.value) for one in fields if given]
    return f"{holders.element(cx, value.type)}{{{', '.join(texts)}}}"


def _field_value(cx: Context, field: f.Variable, value: f.Expr | None) -> str:
    if value is None or (isinstance(value, f.Intrinsic) and value.name == "null"):
        return "{}"
    if field.has("pointer"):
        return associations.target_text(cx, field, value)
    if not field.has("allocatable"):
        return constructors.fixed_value(cx, field, value) if field.rank else cx.expr(value)
    whole = declared(value)
    if whole and whole.has("allocatable") and holders.type_of(cx, whole) == holders.type_of(cx, field):
        return holders.held(cx, value)
    if field.rank:
        return views.view(cx, value) if holders.is_text_array(field) else assignments.keeping_bounds(cx, value)
    return f"{holders.type_of(cx, field)}({of_own_type(cx, value)})"


def _assigner(cx: Context, of: f.Type) -> str:
    """The key of the bound procedure that assigns one value of the type to another."""
    keys = {one.key for one in lineage(cx.program, of)}
    for key in (key for one in lineage(cx.program, of) for key in one.assigns):
        dummies = cx.program.procedures[key].dummies
        if all(not one.rank and isinstance(one.type, f.Record) and one.type.key in keys for one in dummies):
            return key
    return ""


def _has_assigned_parts(cx: Context, of: f.Type) -> bool:
    return any(_assigner(cx, one.variable.type) for one in parts(cx.program, of) if not one.variable.has("pointer"))


def refuse_defined_assignment(cx: Context, of: f.Type) -> None:
    if _has_assigned_parts(cx, of):
        raise UncoveredError("an assignment that allocates a value whose parts have a defined assignment")


def refuse_hidden_finalizer(cx: Context, holder: f.Type, value: f.Type) -> None:
    if holders.is_unlimited(holder) and is_finalizable(cx.program, value):
        raise UncoveredError("a CLASS(*) variable that holds a value with a FINAL procedure")


def assign(cx: Context, stmt: f.Assign) -> None:
    target, value = stmt.target, stmt.value
    if _has_assigned_parts(cx, target.type):
        _assign_parts(cx, stmt)
        return
    text = cx.expr(value)
    if owns_memory(cx.program, target.type) and may_overlap(cx.program, target, value):
        text = f"{holders.element(cx, target.type)}({text})"  # the value may be a part of what it replaces
    cx.line(f"{cx.expr(target)} = {text};")


def _assign_parts(cx: Context, stmt: f.Assign) -> None:
    value = subscripts.held(cx, stmt.value)
    if not root(value) or may_overlap(cx.program, stmt.target, value):
        name = cx.fresh("value")
        cx.declare(f"const auto {name} = {cx.expr(value)};")
        value = f.Verbatim(value.type, 0, name)
    for field in (one.variable for one in components(cx.program, stmt.target.type)):
        to, of = (f.Component(field.type, field.rank, base, field) for base in (stmt.target, value))
        key = _assigner(cx, field.type)
        if field.has("pointer") or not (key or _has_assigned_parts(cx, field.type)):
            cx.line(f"{member(cx, to)} = {member(cx, of)};")
        elif field.has("allocatable") or (
            field.rank and key and "elemental" not in cx.program.procedures[key].attributes
        ):
            raise UncoveredError("an assignment whose allocatable or array part has a defined assignment")
        elif key:
            call = f.Call(f.VOID, field.rank, f.Named(f.Routine(key), 0, key), (to, of))
            cx.statements((f.Invoke(stmt.span, call),))
        else:
            cx.statements((f.Assign(stmt.span, to, of),))


def binding_of(cx: Context, of: f.Type, name: str) -> f.Binding:
    return next(binding for one in lineage(cx.program, of) for binding in one.bindings if binding.name == name)


def bound_call(cx: Context, call: f.Call) -> Code:
    callee = call.callee
    assert isinstance(callee, f.Bound)
    base, binding = callee.base, binding_of(cx, callee.base.type, callee.name)
    if base.rank or (is_dynamic(cx.program, base.type) and not is_polymorphic(cx.program, base.type)):
        if is_polymorphic(cx.program, base.type):
            raise UncoveredError("a bound procedure called on a whole polymorphic array")
        return calls.call(cx, replace(call, callee=f.Named(callee.type, 0, callee.key)))
    if binding.passed is None:
        return Code(f"{_owner(cx, base)}{identifier(callee.name)}({', '.join(calls.arguments(cx, call))})")
    texts = calls.arguments(cx, call, binding.passed)
    is_changed = cx.is_written(cx.program.procedures[callee.key].dummies[binding.passed])
    owner = _owner(cx, base) if not is_changed or calls.is_writable(cx, base) else f"pw::lasting({cx.expr(base)})."
    return Code(f"{owner}{identifier(callee.name)}({', '.join(texts)})")


def statement(cx: Context, stmt: f.Stmt) -> None:
    match stmt:
        case f.Point():
            associations.point(cx, stmt)
        case f.Allocate():
            allocations.allocate(cx, stmt)
        case f.Deallocate():
            allocations.deallocate(cx, stmt)
        case f.Associate():
            associations.associate(cx, stmt)
        case f.SelectType():
            associations.select_type(cx, stmt)
        case _:
            raise UncoveredError(f"a {type(stmt).__name__} statement in this place")
