"""Sweeps whose direction each outer iteration chooses, as in `step = mu > 0 ? 1 : -1`, taken case by case."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from portwright.analysis.poly import Atom, Poly, negate, operation
from portwright.analysis.trace import Access, When

_MOST_CHOICES = 3


def by_direction(accesses: Sequence[Access]) -> list[Access]:
    """The same instances, with each access repeated under each outcome of the choices that set its loops' steps."""
    cases = list(accesses)
    for _ in range(_MOST_CHOICES):
        steps = (scope.step for access in cases for scope in access.when.loops[1:])
        choices = (atom.args[0] for step in steps for atom in step.parts() if atom.op == "select")
        choice = next((condition for condition in choices if condition.level == 1), None)
        if choice is None:
            break
        cases = [case for access in cases for case in _cases(access, choice)]
    return cases


def _cases(access: Access, choice: Poly) -> Iterator[Access]:
    polys = (*access.when.polys(), *filter(None, access.place.subscripts))
    if not any(atom.op == "select" and atom.args[0] == choice for poly in polys for atom in poly.parts()):
        yield access
        return
    for holds in (True, False):
        settle = _Settler(choice, holds)
        conditions = (*map(settle, access.when.conditions), choice if holds else negate(choice))
        when = When(tuple(scope.map(settle) for scope in access.when.loops), conditions)
        yield replace(access, place=access.place.map(settle), when=when)


class _Settler:
    def __init__(self, choice: Poly, holds: bool) -> None:
        self._choice, self._holds = choice, holds

    def __call__(self, poly: Poly) -> Poly:
        return poly.substitute(self._value)

    def _value(self, atom: Atom) -> Poly:
        if atom.kind != "op" or atom.place is not None:
            return Poly.of(atom)
        args = [self(arg) for arg in atom.args]
        if atom.op == "select" and (args[0] == self._choice or args[0].constant is not None):
            return args[1 if (self._holds if args[0] == self._choice else args[0].constant) else 2]
        return Poly.of(atom) if tuple(args) == atom.args else operation(atom.op, *args, type=atom.type)
