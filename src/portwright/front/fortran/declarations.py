"""Enters a specification part into its scope."""

import re
import string
from collections.abc import Callable
from dataclasses import replace

from portwright.front.fortran.clauses import GROUP, INSIDE, NAME, Clause, NotUnderstoodError
from portwright.front.fortran.scope import Binding, Context, Derived, Entity, Scope, Use
from portwright.front.fortran.structure import ATTRIBUTES, TYPE, Node, Unit, data_statements, descend
from portwright.front.fortran.syntax import normal_operator
from portwright.ir import tree as t

_ENTITY = rf"({NAME})(?:{INSIDE})?(\[~*\])?(?:\*(\d+|{GROUP}))?(?:=>?(.+)|(/.*/))?"
ENTRY = rf"({NAME})(?:{INSIDE}(.*))?"


def scope_of(unit: Unit, context: Context, host: Scope | None, in_interface: bool = False) -> Scope:
    if unit in context.scopes:
        return context.scopes[unit]
    kind = "interface" if in_interface else unit.kind
    if unit.kind == "submodule":
        host = context.module(unit.prefix.text)
    scope = context.scopes[unit] = Scope(context, _key(unit, host, in_interface), kind, host, unit)
    if unit.kind == "submodule" and host is None:
        scope.doubt = f"a submodule of {unit.prefix.text}, whose source was not given"
    header = unit
    if unit.kind == "procedure":  # its dummies are declared in the interface
        declared = next((e for e in scope.find_all(unit.name.text) if "interface" in e.attributes), None)
        if declared and declared.unit:
            header = scope.unit = declared.unit
            declare_all(scope, header.body)
        else:
            scope.doubt = "a module procedure whose interface was not given"
    _header(scope, header.kind, header.name, header.dummies, header.suffix)
    if header.kind == "function" and (typed := header.prefix.match(rf"(?:[a-z_]*?)({TYPE})[a-z_]*")):
        scope.results[0].type_spec = typed[0]
    if host is None and unit.kind in ("subroutine", "function") and unit.name.text not in scope.entities:
        scope.declare(unit.name).unit = unit
    for inner in unit.contained:
        if inner.kind != "procedure":
            scope.declare(inner.name).unit = inner
        for node in inner.body:
            if node.kind == "entry" and (groups := node.rest.match(ENTRY)):
                scope.declare(groups[0]).unknown = "an ENTRY of a module procedure"
    scope.code = declare_all(scope, unit.body)
    for statement in unit.statements:
        for mark in statement.marks:
            if found := re.match(r"(?:!\$ )?threadprivate\s*\((.*)\)", mark.text):
                _threadprivate(scope, found[1].replace(" ", "").split(","))
    return scope


def scope_of_procedure(entity: Entity) -> Scope | None:
    if entity.unit is None:
        return None
    return scope_of(entity.unit, entity.scope.context, entity.scope, "interface" in entity.attributes)


def external_key(name: str) -> str:
    """The linker's name, which keeps a procedure apart from C's of the same name. OpenMP's routines are one in both."""
    return name if name.startswith("omp_") else f"{name}_"


def function_key(procedure: Scope) -> str:
    """The key of its `Function`, and of calls to it."""
    unit = procedure.unit
    is_external = unit is not None and procedure.key == unit.name.text and not c_name(unit.name, unit.suffix)
    return external_key(procedure.key) if is_external else procedure.key


def _key(unit: Unit, host: Scope | None, in_interface: bool) -> str:
    if unit.kind in ("program", "blockdata"):
        return f"{unit.first.span.file}:{unit.name.text or unit.kind}"
    if unit.kind == "submodule":
        return unit.prefix.text.split(":")[0]
    if (name := c_name(unit.name, unit.suffix)) and (not host or in_interface or not host.parent):
        return name
    if host is None or (in_interface and not unit.prefix.match(".*module.*")):
        return unit.name.text
    return f"{host.key}::{unit.name.text}"


def _header(scope: Scope, kind: str, name: Clause, dummies: list[Clause], suffix: Clause) -> None:
    for dummy in dummies:
        if dummy.text != "*":
            scope.declare(dummy).attributes.add("dummy")
    if kind == "function":
        result = scope.declare(result_name(name, suffix))
        result.attributes.add("result")
        scope.results.append(result)


