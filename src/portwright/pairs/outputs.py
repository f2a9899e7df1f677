"""Compares two programs' runs value by value, and names the first value that differs."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import Any

import numpy as np
from numpy.typing import NDArray

from portwright.pairs.alignment import Aligned, Manner, Word, align, value_of
from portwright.pairs.tolerance import Moved, Sample, judge_moved
from portwright.run.project import Result
from portwright.verify import transcript
from portwright.verify.arrays import Arrays, arrays_in, is_data
from portwright.verify.comparison import FLOOR_ULPS, Agreement, Answer, sampled, stable_scale, streams_of
from portwright.verify.rules import rules_of
from portwright.verify.transcript import Masks, Number, shown

_FINE = 2e-5
"""A last digit that is worth less than this share of its number may flip with the rounding."""
_USUAL_DECIMALS = 1.001e-6
_EPSILON = float(np.finfo(float).eps)

Decoder = Callable[[bytes, bytes], Arrays | None]
"""A file's arrays, given its content and the original's."""


@dataclass(frozen=True)
class Compared:
    """The original's `stream` differs at `row` and `column` if it is text, and in `array` if not. `coarse` says
    that only more digits could decide, and `unstable` that rounding moves the value too much."""

    agreement: Agreement = field(default_factory=lambda: Agreement(Answer.SAME))
    place: str = ""
    original: str = ""
    port: str = ""
    stream: str = ""
    row: int = -1
    column: int = 0
    array: str = ""
    is_text: bool = False
    coarse: bool = False
    unstable: bool = False
    set_aside: tuple[bytes, ...] = ()

    @property
    def answer(self) -> Answer:
        return self.agreement.answer

    def describe(self) -> str:
        why = f" ({self.agreement.detail})" * bool(self.agreement.detail)
        return f"{self.place}: the original has {self.original}, the port {self.port}{why}"


@dataclass(frozen=True)
class Expectation:
    """A run of the original. `families` has its runs under other rounding. With `exact`, no value may move; with
    `widened`, both programs were made to print all their digits."""

    result: Result
    masks: Masks
    families: Sequence[Iterable[Result]] = ()
    exact: bool = False
    widened: bool = False
    decoder: Decoder = arrays_in

    def samples(self, stream: str) -> list[Iterator[bytes]]:
        return [streams_of(runs, stream, self.result.status) for runs in self.families]


def merged(parts: Iterable[Compared]) -> Compared:
    """The first difference, else the first doubt, else the largest movement. Stops at a difference."""
    total = Compared()
    for part in parts:
        aside = (*total.set_aside, *part.set_aside)
        if part.answer is Answer.DIFFERENT:
            return replace(part, set_aside=aside)
        is_wider = part.answer is Answer.UNDECIDED or part.agreement.deviation >= total.agreement.deviation
        is_news = part.answer is Answer.UNDECIDED or part.agreement.moved
        total = replace(part if total.answer is Answer.SAME and is_wider and is_news else total, set_aside=aside)
    return total


def compare_outputs(expected: Expectation, actual: Result, manner: Manner) -> Compared:
    ours = expected.result
    if actual.timed_out:
        return Compared(Agreement(Answer.UNDECIDED), "the run", "ended", actual.describe())
    if actual.status != ours.status or actual.overflowed:
        return Compared(Agreement(Answer.DIFFERENT), "the run", ours.describe(), actual.describe())
    theirs = transcript.streams(actual)
    with np.errstate(all="ignore"):
        streams = transcript.streams(ours).items()
        return merged(_compare_stream(name, data, theirs.get(name), expected, manner) for name, data in streams)


def _compare_stream(
    name: str, ours: bytes | None, theirs: bytes | None, expected: Expectation, manner: Manner
) -> Compared:
    if ours == theirs:
        return Compared()
    if ours is None or theirs is None:
        states = ["no such file" if data is None else "written it" for data in (ours, theirs)]
        return Compared(Agreement(Answer.DIFFERENT), name, states[0], states[1])
    if is_data(ours):
        return replace(_compare_arrays(name, ours, theirs, expected), stream=name)
    aligned = align(name, ours, theirs, expected.masks, manner)
    found = _compare_numbers(name, ours, aligned, expected, manner)
    if aligned.mismatch and found.answer is not Answer.DIFFERENT:
        found = _mismatch(name, ours, aligned.mismatch, expected)
    return replace(found, stream=name, set_aside=tuple(aligned.set_aside))


def _mismatch(stream: str, text: bytes, at: tuple[int, bytes | None, bytes | None], expected: Expectation) -> Compared:
    row, ours, theirs = at
    agreement = Agreement(Answer.DIFFERENT)
    for sample in islice(next(iter(expected.samples(stream)), iter(())), 3):
        other = align(stream, text, sample, expected.masks, Manner()).mismatch
        if other and other[0] <= row:
            agreement = Agreement(Answer.UNDECIDED, "rounding alone changes such text too")
    return Compared(agreement, f"line {row + 1} of {stream}", shown(ours), shown(theirs), row=row, is_text=True)


def _digits_in_common(a: Number, b: Number) -> float | None:
    """If the coarser number is the finer one rounded, the worth of its last digit."""
    coarse, fine = sorted((a.unit or 1, b.unit or 1), reverse=True)
    return coarse if fine < coarse and abs(a.value - b.value) <= 0.501 * coarse + fine else None


def _is_equal(a: Word, b: Word, x: Number, y: Number) -> bool:
    if re.fullmatch(rb"[-+]?\d{1,400} [-+]?\d{1,400}", a.text + b" " + b.text):
        return int(a.text) == int(b.text)
    return x.value == y.value or (x.value != x.value and y.value != y.value)


def _compare_numbers(stream: str, text: bytes, aligned: Aligned, expected: Expectation, manner: Manner) -> Compared:
    pairs: list[tuple[Word, Word, Number, Number]] = []
    doubt = Compared()

    def at(a: Word, b: Word, agreement: Agreement) -> Compared:
        line = text.split(b"\n")[a.row]
        place = f"line {a.row + 1} of {stream}, " + (shown(line) if len(line) < 100 else f"token {a.position + 1}")
        return Compared(agreement, place, a.text.decode(), b.text.decode(), row=a.row, column=a.position)

    def too_coarse(a: Word, b: Word) -> Compared:
        return replace(at(a, b, Agreement(Answer.UNDECIDED, "too few digits are printed to decide")), coarse=True)

    for a, b in aligned.pairs:
        x, y = value_of(a.text), value_of(b.text)
        if not x or not y or _is_equal(a, b, x, y):
            continue
        if x.value == y.value:  # whole numbers beyond a double's precision
            return at(a, b, Agreement(Answer.DIFFERENT))
        last = _digits_in_common(x, y) if manner.across_languages or expected.widened else None
        if last is None:
            pairs.append((a, b, x, y))
        elif last > max(_USUAL_DECIMALS, _FINE * abs(x.value)) and doubt.answer is Answer.SAME:
            doubt = too_coarse(a, b)
    if not pairs:
        return doubt
    ours, theirs = (np.array([pair[side].value for pair in pairs]) for side in (2, 3))  # type: ignore[union-attr]
    choose = max if manner.across_languages else min  # `%g` drops zeros, so within a language the finer one tells
    units = np.array([choose(x.unit, y.unit) or max(x.unit, y.unit) for _, _, x, y in pairs])
    coarse = units > _FINE * np.abs(ours)
    floor = np.where(units > 0, _ulps(ours, theirs) + np.where(coarse, 0, 1.001 * units), 0) * (not expected.exact)
    if expected.widened and not expected.exact:  # an error norm that is zero by chance
        floor = np.where(ours == 0, _USUAL_DECIMALS, floor)
    places = [(a.row, a.position) for a, *_ in pairs]

    def family(texts: Iterator[bytes]) -> Iterator[Sample]:
        seen: list[bytes] = []
        for sample in texts:
            seen.append(sample)
            yield sampled(places, text, sample), stable_scale(stream, text[:20000], seen, expected.masks) or 1

    rules = rules_of(expected.result)
    flips = coarse & (np.abs(theirs - ours) <= 1.001 * units) & (not expected.exact) & (not rules.has_tolerance)
    moved = Moved(ours, np.where(flips, ours, theirs), floor, units > 0)
    agreement, k = judge_moved(moved, [family(texts) for texts in expected.samples(stream)], rules)
    if agreement.answer is not Answer.SAME:
        return replace(at(*pairs[k][:2], agreement), unstable=agreement.answer is Answer.UNDECIDED)
    if flips.any():
        return too_coarse(*pairs[int(np.argmax(flips))][:2])
    return doubt if doubt.coarse else Compared(agreement)


def _ulps(ours: NDArray[np.float64], theirs: NDArray[np.float64]) -> NDArray[np.float64]:
    """The least allowance. Neighbouring fractions that are both floats were surely computed as floats."""
    single = (ours.astype("f4") == ours) & (theirs.astype("f4") == theirs) & (np.abs(ours - theirs) < 1e-3)
    return np.abs(ours) * np.where(single, 4 * float(np.finfo("f4").eps), FLOOR_ULPS * _EPSILON)


def _compare_arrays(stream: str, ours: bytes, theirs: bytes, expected: Expectation) -> Compared:
    left, right = expected.decoder(ours, ours), expected.decoder(theirs, ours)
    if left is None:
        return Compared(Agreement(Answer.UNDECIDED), stream, "a file that its library cannot read", "another")
    if right is None:
        return Compared(Agreement(Answer.DIFFERENT), stream, "a readable file", "one that its library cannot read")
    decoded: dict[bytes, Arrays] = {}

    def family(name: str, texts: Iterator[bytes]) -> Iterator[NDArray[Any]]:
        for text in texts:
            if text not in decoded:
                decoded[text] = expected.decoder(text, ours) or {}
            if name in decoded[text] and decoded[text][name].shape == left[name].shape:
                yield decoded[text][name]

    def each() -> Iterator[Compared]:
        for name in (name for name in {**left, **right} if not rules_of(expected.result).ignores(name)):
            a, b = left.get(name), right.get(name)
            label = f"{stream}, {name}" if name else stream
            if a is None or b is None or (a.shape, a.dtype.kind, a.itemsize) != (b.shape, b.dtype.kind, b.itemsize):
                found = Compared(Agreement(Answer.DIFFERENT), label, _form(a), _form(b))
            else:
                found = _compare_array(label, a, b, [family(name, x) for x in expected.samples(stream)], expected)
            yield replace(found, array=name)

    return merged(each())


def _form(array: NDArray[Any] | None) -> str:
    return "nothing" if array is None else f"{' x '.join(map(str, array.shape)) or 1} of {array.dtype.name}"


def _compare_array(
    label: str, a: NDArray[Any], b: NDArray[Any], families: Sequence[Iterator[NDArray[Any]]], expected: Expectation
) -> Compared:
    ours, theirs = a.ravel(), b.ravel()
    cells = np.flatnonzero((ours != theirs) & ((ours == ours) | (theirs == theirs)))
    if not len(cells):
        return Compared()
    agreement, k = Agreement(Answer.DIFFERENT), 0
    if a.dtype.kind == "f":
        info, sizes = np.finfo(a.dtype), np.abs(ours[np.isfinite(ours) & (ours != 0)]).astype(float)
        typical = float(np.median(sizes)) if len(sizes) else 0
        x, y = ours[cells].astype(float), theirs[cells].astype(float)
        real = ~(np.fmax(np.abs(x), np.abs(y)) < info.tiny)  # in raw data, whole numbers read as tiny values
        floor = FLOOR_ULPS * float(info.eps) * np.fmax(np.abs(x), typical) * real * (not expected.exact)
        samples = [((each.ravel()[cells].astype(float), typical or 1) for each in family) for family in families]
        agreement, k = judge_moved(Moved(x, y, floor, real), samples, rules_of(expected.result))
    elif any((each.ravel()[cells] != ours[cells]).any() for family in families[:1] for each in islice(family, 3)):
        agreement = Agreement(Answer.UNDECIDED, "rounding alone changes these too")
    if agreement.answer is Answer.SAME:
        return Compared(agreement)
    index = ", ".join(str(int(each)) for each in np.unravel_index(cells[k], a.shape)) if a.ndim else ""
    count = f"{len(cells):,} of {len(ours):,} elements differ" * (len(ours) > 1)
    agreement = replace(agreement, detail="; ".join(filter(None, [agreement.detail, count])))
    values = str(ours[cells[k]]), str(theirs[cells[k]])
    return Compared(
        agreement, label + f"[{index}]" * bool(index), *values, unstable=agreement.answer is Answer.UNDECIDED
    )
