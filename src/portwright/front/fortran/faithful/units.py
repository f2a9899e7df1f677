"""Program units."""

from dataclasses import replace

from portwright.front.fortran.clauses import NotUnderstoodError
from portwright.front.fortran.declarations import ENTRY, result_name, scope_of
from portwright.front.fortran.faithful import comments, specifications, symbols
from portwright.front.fortran.faithful.labels import from_entry, without_idle_labels
from portwright.front.fortran.faithful.presets import with_presets
from portwright.front.fortran.faithful.statements import ENTRY_LABELS, Statements
from portwright.front.fortran.faithful.table import Site
from portwright.front.fortran.scanner import Statement
from portwright.front.fortran.structure import Unit, descend
from portwright.ir.fortran import tree as f
from portwright.ir.fortran.walk import root
from portwright.source.files import Span


def read_unit(site: Site, unit: Unit) -> list[f.Module | f.Procedure]:
    """With what it needs beside it: its entries, the variables that they share, and a unit for DATA in COMMON."""
    made: list[f.Module | f.Procedure] = []
    with site.table.noting(unit.first.span):
        if site.scope.doubt and not site.scope.context.unreadable:
            raise NotUnderstoodError(site.scope.doubt)
        if unit.kind in ("module", "submodule"):
            _module(site, unit, made)
        else:
            procedures = _entries(site, unit, made)
            made = [one for one in made if isinstance(one, f.Module)] + procedures + [
                one for one in made if isinstance(one, f.Procedure)
            ]  # fmt: skip
    return made


def _leading(statement: Statement) -> tuple[f.Comment, ...]:
    found = comments.before(statement) + comments.after(statement)
    return tuple(replace(one, trailing=False) for one in found if isinstance(one, f.Comment))


def _inner(site: Site, unit: Unit, beside: list[f.Module | f.Procedure]) -> list[f.Procedure]:
    made = []
    for inner in unit.contained:
        with site.table.noting(inner.first.span):
            made += _entries(site.at(scope_of(inner, site.scope.context, site.scope)), inner, beside)
    return made


def _module(site: Site, unit: Unit, made: list[f.Module | f.Procedure]) -> None:
    scope = site.scope
    declarations, data = specifications.read(site, unit.body, scope.code)
    site.table.gaps += [f.Gap(node.statement.span, "a statement that a module cannot hold") for node in scope.code]
    beside: list[f.Module | f.Procedure] = []
    procedures = _inner(site, unit, beside)
    if data:
        procedures.append(_data_unit(site, unit, (), data, scope.key))
    generics = {
        entity.name: tuple(
            symbols.named(site, one).key for name in entity.specifics for one in scope.find_all(name) if one.unit
        )
        for entity in scope.entities.values()
        if entity.specifics
    }
    name = unit.name.spelled if unit.kind == "module" else scope.key
    closing = comments.before(unit.statements[-2]) if unit.contained else comments.before(unit.end)
    module = f.Module(
        scope.key, name, unit.first.span, (*declarations, *closing), tuple(procedures), _leading(unit.first), generics
    )
    made += [one for one in beside if isinstance(one, f.Module)] + [module]
    made += [one for one in beside if isinstance(one, f.Procedure)]


def _data_unit(site: Site, unit: Unit, declarations: f.Body, data: f.Body, owner: str = "") -> f.Procedure:
    declares = tuple(stmt for stmt in declarations if isinstance(stmt, f.Declare))
    name = f"{unit.name.spelled or 'main'}_data"
    made = f.Procedure(f"{site.scope.key}#data", name, "data", owner, unit.first.span, declarations=declares, body=data)
    site.table.procedures[made.key] = made
    return made