def result_name(name: Clause, suffix: Clause) -> Clause:
    return (suffix.match(rf".*result{INSIDE}.*") or [name])[0]


def c_name(name: Clause, suffix: Clause) -> str:
    """The name that BIND(C) gives a procedure; empty if it has none."""
    bound = suffix.match(rf".*bind{INSIDE}.*")
    return bound[0].statement.strings.get(bound[0].start + len(bound[0].text) - 1, name.text).strip() if bound else ""


def _threadprivate(scope: Scope, names: list[str]) -> None:
    for name in names:
        if name.startswith("/"):
            scope.thread_blocks.add(name.strip("/"))
        elif name in scope.entities:
            scope.entities[name].attributes.add("threadprivate")


def declare_all(scope: Scope, nodes: list[Node]) -> list[Node]:
    """Returns the nodes that are left: executable statements and ENTRY."""
    code: list[Node] = []
    executing = False
    for node in nodes:
        try:
            if node.kind in _DECLARERS:
                _DECLARERS[node.kind](scope, node)
            elif executing or not _statement_function(scope, node):
                code.append(node)
                if node.kind == "odd" and not executing:
                    raise NotUnderstoodError
                executing |= node.kind != "entry"
        except NotUnderstoodError:
            scope.context.unreadable.append(node.statement)
            where = node.statement.span
            scope.doubt = f"the declaration at line {where.line} of {where.file.rpartition('/')[2]}"
    for node in data_statements(code):
        _data(scope, node)
    for node in descend(code):
        _note_from_code(scope, node)
    return code


def _note_from_code(scope: Scope, node: Node) -> None:
    if node.kind == "entry" and scope.unit and (groups := node.rest.match(ENTRY)):
        _header(scope, scope.unit.kind, groups[0], groups[1].split(), groups[2])
    elif node.kind in ("associate", "select type"):  # the associate name would still mean the shared variable
        scope.procedure.pinned.update(re.findall(rf"(?:^\(|=>)({NAME})", node.rest.text))
    if "loc(" in node.rest.text:
        for name in re.findall(rf"(?<![\w$])loc\(({NAME})", node.rest.text):
            if name in scope.entities:
                scope.entities[name].attributes.add("target")


def _statement_function(scope: Scope, node: Node) -> bool:
    groups = node.rest.match(rf"({NAME}){INSIDE}=(.*)") if node.kind == "assignment" else None
    if not groups or scope.kind == "construct" or not all(dummy.match(NAME) for dummy in groups[1].split()):
        return False
    name, dummies, value = groups
    known = scope.find(name.text)
    if known.dims is not None or known.unknown or known.unit if known else scope.missing_module():
        return False
    entity = scope.declare(name)
    entity.attributes.add("statement function")
    entity.members, entity.value = dummies.split(), value
    scope.pinned.update({used.text for used in value.names()} - {dummy.text for dummy in entity.members})
    return True


def _attributes(scope: Scope, entity: Entity, attributes: list[Clause]) -> None:
    for attribute in attributes:
        word, inside, _ = attribute.expect(rf"({NAME})(?:{INSIDE}|(\[~*\]))?")
        if word.text == "dimension":
            entity.dims = entity.dims or inside
        elif word.text == "intent":
            entity.attributes.add(inside.text)
        elif word.text in ("public", "private"):
            scope.access[entity.name] = word.text
        elif word.text == "codimension":
            entity.unknown = f"the coarray `{entity.name}`"
        else:
            entity.attributes.add(word.text)


def _entities(scope: Scope, into: dict[str, Entity], attributes: list[Clause], names: Clause) -> list[Entity]:
    entities = []
    for item in _split_around_slashes(names):
        name, dims, codims, length, value, old_value = item.expect(_ENTITY)
        entity = into.setdefault(name.text, Entity(name.text, scope, name))
        entity.dims, entity.length, entity.value = dims or entity.dims, length or entity.length, value or entity.value
        if old_value:
            entity.old_value = old_value
            entity.attributes.add("save")
        if codims:
            entity.unknown = f"the coarray `{entity.name}`"
        _attributes(scope if into is scope.entities else scope.nested(), entity, attributes)
        entities.append(entity)
    return entities


