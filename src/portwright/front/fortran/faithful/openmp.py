"""What OpenMP directives name, and the statements that only an OpenMP build compiles."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from portwright.front.fortran.clauses import NAME, Clause, NotUnderstoodError, whole
from portwright.front.fortran.dialect import dialect_of
from portwright.front.fortran.faithful import expressions, symbols
from portwright.front.fortran.faithful.table import Site
from portwright.front.fortran.scanner import Statement, is_conditional
from portwright.front.fortran.structure import Node, descend
from portwright.ir import tree as t
from portwright.ir.directives import parse_directive, split
from portwright.ir.fortran import tree as f
from portwright.source.files import CompileUnit, Span

_DIRECTIVE = re.compile(rb"^(?:[ \t]*!|[c*])\$omp", re.I | re.M)
_PARTS = ("depend", "map", "to", "from")
_ASLEEP = ("-fopenmp", "-U_OPENMP")
_VALUED = (
    "if",
    "final",
    "num_threads",
    "collapse",
    "ordered",
    "safelen",
    "simdlen",
    "grainsize",
    "num_tasks",
    "priority",
)


def awakened(sources: Sequence[CompileUnit]) -> Sequence[CompileUnit]:
    """Directives that carry over need their `!$` lines, so those are read even where the flags leave OpenMP off."""
    if not any(source.path.is_file() and _DIRECTIVE.search(source.path.read_bytes()) for source in sources):
        return sources
    return [one if dialect_of(one).openmp else replace(one, flags=(*one.flags, *_ASLEEP)) for one in sources]


def guarded(site: Site, node: Node, made: list[f.Stmt]) -> list[f.Stmt]:
    """`made`, under a test for OpenMP if all of the statement or construct is on `!$` lines."""
    if not site.dialect.openmp:
        return made
    own = [node.statement, *(arm.statement for arm in node.arms), *([node.end] if node.end else [])]
    if not any(_conditional_lines(site, own)):
        return made
    if all(_conditional_lines(site, own + [inner.statement for inner in descend([node])])):
        return [f.If(node.statement.span, f.Intrinsic(f.LOGICAL, 0, "openmp", ()), tuple(made))] if made else []
    if site.dialect.macros[-1:] == _ASLEEP[1:]:
        raise NotUnderstoodError("a `!$` line that is only part of a statement or construct, without -fopenmp")
    return made


def _conditional_lines(site: Site, statements: list[Statement]) -> list[bool]:
    texts = {line.text for statement in statements for line in statement.lines}
    return [is_conditional(text, site.dialect) for text in texts]


def resolve(
    site: Site, span: Span, text: str, names: dict[str, tuple[f.Variable, ...]], values: dict[str, f.Expr]
) -> None:
    """Fills in a Directive's `names` and `values`."""
    scope = site.scope
    for word in re.findall(rf"/{NAME}/|{NAME}", re.sub(r"\s", "", text.partition("(")[2])):
        entity = scope.find(word)
        members = next((one.commons[word[1:-1]] for one in scope.chain() if word[1:-1] in one.commons), [])
        found = members if word[0] == "/" else [entity] if entity and entity.is_variable else []
        with suppress(NotUnderstoodError):
            if found:
                names[word] = tuple(symbols.variable(site, one) for one in found)
    directive = parse_directive(t.Mark("openmp", text, span))
    for clause in directive.clauses if directive else ():
        written = [clause.value] if clause.name in _VALUED else []
        written += split(clause.value, ",")[1:] if clause.name == "schedule" else []
        written += [item.name + item.rest for item in clause.items if item.rest] if clause.name in _PARTS else []
        for one in filter(None, written):
            with suppress(NotUnderstoodError):
                values[one] = expressions.read(site, _as_clause(one, span))


def _as_clause(written: str, span: Span) -> Clause:
    text = "".join(written.split())
    return whole(Statement(text, text, span=span, offsets=[-1] * len(text)))
