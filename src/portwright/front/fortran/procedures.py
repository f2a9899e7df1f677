"""The program units of one file to functions, static variables and records."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

from portwright.front.fortran.calls import has_prefix, note_taken
from portwright.front.fortran.clauses import Clause
from portwright.front.fortran.declarations import ENTRY, external_key, function_key, result_name, scope_of
from portwright.front.fortran.entry_code import entry_code
from portwright.front.fortran.flow import Flow, survey
from portwright.front.fortran.marks import marks_of
from portwright.front.fortran.scope import Context, Derived, Scope
from portwright.front.fortran.statements import Lowering
from portwright.front.fortran.structure import Node, Unit, descend
from portwright.front.fortran.typing_rules import lenient_type
from portwright.front.fortran.variables import initial_value, variable
from portwright.ir import tree as t
from portwright.ir.spans import inexact, spanning
from portwright.source.files import Language

_HOLDERS = ("module", "submodule", "blockdata")


@dataclass(slots=True)
class Definitions:
    """What one file defines. `name_of` gives a file's name as loop ids spell it."""

    context: Context
    name_of: Callable[[str], str]
    functions: list[t.Function] = field(default_factory=list)
    statics: list[t.Declare] = field(default_factory=list)
    records: dict[str, tuple[tuple[str, t.Type], ...]] = field(default_factory=dict)

    def add(self, unit: Unit, host: Scope | None = None) -> None:
        scope = scope_of(unit, self.context, host)
        if unit.kind not in _HOLDERS:
            self._procedure(unit, scope)
        self._data(scope)
        if binding := scope.modules_in_sight().get("iso_c_binding"):  # no file of the program defines its types
            for derived in filter(None, (entity.derived for entity in binding.entities.values())):
                self._record(derived)
        for inner in unit.contained:
            self.add(inner, scope)

    def _data(self, scope: Scope) -> None:
        for entity in list(scope.entities.values()):
            if entity.derived:
                self._record(entity.derived)
            elif entity.is_variable and (entity.value or scope.kind in _HOLDERS):
                var = variable(entity)
                self.statics.append(t.Declare(inexact(var.span), var, initial_value(entity)))

    def _record(self, derived: Derived) -> None:
        parts = [part for one in reversed(derived.lineage()) for part in one.components.values()]
        self.records[derived.key] = tuple((part.name, lenient_type(part)) for part in parts)
        named = [part.value.text for part in parts if part.value]
        for name in (*named, *derived.finalizers, *(binding.procedure for binding in derived.bindings.values())):
            note_taken(derived.scope.find(name), derived.scope)

    def _procedure(self, unit: Unit, scope: Scope) -> None:
        header = scope.unit or unit
        name = unit.name.text or "main"
        span = spanning(unit.first.span, unit.end.span)
        flow = survey(scope.code, self.name_of(span.file), name)
        host = scope.parent if scope.parent and scope.parent.kind not in _HOLDERS else None
        holder = next((outer for outer in scope.chain() if outer.kind in _HOLDERS), None)
        elemental = has_prefix(scope, "elemental")
        use_name = _use_name(name, scope) if holder and not host else ""
        result = variable(scope.results[0]) if scope.results else None
        function = t.Function(
            key=function_key(scope),
            name=name,
            language=Language.FORTRAN,
            span=span,
            parameters=_parameters(scope, header.dummies),
            result=result.type if result else t.VOID,
            body=self._body(unit, scope, flow, scope.code),
            marks=marks_of(unit, scope.code, span),
            result_var=result,
            is_main=unit.kind == "program",
            exported=host is None and unit.kind != "program" and not (holder and _is_hidden(name, holder)),
            address_taken="bind" in header.suffix.text,
            pure=(elemental or has_prefix(scope, "pure")) and not has_prefix(scope, "impure"),
            elemental=elemental,
            module=holder.key if holder else "",
            host=function_key(host) if host else "",
            use_name=use_name,
        )
        self.functions.append(function)
        for position, node in enumerate(scope.code):
            if node.kind == "entry" and (groups := node.rest.match(ENTRY)):
                self.functions.append(self._entry(function, unit, scope, flow, position, groups))

    def _entry(
        self, main: t.Function, unit: Unit, scope: Scope, flow: Flow, position: int, header: list[Clause]
    ) -> t.Function:
        name, dummies, suffix = header
        code = scope.code[position:]
        earlier = {one.label for node in descend(scope.code[:position]) for one in (node.statement, node.end) if one}
        targets = survey(code, "", "").targets | (flow.targets & set(flow.assigned))
        if earlier & targets:
            label = f"entry {name.text}"
            whole = self._body(unit, scope, replace(flow, targets=flow.targets | {label}), scope.code)
            body = (t.Jump(inexact(code[0].statement.span), "goto", label), *whole)
        else:
            body = self._body(unit, scope, replace(flow, targets=targets), code)
        result = variable(scope.entities[result_name(name, suffix).text]) if scope.results else None
        return replace(
            main,
            key=f"{main.module}::{name.text}" if main.module else external_key(name.text),
            name=name.text,
            use_name=name.text if main.module else "",
            parameters=_parameters(scope, dummies.split()),
            result=result.type if result else t.VOID,
            result_var=result,
            body=body,
            address_taken=bool(main.module),
        )

    def _body(self, unit: Unit, scope: Scope, flow: Flow, code: list[Node]) -> tuple[t.Stmt, ...]:
        lowering = Lowering(flow)
        body = lowering.body(code, scope)
        for block in lowering.blocks:
            self._data(block)
        return (*entry_code(scope, inexact(unit.first.span)), *body, *lowering.label(unit.end))


def _use_name(name: str, scope: Scope) -> str:
    module = next((outer for outer in scope.chain() if outer.kind == "module"), None)
    if module is None or name not in module.entities:
        return ""
    generics = [
        entity.name for entity in module.entities.values() if name in entity.specifics and "(" not in entity.name
    ]
    return next(filter(module.is_public, (name, *generics)), "")


def _is_hidden(name: str, holder: Scope) -> bool:
    """Whether only the module's own text can call it. Submodules see private names, so a module with any hides none."""
    if holder.kind != "module" or holder.is_public(name):
        return False
    return not any(
        name in entity.specifics or (entity.unit and "interface" in entity.attributes and entity.unit.prefix)
        for entity in holder.entities.values()
    )


def _parameters(scope: Scope, dummies: list[Clause]) -> tuple[t.Var, ...]:
    return tuple(variable(scope.entities[dummy.text]) for dummy in dummies if dummy.text != "*")
