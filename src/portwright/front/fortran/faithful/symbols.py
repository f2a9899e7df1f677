"""The variable, type or procedure that each declared entity is."""

import math
import re
from dataclasses import replace
from typing import Any

from portwright.front.fortran.clauses import GROUP, INSIDE, NAME, Clause, NotUnderstoodError
from portwright.front.fortran.declarations import c_name, result_name, scope_of_procedure
from portwright.front.fortran.faithful import expressions, storage
from portwright.front.fortran.faithful.conversions import convert
from portwright.front.fortran.faithful.table import Family, Site
from portwright.front.fortran.faithful.usage import is_called_as_function, is_procedure
from portwright.front.fortran.scope import Derived, Entity, Scope
from portwright.ir.fortran import tree as f
from portwright.ir.fortran.constants import count, evaluated, extent, fold, size_in_bytes
from portwright.ir.fortran.walk import integer, rebuilt

_KEPT = frozenset(
    ("dummy", "result", "parameter", "save", "allocatable", "pointer", "target", "optional", "value", "volatile",
     "contiguous", "threadprivate", "in", "out", "inout", "nopass")
)  # fmt: skip
_FAMILIES: dict[str, Family] = {"integer": "integer", "real": "real", "complex": "complex", "logical": "logical"}
INTRINSIC_MODULES = ("iso_fortran_env", "iso_c_binding")


def constant(site: Site, clause: Clause, what: str) -> int:
    number = fold(expressions.read(site, clause))
    if number is None:
        raise NotUnderstoodError(f"{what} that could not be worked out")
    return number


