"""Traces as isl sets. A term that is not affine becomes a parameter if it is fixed, else it may be anything."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence

import islpy as isl

from portwright.analysis.poly import TESTS, Atom, Monomial, Poly, operation, value_in_this_build
from portwright.analysis.trace import Scope, When

# Each piecewise definition doubles the pieces of every set that it meets.
_MOST_PIECEWISE = 4


class Relations:
    """Names the parameters that a family of sets shares. `parameters` gives each name's value."""

    def __init__(self) -> None:
        self.context = isl.Context()
        self.parameters: dict[str, Poly] = {}
        self._names: dict[Monomial, str] = {}
        self._instances: dict[tuple[When, tuple[Poly | None, ...]], isl.Set] = {}

    def parameter(self, monomial: Monomial) -> str:
        if monomial not in self._names:
            hint = "_".join(re.findall(r"[A-Za-z]\w*", "_".join(a.key for a in monomial), re.ASCII)[-1:])
            name = self._names[monomial] = f"p{len(self._names)}_{hint}"
            self.parameters[name] = Poly({monomial: 1})
        return self._names[monomial]

    def universe(self) -> isl.Set:
        return isl.Set("{ : }", self.context)

    def instances(self, when: When, shown: Sequence[Poly | None]) -> isl.Set:
        """`{ [shown] }` over the instances of `when`; None shows any value. Too large if a term is unknown."""
        key = when, tuple(shown)
        if key not in self._instances:
            system = System(self)
            system.require(when)
            self._instances[key] = system.points(shown)
        return self._instances[key]

    def holds(self, *conditions: Poly) -> isl.Set:
        return self.instances(When((), conditions), ()).params()

    def definitions(self) -> isl.Set:
        """What the parameters made by division, `min` and the like have to do with the others."""
        system = System(self)
        defined: set[Atom] = set()
        while pending := [m[0] for m in self._names if len(m) == 1 and m[0].kind == "op" and m[0] not in defined]:
            for atom in pending:
                defined.add(atom)
                system.define(atom, self._names[atom,])
        return system.points(()).params()

    def in_this_build(self) -> isl.Set:
        """The named constants at their present values."""
        values = ((poly, value_in_this_build(poly)) for poly in list(self.parameters.values()))
        system = System(self)
        system.constraints += [f"{system.affine(poly)} = {value}" for poly, value in values if value is not None]
        return system.points(()).params()

    def poly(self, aff: isl.Aff) -> Poly | None:
        """An affine function of the parameters, if it has whole coefficients."""
        if not aff.get_denominator_val().is_one():
            return None
        if any(not aff.get_coefficient_val(isl.dim_type.div, n).is_zero() for n in range(aff.dim(isl.dim_type.div))):
            return None
        total = Poly.of(aff.get_constant_val().to_python())
        for n in range(aff.dim(isl.dim_type.param)):
            factor = aff.get_coefficient_val(isl.dim_type.param, n).to_python()
            total += self.parameters[str(aff.get_dim_name(isl.dim_type.param, n))] * factor
        return total


