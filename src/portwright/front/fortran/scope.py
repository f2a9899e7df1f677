"""Names and where they are visible. Declarations stay text until something needs their meaning."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

from portwright.front.fortran.clauses import Clause
from portwright.front.fortran.dialect import Dialect
from portwright.front.fortran.scanner import Statement
from portwright.front.fortran.structure import Node, Unit
from portwright.ir import tree as t


@dataclass(slots=True, eq=False)
class Entity:
    """All that one scope says about one name. One name may be a generic, a type and a procedure at once.

    `alias` is what an associate name, or the dummy of a statement function, stands for.
    `unknown` says why the name cannot be modelled.
    """

    name: str
    scope: Scope
    clause: Clause
    attributes: set[str] = field(default_factory=set)
    type_spec: Clause | None = None
    dims: Clause | None = None
    length: Clause | None = None
    value: Clause | None = None
    old_value: Clause | None = None  # as in `real x /1.0/`
    previous_enumerator: Entity | None = None
    unit: Unit | None = None
    interface: str = ""
    specifics: list[str] = field(default_factory=list)
    derived: Derived | None = None
    members: list[Clause] = field(default_factory=list)  # of a namelist, or a statement function's dummies
    alias: t.Expr | None = None
    unknown: str = ""
    type: t.Type | None = None
    var: t.Var | None = None
    constant: t.Expr | None = None

    @property
    def is_procedure(self) -> bool:
        return bool(self.unit or self.specifics) or not self.attributes.isdisjoint(("external", "intrinsic"))

    @property
    def is_variable(self) -> bool:
        if self.derived or self.alias or self.unknown or self.attributes & {"namelist", "statement function"}:
            return False
        return not self.is_procedure or not self.attributes.isdisjoint(("pointer", "dummy"))


@dataclass(frozen=True, slots=True)
class Binding:
    """A type-bound procedure. `passed` names the dummy that gets the object: "" for the first, None for none."""

    procedure: str
    passed: str | None
    overridable: bool
    deferred: bool = False


@dataclass(slots=True, eq=False)
class Derived:
    key: str
    scope: Scope
    parent: str = ""
    components: dict[str, Entity] = field(default_factory=dict)
    bindings: dict[str, Binding] = field(default_factory=dict)
    generics: dict[str, list[str]] = field(default_factory=dict)
    finalizers: list[str] = field(default_factory=list)

    def lineage(self) -> list[Derived]:
        """This type, then its ancestors as far as they are known."""
        line = [self]
        while (parent := line[-1].scope.find_type(line[-1].parent)) and parent not in line:
            line.append(parent)
        return line


@dataclass(frozen=True, slots=True)
class Use:
    """`renames` maps local names to the module's."""

    module: str
    only: bool
    renames: dict[str, str]
    clause: Clause


@dataclass(slots=True)
class Context:
    """What the scopes of one file share. `derived` is shared by all files; `taken` collects procedures' keys."""

    dialect: Dialect
    module: Callable[[str], Scope | None]
    evaluate: Callable[[Scope, Clause], t.Expr]
    derived: dict[str, Derived]
    scopes: dict[Unit, Scope] = field(default_factory=dict)
    taken: set[str] = field(default_factory=set)
    unreadable: list[Statement] = field(default_factory=list)


# Modules that come with compilers and libraries, with the prefix of the names that they hold.
LIBRARY_PREFIXES = {
    "iso_c_binding": ("c_",),
    "iso_fortran_env": ("compiler_", "atomic_", "stat_", "lock_", "event_", "team_"),
    "ieee_arithmetic": ("ieee_",),
    "ieee_exceptions": ("ieee_",),
    "ieee_features": ("ieee_",),
    "omp_lib": ("omp_", "openmp_"),
    "omp_lib_kinds": ("omp_",),
    "openacc": ("acc_", "openacc_"),
    "mpi": ("mpi_", "pmpi_"),
    "mpi_f08": ("mpi_", "pmpi_"),
}