def _split_around_slashes(names: Clause) -> list[Clause]:
    """Keeps the old initialiser of `a(2)/1,2/` in one piece."""
    items: list[Clause] = []
    for item in names.split():
        if items and items[-1].match(r"[^=/]*/[^/]*"):
            item = names.cut(items.pop().start - names.start, item.start - names.start + len(item.text))
        items.append(item)
    return items


def _typed(scope: Scope, node: Node, into: dict[str, Entity] | None = None) -> None:
    spec, attributes, names = node.rest.match(rf"({TYPE}),?(.*?)::(.*)") or node.rest.expect(rf"({TYPE}),?()(.*)")
    for entity in _entities(scope, scope.entities if into is None else into, attributes.split(), names):
        entity.type_spec = spec


def _procedure(scope: Scope, node: Node, into: dict[str, Entity] | None = None) -> None:
    interface, attributes, names = node.rest.expect(rf"{INSIDE}(?:,?(.*)::)?(.*)")
    for entity in _entities(scope, scope.entities if into is None else into, attributes.split(), names):
        entity.attributes.add("external")
        if interface.match(TYPE):
            entity.type_spec = interface
        else:
            entity.interface = interface.text


def _attribute(scope: Scope, node: Node) -> None:
    if node.rest.text.startswith("pointer("):
        for pair in node.rest.cut(len("pointer")).split():
            address, pointee = pair.expect(INSIDE)[0].expect(rf"({NAME}),(.*)")
            scope.declare(address).type = scope.declare(address).type or t.LONG
            _entities(scope, scope.entities, [], pointee)[0].unknown = "memory behind a Cray pointer"
        return
    attribute, names = node.rest.expect(rf"((?:intent|bind){GROUP}|{ATTRIBUTES})(?:::)?(.*)")
    scope.saves_all |= node.rest.text == "save"
    for item in names.split():
        if item.text.startswith("/"):  # a COMMON block, which is always saved
            continue
        name = item.names()[0] if item.names() else item
        if attribute.text in ("volatile", "asynchronous") and (outer := scope.find(name.text)):
            outer.attributes.add("volatile")
            outer.var = outer.var and replace(outer.var, volatile=True)
            continue
        _entities(scope, scope.entities, [] if attribute.text == "dimension" else [attribute], item)


def _generic_name(clause: Clause) -> str:
    groups = clause.match(rf"operator{INSIDE}")
    return f"operator({normal_operator(groups[0].text)})" if groups else clause.text


def _access(scope: Scope, node: Node) -> None:
    word, names = node.rest.expect(r"(public|private)(?:::)?(.*)")
    for name in names.split() or [names]:
        scope.access[_generic_name(name)] = word.text


def _use(scope: Scope, node: Node) -> None:
    module, only, items = node.rest.expect(rf"(?:(?:,{NAME})?::)?({NAME})(,only:)?,?(.*)")
    pairs = [item.split("=>") for item in items.split() if item]
    renames = {_generic_name(pair[0]): _generic_name(pair[-1]) for pair in pairs}
    scope.uses.append(Use(module.text, bool(only), renames, module))


def _implicit(scope: Scope, node: Node) -> None:
    if node.rest.text.startswith("none"):
        if node.rest.text != "none(external)":
            scope.implicit = dict.fromkeys(string.ascii_lowercase)
        return
    for item in node.rest.split():
        spec, letters = item.expect(rf"({TYPE}){INSIDE}")
        for span in letters.split():
            for code in range(ord(span.text[0]), ord(span.text[-1]) + 1):
                scope.implicit[chr(code)] = spec


def _parameter(scope: Scope, node: Node) -> None:
    for entity in _entities(scope, scope.entities, [], (node.rest.match(INSIDE) or [node.rest])[0]):
        entity.attributes.add("parameter")


def _groups(rest: Clause) -> list[tuple[Clause, list[Clause]]]:
    """The names between slashes, each with the items that follow it."""
    pieces = [rest.cut(0, 0), *rest.split("/")]
    pairs = zip(pieces[::2], pieces[1::2], strict=False)
    return [(name, [item for item in items.split() if item]) for name, items in pairs if items]


def _common(scope: Scope, node: Node) -> None:
    for block, items in _groups(node.rest):
        for item in items:
            scope.commons.setdefault(block.text, []).extend(_entities(scope, scope.entities, [], item))