def type_from(site: Site, spec: Clause) -> f.Type:
    word, star, inside = spec.expect(rf"([a-z]+)(?:\*(\d+|{GROUP})|{INSIDE})?")
    if word.text in ("type", "class"):
        if derived := site.scope.find_type(inside.text):
            return record_type(derived, word.text == "class")
        if inside.text == "*":
            return f.Record("*", True) if word.text == "class" else f.Record("(assumed)")
        if inside.text.startswith((*_FAMILIES, "double", "character")):
            return type_from(site, inside)
        raise NotUnderstoodError(f"the type `{inside.spelled}`, whose definition is missing or has parameters")
    if word.text == "character":
        keyed = enumerate(map(Clause.keyword, inside.split()))
        given = {(name or ("len", "kind")[place > 0]): value for place, (name, value) in keyed}
        if "kind" in given and constant(site, given["kind"], "a kind") != 1:
            raise NotUnderstoodError("a string of wide characters")
        length = star or given.get("len")
        return _text(site, length) if length else f.Text(integer(1))
    if word.text.startswith("double"):
        return site.number("real" if word.text == "doubleprecision" else "complex", site.dialect.double_kind)
    if word.text == "byte":
        return f.Number("integer", 1)
    family = _FAMILIES[word.text]
    if star:
        return site.number(family, int(star.text) // (2 if family == "complex" else 1))
    return site.number(family, constant(site, inside.keyword()[1], "a kind") if inside else None)


def record_type(derived: Derived, polymorphic: bool = False) -> f.Record:
    return f.Record(derived.key.removeprefix("iso_c_binding::"), polymorphic)


def _text(site: Site, length: Clause) -> f.Text:
    return f.Text(_bound(site, (length.match(INSIDE) or [length])[0]))


def _bound(site: Site, clause: Clause) -> f.Expr | None:
    return None if clause.text in ("", "*", ":") else expressions.read(site, clause)


def implicit_type(site: Site, name: str) -> f.Type:
    for outer in site.scope.chain():
        if name[0] in outer.implicit:
            if spec := outer.implicit[name[0]]:
                return type_from(site.at(outer), spec)
            missing = site.scope.missing_module()
            raise NotUnderstoodError(
                f"`{name}`, which is not declared" + f" (module {missing} is missing)" * bool(missing)
            )
        if outer.kind == "interface":
            break
    return site.number("integer" if "i" <= name[0] <= "n" else "real")


def base_type(site: Site, entity: Entity) -> f.Type:
    """Of one element, or of a function's result."""
    site = site.at(entity.scope)
    if "enumerator" in entity.attributes:
        return f.INTEGER
    of = type_from(site, entity.type_spec) if entity.type_spec else implicit_type(site, entity.name)
    return _text(site, entity.length) if entity.length and isinstance(of, f.Text) else of


def variable(site: Site, entity: Entity) -> f.Variable:
    table = site.table
    if entity not in table.variables:
        place = storage.place_of(site.at(entity.scope), entity)
        made = unplaced(site, entity)
        table.variables.setdefault(entity, replace(made, place=place) if place else made)
    return table.variables[entity]


def unplaced(site: Site, entity: Entity) -> f.Variable:
    if entity.unknown:
        raise NotUnderstoodError(entity.unknown)
    if entity in site.table.resolving:  # as in `real(8), parameter :: x = huge(x)`
        return f.Variable(entity.name, base_type(site, entity), "", entity.clause.statement.span)
    site.table.resolving.add(entity)
    try:
        return _made(site.at(entity.scope), entity)
    finally:
        site.table.resolving.discard(entity)


def is_saved(entity: Entity) -> bool:
    scope = entity.scope
    if entity.attributes & {"dummy", "result", "parameter", "automatic"}:
        return False
    everything = scope.saves_all or scope.kind in ("module", "submodule") or scope.context.dialect.saves_locals
    return bool(everything or entity.value or entity.attributes & {"save", "static"})


def _is_preset_once(entity: Entity, of: f.Type, dims: tuple[f.Dim, ...]) -> bool:
    """The -finit flags set an array that is too large for gfortran's stack only when the program starts."""
    scope, dialect = entity.scope, entity.scope.context.dialect
    if not (dialect.presets and scope.kind in ("subroutine", "function") and scope.unit):
        return False
    if "recursive" in scope.unit.prefix.text or entity.attributes & {"dummy", "result", "parameter", "automatic"}:
        return False
    return bool(dims) and (size_in_bytes(of) or 0) * math.prod(extent(dim) or 0 for dim in dims) > dialect.stack_bytes


def _made(site: Site, entity: Entity) -> f.Variable:
    scope = entity.scope
    attributes = entity.attributes & _KEPT
    is_component = scope.entities.get(entity.name) is not entity
    of = _routine(site, entity) if is_procedure(entity) else base_type(site, entity)
    dims, shape = _dims(site, entity)
    owner, value = scope.procedure.key, None
    sizes = [size for dim in dims for size in (dim.lower, dim.upper)] + [of.length if isinstance(of, f.Text) else None]
    is_automatic = any(size and fold(size) is None for size in sizes)
    if is_component:
        owner = next(key for key, one in scope.context.derived.items() if one.components.get(entity.name) is entity)
        passed = re.search(rf",pass\(({NAME})\)", entity.clause.statement.text)
        attributes |= {f"pass:{passed[1]}"} if passed else set()
        dims, of = without_local_constants(site, dims), _fixed_length(of)
    elif not is_automatic and (is_saved(entity) or _is_preset_once(entity, of, dims)):
        attributes.add("save")
    if not is_component and scope.kind == "module" and not scope.is_public(entity.name):
        attributes.add("private")
    if any(entity in scope.commons.get(block, ()) for block in scope.thread_blocks):
        attributes.add("threadprivate")
    if "parameter" in attributes:
        value = _constant_value(site, entity, of)
        if isinstance(of, f.Text) and of.length is None:
            of = f.Text(_length_of(value))
        if shape == "assumed-size":
            last = (fold(dims[0].lower) or 0) + (count(value) or 0) - 1
            dims, shape = (f.Dim(dims[0].lower, integer(last)),), "explicit"
    entry = site.table.entries.get(scope)
    if entry is not None and "save" in attributes and not is_component and not storage.place_of(site, entity):
        owner = saved_module(scope)
        dims, of = without_local_constants(site, dims), _fixed_length(of)
    elif entry is not None and attributes & {"dummy", "result"} and entity.name not in entry:
        # Another entry's dummy, which this entry's code may name but never reaches.
        attributes = {"pointer"} if dims or isinstance(of, f.Routine) else set()
        dims, shape = tuple(f.Dim(None, None) for _ in dims), "deferred" if dims else "scalar"
        of = f.Text(integer(1)) if isinstance(of, f.Text) and fold(of.length) is None else of
    name = entity.clause.spelled
    return f.Variable(name, of, owner, entity.clause.statement.span, dims, shape, frozenset(attributes), value)


def saved_module(scope: Scope) -> str:
    return f"{scope.key}#saved"


def _fixed_length(of: f.Type) -> f.Type:
    length = fold(of.length) if isinstance(of, f.Text) else None
    return of if length is None else f.Text(integer(length))


def without_local_constants(site: Site, nodes: Any) -> Any:
    """For what is written outside its procedure: the procedure's named constants give way to their values."""

    def inlined(node: Any) -> Any:
        if isinstance(node, f.Var) and node.variable.value and not node.rank and node.variable.owner in local:
            value = rebuilt(node.variable.value, inlined)
            return value if isinstance(value, f.Constant) else f.Unary(node.type, 0, "()", value)
        return node

    local = {scope.procedure.key for scope in site.scope.chain() if scope.kind not in ("module", "submodule")}
    return rebuilt(nodes, inlined) if local else nodes


def _length_of(value: f.Expr) -> f.Expr:
    text = evaluated(value)
    text = text[0] if isinstance(text, list) and text else text
    if isinstance(text, str):
        return integer(len(text))
    if isinstance(value.type, f.Text) and value.type.length:
        return value.type.length
    raise NotUnderstoodError("a string constant whose length could not be worked out")


def _constant_value(site: Site, entity: Entity, of: f.Type) -> f.Expr:
    if entity.value:
        return convert(expressions.read(site, entity.value, typeless=True), of)
    previous = entity.previous_enumerator
    return integer((fold(variable(site, previous).value) or 0) + 1 if previous else 0)


def _dims(site: Site, entity: Entity) -> tuple[tuple[f.Dim, ...], Any]:
    written = entity.dims
    if not written:
        return (), "scalar"
    if written.text == "..":
        raise NotUnderstoodError(f"the assumed-rank array `{entity.name}`")
    if entity.attributes & {"allocatable", "pointer"}:
        return tuple(f.Dim(None, None) for _ in written.split()), "deferred"
    dims = []
    for dim in written.split():
        *lower, upper = dim.split(":")
        dims.append(f.Dim((_bound(site, lower[0]) if lower else None) or integer(1), _bound(site, upper)))
    shape = "assumed-shape" if written.text.endswith(":") else "assumed-size" if dims[-1].upper is None else "explicit"
    return tuple(dims), shape


def _routine(site: Site, entity: Entity) -> f.Routine:
    described = entity if entity.unit else entity.scope.find(entity.interface) if entity.interface else None
    while described and not described.unit and described.interface:
        described = described.scope.find(described.interface)
    if described and described.unit:
        return routine_of(heading(site, described))
    is_function = entity.type_spec or is_called_as_function(entity)
    return f.Routine("", base_type(site, entity) if is_function else None)


def routine_of(procedure: f.Procedure) -> f.Routine:
    return f.Routine(procedure.key, procedure.result.type if procedure.result else None)


def heading(site: Site, entity: Entity) -> f.Procedure:
    """The dummies and result of a procedure whose source or interface is in sight."""
    scope = scope_of_procedure(entity)
    assert scope
    made = heading_of(site.at(scope))
    if "interface" in entity.attributes:
        made = replace(made, key=f"{entity.scope.key}::{entity.name}#interface", kind="interface")
        return site.table.procedures.setdefault(made.key, made)
    return made


def named(site: Site, entity: Entity) -> f.Named:
    """A procedure that is not a dummy or a pointer."""
    if entity.unit is None:
        return f.Named(_routine(site, entity), 0, entity.name)
    scope, known = scope_of_procedure(entity), heading(site, entity)
    assert scope
    if known.kind == "interface":
        site.table.described.setdefault(scope.key, replace(known, key=scope.key))
    return f.Named(routine_of(known), 0, scope.key)


def heading_of(site: Site) -> f.Procedure:
    scope, unit = site.scope, site.scope.unit
    assert unit
    if scope not in site.table.headings:
        site.table.headings[scope] = entry_heading(site, scope.key, unit.name, unit.dummies, unit.suffix)
    return site.table.headings[scope]


def entry_heading(site: Site, key: str, name: Clause, dummies: list[Clause], suffix: Clause) -> f.Procedure:
    scope, unit = site.scope, site.scope.unit
    assert unit
    attributes = set(re.findall("impure|pure|elemental|recursive", re.sub(r"\(.*\)", "", unit.prefix.text)))
    attributes |= {"alternate"} if any(dummy.text == "*" for dummy in dummies) else set()
    host = scope.parent
    if scope.kind == "interface" and "module" not in unit.prefix.text:
        host = None
    if host and host.kind == "module" and not host.is_public(name.text):
        attributes.add("private")
    result = None
    if unit.kind == "function":
        result = variable(site, scope.entities[result_name(name, suffix).text])
    kinds: dict[str, Any] = {"blockdata": "data", "procedure": "subroutine"}
    return f.Procedure(
        key,
        name.spelled,
        kinds.get(unit.kind, unit.kind),
        host.key if host else "",
        name.statement.span,
        tuple(variable(site, scope.entities[dummy.text]) for dummy in dummies if dummy.text != "*"),
        result,
        attributes=frozenset(attributes),
        c_name=c_name(name, suffix),
    )
