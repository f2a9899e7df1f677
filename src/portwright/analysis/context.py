"""What the code before and around some statements says about the values that they start from."""

from collections.abc import Callable
from dataclasses import dataclass

import islpy as isl

from portwright.analysis.poly import Atom, Poly, operation
from portwright.analysis.relations import Relations, System
from portwright.analysis.state import entry_value
from portwright.analysis.trace import Entry, Place, Trace, When, common_subscripts
from portwright.ir import tree as t

_MOST_CONDITIONS = 4


@dataclass(frozen=True)
class FunctionView:
    """The trace of a whole function, which takes nothing on trust from the places in `distrusted`."""

    trace: Trace
    distrusted: Callable[[Place, t.Type], bool]


def entry_facts(view: FunctionView, statement: t.Stmt, relations: Relations) -> isl.Set:
    """A set that holds every value that the parameters can have on reaching `statement`."""
    entry = view.trace.entries.get(statement)
    if entry is None:
        return relations.universe()
    system = System(relations, foreign=True)
    for name, poly in relations.parameters.items():
        value = system.affine(poly.substitute(lambda atom: _at_function_level(atom, view, entry)))
        system.constraints.append(f"{system.shared_parameter(name)} = {value}")
    involved = {part for monomial in system.locals for atom in monomial for part in atom.parts()}
    relevant = [c for c in entry.when.conditions if len(parts := list(c.parts())) <= 8 and involved.intersection(parts)]
    system.require(When(entry.when.loops, tuple(relevant[-_MOST_CONDITIONS:])))
    return system.points(()).params().remove_divs().coalesce()


def _at_function_level(atom: Atom, view: FunctionView, entry: Entry) -> Poly:
    def translate(poly: Poly) -> Poly:
        return poly.substitute(lambda part: _at_function_level(part, view, entry))

    place = atom.place
    if atom.kind == "symbol":
        return Poly.of(atom)
    if atom.kind == "op" and place is None:
        return operation(atom.op, *map(translate, atom.args))
    if place is not None and not view.distrusted(place, atom.type) and not place.root.volatile:
        if atom.kind == "load" and not place.steps:
            value = entry.values.get(place.root) or entry_value(place, atom.type)
            if isinstance(value, Poly):
                return value
        elif _never_changes(place, view, entry) and all(translate(arg) == arg for arg in atom.args):
            return Poly.of(atom)
    return Poly.of(Atom(f"here:{atom.key}", "unknown"))


def _never_changes(place: Place, view: FunctionView, entry: Entry) -> bool:
    if place.root in entry.values or place.root in view.trace.declared or place.base_length > 1:
        return False
    if any(sub is None or sub.constant is None for sub in place.subscripts):
        return False
    writes = (a.place for a in view.trace.accesses if a.write and a.place.base == place.base)
    return all(common_subscripts(place, written) is None for written in writes)
