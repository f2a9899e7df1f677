"""DATA statements, as initial values where they can be and as assignments elsewhere."""

import itertools
import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any

from portwright.front.fortran import syntax as s
from portwright.front.fortran.clauses import NAME, Clause, NotUnderstoodError
from portwright.front.fortran.faithful import expressions, symbols
from portwright.front.fortran.faithful.conversions import convert, zero
from portwright.front.fortran.faithful.table import Site
from portwright.ir.fortran import tree as f
from portwright.ir.fortran.constants import Known, count, extent, fold, position, trips
from portwright.ir.fortran.walk import declared, integer, rebuilt, root, var
from portwright.source.files import Span

_MOST_GAPS = 100  # elements without a value that an initial value may fill with zeros


@dataclass(slots=True)
class Data:
    """`elements` has, by position, the values of whole elements; `rest` is for substrings and components."""

    site: Site
    elements: dict[f.Variable, dict[int, f.Expr]] = field(default_factory=dict)
    spans: dict[f.Variable, Span] = field(default_factory=dict)
    rest: list[f.Stmt] = field(default_factory=list)

    def read(self, text: Clause) -> None:
        pieces = text.split("/")
        for objects, values in zip(pieces[::2], pieces[1::2], strict=False):
            parsed = (s.parse(item, "Output_Item") for item in objects.split() if item)
            self.give([expressions.item(self.site, item) for item in parsed], values)

    def give(self, objects: list[f.Expr], values: Clause) -> None:
        waiting, span = self._values(values), values.statement.span
        try:
            for target, place in (one for item in objects for one in _targets(item, {})):
                if (value := next(waiting, None)) is None:
                    return
                if isinstance(target, f.Variable):
                    self.elements.setdefault(target, {})[place] = _converted(value, target.type)
                    self.spans[target] = span
                else:
                    whole = declared(target.base) if isinstance(target, f.Substring) else None
                    if whole and whole is root(target) and not whole.place:  # gfortran makes the rest blank
                        self.elements.setdefault(whole, {0: zero(whole.type)})
                        self.spans[whole] = span
                    self.rest.append(f.Assign(span, target, _converted(value, target.type)))
        except (ValueError, LookupError, TypeError):
            raise NotUnderstoodError("DATA with subscripts that could not be worked out") from None

    def _values(self, values: Clause) -> Iterator[f.Expr]:
        for item in values.split():
            times, written = item.match(rf"(\d+|{NAME})\*(.+)") or (None, item)
            value = expressions.read(self.site, _prefixed(written), typeless=True)
            yield from itertools.repeat(value, symbols.constant(self.site, times, "a count") if times else 1)

    def initial_value(self, variable: f.Variable) -> f.Expr | None:
        """Takes the variable's value out of what `statements` gives, if one expression can hold it."""
        given = self.elements.get(variable)
        if not given or variable.place:
            return None
        value = _uniform(variable, given)
        if value is None and max(given) - len(given) < _MOST_GAPS and not isinstance(variable.type, f.Record):
            last = count(var(variable)) or 0
            last = last if last - len(given) < _MOST_GAPS else 0
            items = (given.get(place) or zero(variable.type) for place in range(last))
            value = f.ArrayOf(variable.type, variable.rank, tuple(items)) if last else None
        if value:
            del self.elements[variable]
        return value

    def statements(self) -> list[f.Stmt]:
        made: list[f.Stmt] = []
        for variable, given in self.elements.items():
            span, whole = self.spans[variable], var(variable)
            if value := _uniform(variable, given):
                made.append(f.Assign(span, whole, value))
            else:
                made += [f.Assign(span, _element(whole, place), one) for place, one in given.items()]
        return made + self.rest


def _prefixed(written: Clause) -> Clause:
    if re.fullmatch(r'"[bozx]', written.text):
        raise NotUnderstoodError("a BOZ constant with its letter last")
    return written


def _converted(value: f.Expr, to: f.Type) -> f.Expr:
    return value if value.type == f.VOID else convert(value, to)


def _uniform(variable: f.Variable, given: dict[int, f.Expr]) -> f.Expr | None:
    first = next(iter(given.values()))
    whole = variable.has("pointer") or len(given) == count(var(variable))
    return first if whole and all(value == first for value in given.values()) else None


def _element(whole: f.Expr, place: int) -> f.Expr:
    array, subscripts = declared(whole), []
    for dim in array.dims if array else ():
        place, own = divmod(place, extent(dim) or 1)
        subscripts.append(integer(own + (fold(dim.lower) or 0)))
    return f.Index(whole.type, 0, whole, tuple(subscripts))


def _targets(item: f.Expr, known: Known) -> Iterator[tuple[f.Variable | f.Expr, int]]:
    def settled(node: Any) -> Any:
        return integer(known[node.variable]) if isinstance(node, f.Var) and node.variable in known else node

    match item:
        case f.ImpliedDo():
            for index in trips(item, known):
                for inner in item.items:
                    yield from _targets(inner, {**known, item.index: index})
        case f.Var():
            yield from (
                (item.variable, place) for place in range(1 if item.variable.has("pointer") else count(item) or 0)
            )
        case f.Index(base=f.Var(variable=array)):
            ranges = [_indexes(one, dim, known) for one, dim in zip(item.subscripts, array.dims, strict=True)]
            for subscripts in itertools.product(*reversed(ranges)):
                yield array, position(array, tuple(map(integer, reversed(subscripts))), {})
        case _:
            yield from ((one, 0) for one in _scalars(rebuilt(item, settled)))


def _scalars(item: f.Expr) -> Iterator[f.Expr]:
    """The designator of each element, in storage order."""
    array = declared(item.base if isinstance(item, f.Index) else item)
    if not item.rank:
        yield item
    elif isinstance(item, f.Index) and array and isinstance(item.base, f.Component) and item.base.base.rank:
        yield from (replace(item, rank=0, base=replace(item.base, base=one)) for one in _scalars(item.base.base))
    elif isinstance(item, f.Index) and array:
        ranges = [_indexes(one, dim, {}) for one, dim in zip(item.subscripts, array.dims, strict=True)]
        for subscripts in itertools.product(*reversed(ranges)):
            yield replace(item, rank=0, subscripts=tuple(map(integer, reversed(subscripts))))
    elif array and array.rank:
        yield from (_element(item, place) for place in range(count(item) or 0))
    elif isinstance(item, f.Component | f.Substring):
        yield from (replace(item, rank=0, base=one) for one in _scalars(item.base))


def _indexes(subscript: f.Expr | f.Triplet, dim: f.Dim, known: Known) -> range:
    ends = (
        (subscript, subscript, None)
        if isinstance(subscript, f.Expr)
        else (subscript.lower, subscript.upper, subscript.step)
    )
    first, last = fold(ends[0] or dim.lower, known), fold(ends[1] or dim.upper, known)
    step = fold(ends[2], known) if ends[2] else 1
    if first is None or last is None or not step:
        raise ValueError
    return range(first, last + (1 if step > 0 else -1), step)
