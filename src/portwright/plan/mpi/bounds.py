"""The least and greatest value of a subscript, as polynomials. What they rest on is proved or becomes a test."""

from collections.abc import Sequence

from portwright.analysis.poly import ONE, ZERO, Atom, Poly, at_least, operation, value_in_this_build
from portwright.analysis.region import RegionAnalysis
from portwright.analysis.trace import Scope

_MOST_ALTERNATIVES = 27


def depends_on(poly: Poly, index: Atom) -> bool:
    return index in poly.parts()


def coefficient(poly: Poly, index: Atom) -> Poly:
    return poly.coefficients().get((index,), ZERO)


def _replaced(poly: Poly, old: Atom, new: Poly) -> Poly:
    return poly.substitute(lambda atom: new if atom == old else Poly.of(atom))


class Bounds:
    """`assumed` collects what must not be negative, and `loose` says that a bound may not be reached.

    The loop `running`, if given, is known to make an iteration.
    """

    def __init__(self, region: RegionAnalysis, running: Scope | None = None) -> None:
        self._region, self._running = region, running
        self.positive: dict[Poly, None] = {}
        self.assumed: dict[Poly, None] = {}
        self.loose = False

    def is_proved(self, poly: Poly) -> bool:
        """Whether the polynomial cannot be negative."""
        if self._by_signs(poly, 3):
            return True
        if poly.constant is not None or poly.level:
            return False
        relations = self._region.relations
        bad = relations.holds(at_least(-ONE, poly))
        if (scope := self._running) and (step := scope.step.constant):
            bad = bad.intersect(relations.holds(at_least((scope.last - scope.first) * step, ZERO)))
        return self._region.conditions.impossible(bad)

    def _by_signs(self, poly: Poly, depth: int) -> bool:
        if poly.constant is not None:
            return poly.constant >= 0
        for factor in self._factors() if depth else ():
            quotient, rest = poly.divide(factor)
            if quotient != ZERO and self._by_signs(quotient, depth - 1) and self._by_signs(rest + quotient, depth - 1):
                return True
        return False

    def _factors(self) -> list[Poly]:
        found = list(self.positive)
        divided = (a.divide(b) for a in found for b in found if a != b)
        return found + [quotient for quotient, rest in divided if rest == ZERO and quotient.constant is None]

    def assume(self, poly: Poly) -> bool:
        if self.is_proved(poly):
            return True
        if poly.level or (value_in_this_build(poly) or 0) < 0 or not self._region.speller.can_spell(poly):
            return False
        self.assumed[poly] = None
        return True

    def sign(self, factor: Poly) -> int:
        """0 if it cannot be told. A stride in symbols is taken to have the sign that it seems to."""
        if factor.constant is not None:
            return 1 if factor.constant > 0 else -1
        stride = factor.primitive()
        if stride not in self.positive and not self.assume(stride - 1):
            return 0
        self.positive[stride] = None
        return 1 if (factor.divide(stride)[0].constant or 0) > 0 else -1

    def ends(self, poly: Poly, scopes: Sequence[Scope]) -> tuple[Poly, Poly] | None:
        low, high = self.end(poly, scopes, largest=False), self.end(poly, scopes, largest=True)
        return None if low is None or high is None else (low, high)

    def end(self, poly: Poly, scopes: Sequence[Scope], *, largest: bool) -> Poly | None:
        """Over all values of these loops' indices. Indices of other loops stay, but only as terms of their own."""
        for varying, factor in poly.coefficients().items():
            if len(varying) > 1:
                return None
            if varying and varying[0].kind != "index":
                sign = self.sign(factor)
                inner = self._end_of_atom(varying[0], scopes, largest=largest == (sign > 0)) if sign else None
                return None if inner is None else self.end(_replaced(poly, varying[0], inner), scopes, largest=largest)
        for scope in reversed(scopes):
            if (factor := coefficient(poly, scope.index)) != ZERO:
                if not (sign := self.sign(factor)):
                    return None
                upper, step = largest == (sign > 0), scope.step.constant
                self.loose |= step not in (1, -1)
                if step is None and not self.assume(scope.step - 1):
                    return None
                last = scope.last if upper == ((step or 1) > 0) else scope.first
                return self.end(_replaced(poly, scope.index, last), scopes, largest=largest)
        return poly

    def _end_of_atom(self, atom: Atom, scopes: Sequence[Scope], *, largest: bool) -> Poly | None:
        self.loose = True
        if atom.kind != "op" or atom.place is not None:
            return None
        if atom.op == ("min" if largest else "max"):
            moving = sorted(atom.args, key=lambda arg: -arg.level)
            return next((end for arg in moving if (end := self.end(arg, scopes, largest=largest)) is not None), None)
        if atom.op == "%" and not atom.args[1].level:
            return (atom.args[1] - 1 if largest else ZERO) if self._is_a_remainder(atom, scopes) else None
        if atom.op in ("/", "floordiv") and (atom.args[1].constant or 0) > 0:
            end = self.end(atom.args[0], scopes, largest=largest)
            return None if end is None or end.level else operation(atom.op, end, atom.args[1])
        return None

    def _is_a_remainder(self, atom: Atom, scopes: Sequence[Scope]) -> bool:
        """Whether `x % n` lies from 0 to n - 1."""
        dividend, period = atom.args
        inner = (dividend - period).atom
        if not self.assume(period - 1):
            return False
        if inner is not None and inner.op == "%" and inner.args[1] == period:
            return True
        outer = (self._running,) if self._running and self._running not in scopes else ()
        lowest = self.end(dividend, (*outer, *scopes), largest=False)
        return lowest is not None and self.assume(lowest)

    def alternatives(self, poly: Poly, scopes: Sequence[Scope]) -> list[Poly]:
        """Polynomials of which one equals this at each iteration, without the choices that make a boundary periodic."""
        found, waiting = list[Poly](), [poly]
        while waiting and len(found) + len(waiting) <= _MOST_ALTERNATIVES:
            one = waiting.pop(0)
            choices = ((atom, self._choices(atom, scopes)) for atom in one.atoms() if atom.level)
            if choice := next(((atom, values) for atom, values in choices if values), None):
                self.loose = True
                waiting += [_replaced(one, choice[0], value) for value in choice[1]]
            else:
                found.append(one)
        return [poly] if waiting else list(dict.fromkeys(found))

    def _choices(self, atom: Atom, scopes: Sequence[Scope]) -> list[Poly]:
        scope = self._running
        if atom.op == "select":
            test, then, otherwise = atom.args
            return [self._at_the_end(then, test, holds=True), self._at_the_end(otherwise, test, holds=False)]
        if scope is None or not depends_on(Poly.of(atom), scope.index):
            return []
        if atom.op in ("min", "max") and all(coefficient(arg, scope.index) in (ZERO, ONE) for arg in atom.args):
            return list(atom.args)
        if atom.op == "%" and not atom.args[1].level and self._is_a_remainder(atom, scopes):
            return self._wrapped(atom.args[0], atom.args[1], scopes)
        return []

    def _at_the_end(self, value: Poly, test: Poly, *, holds: bool) -> Poly:
        """In `i == 0 ? n - 1 : i - 1`, n - 1 is also i + n - 1, which only one rank needs."""
        scope, atom = self._running, test.atom
        if scope is None or value.level or atom is None or atom.op not in ("==0", ">=0"):
            return value
        difference = atom.args[0]
        if atom.op == "==0" and (inner := difference.atom) and inner.op in ("==0", ">=0"):
            return self._at_the_end(value, difference, holds=not holds)
        if atom.op == ">=0" and not holds:
            difference, holds = -difference - 1, True
        slope, index = coefficient(difference, scope.index).constant, Poly.of(scope.index)
        if not holds or slope not in (1, -1) or (only := index - difference * slope).level:
            return value
        last_of_them = scope.last if (slope > 0) == ((scope.step.constant or 0) > 0) else scope.first
        alone = atom.op == "==0" or (scope.step.constant is not None and only == last_of_them)
        return value + index - only if alone else value

    def _wrapped(self, dividend: Poly, period: Poly, scopes: Sequence[Scope]) -> list[Poly]:
        """A remainder is its dividend, or one period from it, where that stays near the range."""
        for inner in list(dividend.atoms()):
            if inner.op == "%" and inner.args[1] == period:
                dividend = _replaced(dividend, inner, inner.args[0])
        fixed = dividend.coefficients().get((), ZERO)
        if period.constant and fixed.constant is not None:
            dividend -= period * round(fixed.constant / period.constant)
        elif (turns := fixed.divide(period)[0]).constant:
            dividend -= period * turns
        ends = self.ends(dividend, scopes)
        if ends is None or not (self.assume(ends[0] + period) and self.assume(period * 2 - 1 - ends[1])):
            return []
        below, above = not self.is_proved(ends[0]), not self.is_proved(period - 1 - ends[1])
        return [dividend, *[dividend + period] * below, *[dividend - period] * above]
