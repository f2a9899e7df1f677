"""C++ names for Fortran's: the same, unless C++ or its library has taken them."""

import functools
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from importlib.resources import files

from portwright.ir.fortran import tree as f


@functools.cache
def _reserved(listing: str) -> frozenset[str]:
    return frozenset(files(__package__).joinpath(listing).read_text().split())


def identifier(name: str) -> str:
    """A name in capitals is lowered, as it would read as a macro. Also the name of a component or a binding."""
    name = (name.lower() if name.isupper() else name).replace("$", "_")
    return name + "_" if name in _reserved("keywords.txt") else name


def global_identifier(name: str) -> str:
    name = identifier(name)
    return name + "_f" if name in _reserved("library_names.txt") else name


class Names:
    """The names of one scope. What other modules own is brought in by `usings`, or else qualified."""

    def __init__(self, program: f.Program, namespace: str = "", imports: bool = False) -> None:
        self.program = program
        self.namespace = namespace
        self.imports = imports
        self.usings: list[str] = []
        self._modules = _modules(program)
        self._given: dict[object, str] = {}
        self._taken: dict[str, object] = {}
        self._temporaries: list[str] = []

    def reserve(self, variables: Iterable[f.Variable], procedures: Iterable[str]) -> None:
        """Gives these their names now, so that no temporary takes them."""
        for variable in variables:
            if variable.owner not in self._modules or variable.owner == self.namespace:
                self.variable(variable)
        for key in procedures:
            self.procedure(key)

    def variable(self, variable: f.Variable) -> str:
        return self._name(variable, identifier(variable.name), variable.owner)

    def rename(self, variable: f.Variable, text: str) -> None:
        self._given[variable] = text

    def procedure(self, key: str) -> str:
        known = self.program.procedures.get(key)
        if known is None or not known.owner:
            return self._name(key, global_identifier(known.name if known else key), "")
        return self._name(key, identifier(known.name), known.owner)

    def record(self, key: str) -> str:
        known = self.program.types[key]
        if known.owner in self._modules:
            qualifier = "" if known.owner == self.namespace else f"{self.module(known.owner)}::"
            return qualifier + identifier(known.name)
        # A procedure's own type stands outside it, where prototypes can name it.
        alike = [one for one in self.program.types.values() if one.name.lower() == known.name.lower()]
        return global_identifier(known.name) + f"_{alike.index(known) + 1}" * (len(alike) > 1)

    def nested(self, mentioned: set[object]) -> "Names":
        """For an internal procedure, whose own names may hide those that are not `mentioned` in it."""
        inner = Names(self.program, self.namespace, self.imports)
        inner._given = {thing: name for thing, name in self._given.items() if thing in mentioned}
        inner._taken = {name: thing for name, thing in self._taken.items() if thing in mentioned}
        return inner

    def module(self, key: str) -> str:
        return global_identifier(self._modules[key].name)

    def fresh(self, wish: str) -> str:
        name = self._free(identifier(wish), None)
        self._temporaries.append(name)
        return name

    @contextmanager
    def temporaries(self) -> Iterator[None]:
        """The names that `fresh` gives meanwhile are free again afterwards."""
        before = len(self._temporaries)
        try:
            yield
        finally:
            for name in self._temporaries[before:]:
                del self._taken[name]
            del self._temporaries[before:]

    @contextmanager
    def apart(self) -> Iterator[None]:
        """Meanwhile names are given as if none were taken, as for the members of a struct."""
        outer, self._taken = self._taken, {}
        try:
            yield
        finally:
            self._taken = outer

    def _name(self, thing: object, wish: str, owner: str) -> str:
        if thing not in self._given:
            self._given[thing] = self._choose(thing, wish, owner)
        return self._given[thing]

    def _choose(self, thing: object, wish: str, owner: str) -> str:
        if owner and owner not in self._modules:
            return self._free(wish, thing)
        qualified = f"{self.module(owner) if owner else ''}::{wish}"
        visible = owner in ("", self.namespace)
        if wish in self._taken or not (visible or self.imports):
            return qualified
        self._taken[wish] = thing
        if not visible:
            self.usings.append(qualified)
        return wish

    def _free(self, wish: str, thing: object) -> str:
        name, number = wish, 1
        while name in self._taken:
            number += 1
            name = f"{wish}{'_' * wish[-1].isdigit()}{number}"
        self._taken[name] = thing
        return name


@functools.lru_cache(maxsize=1)
def _modules(program: f.Program) -> dict[str, f.Module]:
    units = (unit for file in reversed(program.files) for unit in reversed(file.units))
    return {unit.key: unit for unit in units if isinstance(unit, f.Module)}