@dataclass(slots=True, eq=False)
class Scope:
    """`kind` is a unit's kind, "interface" for an interface body, or "construct".

    `pinned` names variables that OpenMP cannot privatise here. `doubt` tells of a declaration that was not
    understood, which makes all code that sees this scope unknown.
    """

    context: Context
    key: str
    kind: str
    parent: Scope | None = None
    unit: Unit | None = None
    entities: dict[str, Entity] = field(default_factory=dict)
    uses: list[Use] = field(default_factory=list)
    implicit: dict[str, Clause | None] = field(default_factory=dict)
    access: dict[str, str] = field(default_factory=dict)
    commons: dict[str, list[Entity]] = field(default_factory=dict)
    equivalences: list[list[Clause]] = field(default_factory=list)
    thread_blocks: set[str] = field(default_factory=set)
    pinned: set[str] = field(default_factory=set)
    results: list[Entity] = field(default_factory=list)
    code: list[Node] = field(default_factory=list)
    saves_all: bool = False
    doubt: str = ""
    overlays: dict[Entity, t.Overlay] | None = None
    _imported: dict[str, list[Entity]] = field(default_factory=dict)

    def nested(self, key: str = "") -> Scope:
        return Scope(self.context, f"{self.key}::{key}", "construct", self)

    def chain(self) -> Iterator[Scope]:
        scope: Scope | None = self
        while scope:
            yield scope
            scope = scope.parent

    @property
    def procedure(self) -> Scope:
        return self.parent.procedure if self.kind == "construct" and self.parent else self

    def declare(self, name: Clause) -> Entity:
        if name.text not in self.entities:
            self.entities[name.text] = Entity(name.text, self, name)
        return self.entities[name.text]

    def find(self, name: str) -> Entity | None:
        return self.entities.get(name) or next(self.find_all(name), None)

    def find_all(self, name: str) -> Iterator[Entity]:
        for scope in self.chain():
            if name in scope.entities:
                yield scope.entities[name]
            if scope.uses:
                yield from scope.imported(name)

    def find_type(self, name: str) -> Derived | None:
        return next((entity.derived for entity in self.find_all(name) if entity.derived), None) if name else None

    def imported(self, name: str) -> list[Entity]:
        if name not in self._imported:
            self._imported[name] = []  # stops modules that use each other
            found = (entity for use in self.uses for entity in self._through(use, name))
            self._imported[name] = list(dict.fromkeys(found))
        return self._imported[name]

    def _through(self, use: Use, name: str) -> list[Entity]:
        if name not in use.renames and (
            use.only or any(name in other.renames.values() for other in self.uses if other.module == use.module)
        ):
            return []
        original = use.renames.get(name, name)
        module = self.context.module(use.module)
        if module and module.is_public(original):
            own = [module.entities[original]] if original in module.entities else []
            if found := own + module.imported(original):
                return found
        if name in use.renames or original.startswith(LIBRARY_PREFIXES.get(use.module, ())):
            why = f"`{name}` from the module {use.module}, whose source was not given"
            return [Entity(original, self, use.clause, unknown=why)]
        return []

    def is_public(self, name: str) -> bool:
        return self.access.get(name, self.access.get("", "public")) == "public"

    def modules_in_sight(self) -> dict[str, Scope | None]:
        """Every module used here, directly or not; None stands for a missing one that could supply any name."""
        found: dict[str, Scope | None] = {}
        waiting = list(self.chain())
        while waiting:
            for use in waiting.pop().uses:
                if use.module not in found:
                    if module := self.context.module(use.module):
                        found[use.module] = module
                        waiting.append(module)
                    elif not use.only and use.module not in LIBRARY_PREFIXES:
                        found[use.module] = None
        return found

    def missing_module(self) -> str:
        return next((name for name, module in self.modules_in_sight().items() if module is None), "")

    def first_doubt(self) -> str:
        scopes = (*self.chain(), *self.modules_in_sight().values())
        return next((scope.doubt for scope in scopes if scope and scope.doubt), "")
