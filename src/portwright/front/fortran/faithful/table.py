"""What has been read so far, and the place where reading stands."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Literal

from portwright.front.fortran.clauses import Clause, NotUnderstoodError
from portwright.front.fortran.dialect import Dialect
from portwright.front.fortran.scope import Entity, Scope
from portwright.ir.fortran import tree as f
from portwright.source.files import Span

Family = Literal["integer", "real", "complex", "logical"]


@dataclass(slots=True)
class Table:
    """`headings` are procedures without their bodies; `described` those that only an interface block gives."""

    variables: dict[Entity, f.Variable] = field(default_factory=dict)
    resolving: set[Entity] = field(default_factory=set)
    places: dict[Scope, dict[Entity, f.Place]] = field(default_factory=dict)
    headings: dict[Scope, f.Procedure] = field(default_factory=dict)
    procedures: dict[str, f.Procedure] = field(default_factory=dict)
    described: dict[str, f.Procedure] = field(default_factory=dict)
    formulas: dict[Scope, dict[str, f.Procedure]] = field(default_factory=dict)
    types: dict[str, f.DefineType] = field(default_factory=dict)
    blocks: dict[str, f.Storage] = field(default_factory=dict)
    gaps: list[f.Gap] = field(default_factory=list)
    # For a procedure with ENTRY statements: the dummies and the result of the entry that is being read.
    entries: dict[Scope, set[str]] = field(default_factory=dict)

    @contextmanager
    def noting(self, span: Span) -> Iterator[None]:
        """What is not understood meanwhile becomes a gap."""
        try:
            yield
        except NotUnderstoodError as error:
            self.gaps.append(f.Gap(span, str(error)))
        except f.FAULTS as error:
            self.gaps.append(f.Gap.of_fault(span, error))


@dataclass(frozen=True, slots=True)
class Site:
    table: Table
    scope: Scope

    @property
    def dialect(self) -> Dialect:
        return self.scope.context.dialect

    def at(self, scope: Scope) -> Site:
        return Site(self.table, scope)

    def binding(self, variables: list[tuple[Clause, f.Variable]]) -> Site:
        """A scope inside this one, where these names mean these variables."""
        inner = self.scope.nested()
        for name, variable in variables:
            self.table.variables[inner.declare(name)] = variable
        return self.at(inner)

    def number(self, family: Family, kind: int | None = None) -> f.Number:
        """The default kind without `kind`."""
        dialect = self.dialect
        kind = kind or (dialect.integer_kind if family in ("integer", "logical") else dialect.real_kind)
        return f.Number(family, dialect.promotions.get(("real" if family == "complex" else family, kind), kind))