def _entries(site: Site, unit: Unit, beside: list[f.Module | f.Procedure]) -> list[f.Procedure]:
    scope, table = site.scope, site.table
    entries = [node.rest.expect(ENTRY) for node in descend(unit.body) if node.kind == "entry"]
    if not entries:
        return [_procedure(site, unit, symbols.heading_of(site), None, beside)]
    made = []
    headers = [(unit.name, unit.dummies, unit.suffix)] + [(name, one.split(), rest) for name, one, rest in entries]
    for place, (name, dummies, suffix) in enumerate(headers):
        for entity in scope.entities.values():
            known = table.variables.get(entity)
            if known and not (known.place or known.has("save", "parameter")):
                del table.variables[entity]
        table.formulas.pop(scope, None)
        table.entries[scope] = {dummy.text for dummy in dummies} | {result_name(name, suffix).text}
        key = scope.key if not place else f"{scope.parent.key}::{name.text}" if scope.parent else name.text
        heading = symbols.entry_heading(site, key, name, dummies, suffix)
        for other in scope.results:  # the results of all entries are one variable
            if heading.result and symbols.base_type(site, other) == heading.result.type:
                table.variables[other] = heading.result
        made.append(_procedure(site, unit, heading, ENTRY_LABELS + place if place else 0, beside))
    return made


def _procedure(
    site: Site,
    unit: Unit,
    heading: f.Procedure,
    entry: int | None,
    beside: list[f.Module | f.Procedure],
) -> f.Procedure:
    """`entry` is the label of an ENTRY, 0 for the start of a procedure that has entries, and otherwise None."""
    scope, table = site.scope, site.table
    code = specifications.executable(unit.body, scope.code)
    reader = Statements(site, unit.body)
    closer = unit.statements[-2] if unit.contained else unit.end
    body = reader.read(code, closer)
    if unit.contained and unit.end.label:
        body = (*body, f.Label(unit.end.span, int(unit.end.label)))
    body = without_idle_labels(body if entry is None else from_entry(body, entry))
    contained = _inner(site, unit, beside)
    declarations, data = specifications.read(site, unit.body, code)
    if heading.kind == "data":
        body, data = (*data, *body), ()
    else:
        formulas = table.formulas.get(scope, {}).values()
        uses = (part for one in (*formulas, *contained) for part in (one.body, one.declarations))
        declarations, first = with_presets(site, declarations, data, body, *uses)
        body = (*first, *body)
    early = tuple(stmt for stmt in data if _is_global(site, stmt))
    data = tuple(stmt for stmt in data if not _is_global(site, stmt))
    shared = [one for one in declarations if isinstance(one, f.Declare) and one.variable.owner.endswith("#saved")]
    if early and not entry:
        beside.append(_data_unit(site, unit, tuple(one for one in declarations if one not in shared), early))
    if shared and not entry:
        held = tuple(symbols.without_local_constants(site, one) for one in shared)
        key = symbols.saved_module(scope)
        beside.append(f.Module(key, f"{heading.name}_saved".lower(), heading.span, held, (), hidden=True))
    made = replace(
        heading,
        declarations=tuple(
            one for one in declarations if one not in shared and not (entry and not isinstance(one, f.Declare))
        ),
        data=data,
        body=body,
        contained=(*table.formulas.get(scope, {}).values(), *contained),
        formats=reader.formats,
        code=_code_span(unit, code[0].statement if code else closer) if entry is None else None,
        comments=_leading(unit.first) if not entry and (unit.name or heading.kind == "data") else (),
    )
    known = table.procedures.get(made.key)
    if known and known.span != made.span:
        raise NotUnderstoodError(f"a second definition of `{made.name}` (the first is in {known.span.file})")
    table.procedures[made.key] = made
    return made


def _code_span(unit: Unit, first: Statement) -> Span | None:
    start, end = first.span, unit.end.span
    if not (start.exact and end.exact and start.file == end.file == unit.first.span.file):
        return None
    offset = min([start.start, *(mark.span.start for mark in first.marks if mark.kind == "openmp")])
    # A conditional that opens among the declarations would lose its end.
    later = [one for one in unit.statements if one.span.file == start.file and one.span.start > start.start]
    words = [mark.text.lstrip("# ") for one in later for mark in one.marks if mark.kind == "conditional"]
    if sum(word.startswith("if") for word in words) != sum(word.startswith("endif") for word in words):
        return None
    return Span(start.file, offset, end.start, start.line)


def _is_global(site: Site, stmt: f.Stmt) -> bool:
    variable = root(stmt.target) if isinstance(stmt, f.Assign) else None
    if variable is None or variable.place is None:
        return variable is not None and variable.owner.endswith("#saved")
    block = site.table.blocks.get(variable.place.block)
    return block is not None and not block.owner