def _namelist(scope: Scope, node: Node) -> None:
    for name, items in _groups(node.rest):
        scope.declare(name).attributes.add("namelist")
        scope.declare(name).members += items
        scope.pinned.update(item.text for item in items)


def _equivalence(scope: Scope, node: Node) -> None:
    for group in node.rest.split():
        items = group.expect(INSIDE)[0].split()
        scope.equivalences.append(items)
        scope.pinned.update(scope.declare(item.expect(rf"({NAME}).*")[0]).name for item in items)


def _data(scope: Scope, node: Node) -> None:
    waiting = [item for objects in node.rest.split("/")[::2] for item in objects.split()]
    while waiting:
        item = waiting.pop()
        if implied := item.match(INSIDE):
            parts = implied[0].split()
            waiting += parts[: next((rank for rank, part in enumerate(parts) if part.keyword()[0]), len(parts))]
        elif named := item.match(rf"({NAME}).*"):
            scope.declare(named[0]).attributes.add("save")


def _interface(scope: Scope, node: Node) -> None:
    for unit in node.units:
        entity = scope.declare(unit.name)
        entity.unit = unit
        entity.attributes.add("interface")
    if node.rest:
        name = _generic_name(node.rest)
        generic = scope.entities.setdefault(name, Entity(name, scope, node.rest))
        generic.specifics += [unit.name.text for unit in node.units]
        generic.specifics += [specific.text for inner in node.body for specific in inner.rest.split()]


def _enum(scope: Scope, node: Node) -> None:
    previous = None
    for inner in node.body:
        for entity in _entities(scope, scope.entities, [], inner.rest):
            entity.attributes |= {"parameter", "enumerator"}
            entity.type, entity.previous_enumerator, previous = t.INT, previous, entity


def _type(scope: Scope, node: Node) -> None:
    attributes, name, parameters = node.rest.expect(rf"(?:,?(.*)::)?({NAME})({GROUP})?")
    entity = scope.declare(name)
    if parameters:
        entity.unknown = "a parameterised derived type"
        return
    derived = entity.derived = Derived(f"{scope.key}::{name.text}", scope)
    scope.context.derived[derived.key] = derived
    for attribute in attributes.split():
        if parent := attribute.match(rf"extends{INSIDE}"):
            derived.parent = parent[0].text
        elif attribute.text in ("public", "private"):
            scope.access[name.text] = attribute.text
    for inner in node.body:
        if inner.kind in ("declaration", "procedure"):
            (_typed if inner.kind == "declaration" else _procedure)(scope, inner, derived.components)
        elif inner.statement.text not in ("sequence", "private"):
            raise NotUnderstoodError
    for inner in (inner for arm in node.arms for inner in arm.body):
        _binding(derived, inner)


def _binding(derived: Derived, node: Node) -> None:
    if node.kind == "procedure":
        interface, attributes, items = node.rest.expect(rf"(?:{INSIDE})?(?:,?(.*)::)?(.*)")
        named = attributes.match(rf".*pass{INSIDE}.*")
        passed = None if "nopass" in attributes.text else named[0].text if named else ""
        for item in items.split():
            name, *target = item.split("=>")
            procedure = (interface or (target[0] if target else name)).text
            overridable = "non_overridable" not in attributes.text
            derived.bindings[name.text] = Binding(procedure, passed, overridable, bool(interface))
    elif groups := node.rest.match(r"generic.*?::(.*)=>(.*)"):
        derived.generics.setdefault(_generic_name(groups[0]), []).extend(item.text for item in groups[1].split())
    elif groups := node.rest.match(r"final(?:::)?(.*)"):
        derived.finalizers += [item.text for item in groups[0].split()]


_DECLARERS: dict[str, Callable[[Scope, Node], None]] = {
    "declaration": _typed,
    "procedure": _procedure,
    "attribute": _attribute,
    "access": _access,
    "use": _use,
    "implicit": _implicit,
    "parameter": _parameter,
    "common": _common,
    "namelist": _namelist,
    "equivalence": _equivalence,
    "data": _data,
    "interface": _interface,
    "enum": _enum,
    "type": _type,
    "import": lambda scope, node: None,
    "format": lambda scope, node: None,
}