class System:
    """Constraints on their way to becoming one set. `exact` stays true while they leave nothing out.

    With `foreign`, terms belong to another trace, so even the fixed ones are not parameters.
    """

    def __init__(self, relations: Relations, *, foreign: bool = False) -> None:
        self.relations = relations
        self.foreign = foreign
        self.constraints: list[str] = []
        self.locals: dict[Monomial, str] = {}
        self.parameters: dict[str, None] = {}
        self.exact = True
        self._strides = 0
        self._piecewise = 0

    def affine(self, poly: Poly) -> str:
        terms = [f"{factor}*{self._name(m)}" if m else str(factor) for m, factor in poly.terms.items()]
        return f"({' + '.join(terms) or 0})"

    def shared_parameter(self, name: str) -> str:
        self.parameters[name] = None
        return name

    def _name(self, monomial: Monomial) -> str:
        if not self.foreign and not any(atom.level for atom in monomial):
            return self.shared_parameter(self.relations.parameter(monomial))
        if monomial not in self.locals:
            name = self.locals[monomial] = f"e{len(self.locals)}"
            if len(monomial) > 1 or not (monomial[0].kind == "index" or self.define(monomial[0], name)):
                self.exact = False
        return self.locals[monomial]

    def define(self, atom: Atom, name: str) -> bool:
        """Constrain `name` to be the value of `atom`; false if that cannot be said exactly."""
        if atom.kind != "op":
            return False
        if atom.level == 0 and not self.foreign:
            self.shared_parameter(name)
        if atom.op in ("size", "len"):
            self.constraints.append(f"{name} >= 0")
        if atom.place is not None:
            return False
        a, *rest = (self.affine(arg) for arg in atom.args) if atom.op not in TESTS else ("",)
        divisor = atom.args[-1].constant or 0
        if atom.op == "floordiv" and divisor > 0:
            self.constraints.append(f"0 <= {a} - {divisor}*{name} < {divisor}")
            return True
        if atom.op == "^" and divisor == 1:
            half = self._stride()
            self.constraints.append(f"0 <= {a} - 2*{half} < 2 and {name} = 4*{half} + 1 - {a}")
            return True
        if atom.op in ("min", "max"):
            self.constraints += [f"{name} {'<=' if atom.op == 'min' else '>='} {x}" for x in (a, *rest)]
        self._piecewise += 1
        if self._piecewise > _MOST_PIECEWISE:
            return False
        match atom.op:
            case "min" | "max":
                cases = f"{name} = {a} or {name} = {rest[0]}"
            case "abs":
                cases = f"{name} >= 0 and ({name} = {a} or {name} = -1*{a})"
            case "select":
                test = self.test(atom.args[0])
                cases = f"({test} and {name} = {rest[0]}) or (not {test} and {name} = {rest[1]})"
            case "/" | "%" if divisor > 0:
                rest_of = name if atom.op == "%" else f"{a} - {divisor}*{name}"
                cases = f"({a} >= 0 and 0 <= {rest_of} < {divisor}) or ({a} < 0 and -{divisor} < {rest_of} <= 0)"
                if atom.op == "%":
                    self.constraints.append(f"{a} - {name} = {divisor}*{self._stride()}")
            case op if op in TESTS:
                test = self.test(Poly.of(atom))
                cases = f"({test} and {name} = 1) or (not {test} and {name} = 0)"
            case _:
                self._piecewise -= 1
                return False
        self.constraints.append(f"({cases})")
        return True

    def _stride(self) -> str:
        self._strides += 1
        return f"s{self._strides}"

    def test(self, condition: Poly) -> str:
        atom = condition.atom
        if atom is None or atom.op not in TESTS:
            return f"({self.affine(condition)} != 0)"
        if atom.op in ("and", "or"):
            return f"({self.test(atom.args[0])} {atom.op} {self.test(atom.args[1])})"
        inner = atom.args[0].atom
        if atom.op == "==0" and inner and inner.op in TESTS:
            return f"(not {self.test(atom.args[0])})"
        return f"({self.affine(atom.args[0])} {'>=' if atom.op == '>=0' else '='} 0)"

    def bound(self, scope: Scope) -> None:
        index, first, last = (self.affine(Poly.of(p)) for p in (scope.index, scope.first, scope.last))
        up, down = f"{first} <= {index} <= {last}", f"{last} <= {index} <= {first}"
        step = scope.step.constant
        if step is None:
            sign = self.affine(scope.step)
            if not (self.foreign or any(poly.level for poly in (scope.first, scope.last, scope.step))):
                # The index stops short of its bound by a remainder, which a guard can test.
                short = self.affine(operation("%", scope.last - scope.first, scope.step))
                up = f"0 <= {short} < {sign} and {first} <= {index} <= {last} - {short}"
            self.constraints.append(f"(({sign} > 0 and {up}) or ({sign} < 0 and {down}))")
            self.exact = False
            return
        self.constraints.append(up if step > 0 else down)
        if abs(step) > 1:
            self.constraints.append(f"{index} - {first} = {step}*{self._stride()}")

    def require(self, when: When) -> None:
        """Conditions on data are left out: they can only make the set smaller."""
        for scope in when.loops:
            self.bound(scope)
        for condition in when.conditions:
            if is_affine(condition) and self._piecewise <= _MOST_PIECEWISE:
                self.constraints.append(self.test(condition))
                self._piecewise += _cases(condition) > 1
            else:
                self.exact = False

    def points(self, shown: Iterable[Poly | None]) -> isl.Set:
        ties = [None if poly is None else f"o{n} = {self.affine(poly)}" for n, poly in enumerate(shown)]
        body = " and ".join([*self.constraints, *filter(None, ties)]) or "true"
        hidden = [*self.locals.values(), *(f"s{n + 1}" for n in range(self._strides))]
        if hidden:
            body = f"exists ({', '.join(hidden)} : {body})"
        dims = ", ".join(f"o{n}" for n in range(len(ties)))
        return isl.Set(f"[{', '.join(self.parameters)}] -> {{ [{dims}] : {body} }}", self.relations.context)


def is_affine(condition: Poly) -> bool:
    """Whether a condition says something about indices or parameters."""
    if condition.constant is not None:
        return True
    return _cases(condition) <= 16 and any(atom.kind == "index" or not atom.level for atom in _leaves(condition))


def _leaves(poly: Poly) -> Iterable[Atom]:
    for atom in poly.atoms():
        if atom.args and atom.place is None:
            yield from (leaf for arg in atom.args for leaf in _leaves(arg))
        else:
            yield atom


def _cases(condition: Poly) -> int:
    atom = condition.atom
    if atom is None or atom.op not in TESTS:
        return 2
    return 1 if atom.op == ">=0" else sum(map(_cases, atom.args))


def as_map(points: isl.Set, inputs: int) -> isl.Map:
    """`{ [a, b] }` as `{ [a] -> [b] }`, with `inputs` coordinates in `a`."""
    return isl.Map.from_range(points).move_dims(isl.dim_type.in_, 0, isl.dim_type.out, 0, inputs)


def union(sets: Iterable[isl.Set]) -> isl.Set:
    first, *rest = sets
    for other in rest:
        first = first.union(other)
    return first.coalesce()


def extremes(relations: Relations, values: isl.Set, *, largest: bool) -> list[Poly] | None:
    """Polynomials of which the largest (or smallest) bounds a set of one dimension; None if nothing does."""
    values = values.remove_divs().coalesce()
    if not values.is_bounded() or values.is_empty():
        return None
    pieces = (values.dim_max(0) if largest else values.dim_min(0)).coalesce().get_pieces()
    bounds = list(dict.fromkeys(relations.poly(aff) for _, aff in pieces))
    if None in bounds:
        return None
    found = [bound for bound in bounds if bound is not None]
    for bound in found:
        system = System(relations)
        limit = system.affine(bound)
        beyond = f"[{', '.join(system.parameters)}] -> {{ [x] : x {'>' if largest else '<'} {limit} }}"
        if values.intersect(isl.Set(beyond, relations.context)).is_empty():
            return [bound]
    return found
