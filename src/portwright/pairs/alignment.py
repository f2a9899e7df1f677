"""Lines up two programs' text, which may differ in spacing, number formats and remarks about time and threads."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import pairwise
from typing import NamedTuple

from portwright.run.workers import cores
from portwright.verify import transcript
from portwright.verify.masking import TIME_WORDS
from portwright.verify.transcript import Masks, Number

_NOT_FINITE = re.compile(rb"(?i)[-+]?(nan|inf|infinity)")
_TRUTH = {b"T": (b"1", b"true"), b"F": (b"0", b"false")}
_THREADS = re.compile(rb"(?i)thread|\bcores?\b|processors")
_RANKS = re.compile(rb"(?i)\b(ranks|n?procs|processes|processors|tasks)\b")
_ALARM = re.compile(rb"(?i)fail|error|wrong|bad|invalid|mismatch|\bnot?\b|unsucc|incorrect|diverge|warn")
_ONLY_ABOUT_TIME = re.compile(
    rb"(?i)tim(e|ing)|(run|wall|cpu)time|elapsed|total|wall|clock|cpu|run|execution|comput\w+|kernel|serial|sequential"
    rb"|took|taken|used|spent|in|for|of|the|is|was|[mun]?s|(milli|micro)?sec(ond)?s?|[mg]?flops?|\W+"
)


class Word(NamedTuple):
    text: bytes
    row: int
    position: int


@dataclass(frozen=True)
class Manner:
    """How two sides' output is read. `across_languages`: one is Fortran, whose formats are not C's. `threads` is
    the count that the port ran on, or `ranks` for MPI. `timings` tells which of its tokens follow the clock."""

    across_languages: bool = False
    threads: int = 1
    timings: Callable[[], Masks] = dict
    ranks: int = 0


@dataclass
class Aligned:
    """`pairs` are the numbers spelled differently, up to the `mismatch`: the original's row, and both lines."""

    pairs: list[tuple[Word, Word]] = field(default_factory=list)
    mismatch: tuple[int, bytes | None, bytes | None] | None = None
    set_aside: list[bytes] = field(default_factory=list)


def value_of(text: bytes) -> Number | None:
    return Number(float(text), 0) if _NOT_FINITE.fullmatch(text) else transcript.number(text)


def words_of(line: bytes, row: int) -> list[Word]:
    words = [Word(text, row, position) for position, text in enumerate(transcript.tokens(line))]
    for sign, word in list(pairwise(words)):
        if sign.text in (b"-", b"+") and word.text.isalpha() and _NOT_FINITE.fullmatch(word.text):
            words[words.index(word)] = word._replace(text=sign.text + word.text)
            words.remove(sign)
    return words


class _Reader:
    def __init__(self, text: bytes) -> None:
        self.lines = text.split(b"\n")
        self.row = -1
        self.advance()

    def advance(self) -> None:
        self.row += 1
        while self.row < len(self.lines) and not self.lines[self.row].strip():
            self.row += 1

    @property
    def line(self) -> bytes | None:
        return self.lines[self.row] if self.row < len(self.lines) else None

    def words(self) -> list[Word]:
        return words_of(self.line or b"", self.row)


def align(stream: str, expected: bytes, actual: bytes, masks: Masks, manner: Manner) -> Aligned:
    return _Aligner(stream, expected, actual, masks, manner).run()


class _Aligner:
    def __init__(self, stream: str, expected: bytes, actual: bytes, masks: Masks, manner: Manner) -> None:
        self._stream, self._masks, self._manner = stream, masks, manner
        self._ours, self._theirs = _Reader(expected), _Reader(actual)
        self._result = Aligned()

    def run(self) -> Aligned:
        ours, theirs, result = self._ours, self._theirs, self._result
        while ours.line is not None or theirs.line is not None:
            if ours.line == theirs.line or self._match(ours.words(), theirs.words()):
                ours.advance()
                theirs.advance()
            elif theirs.line is not None and self._is_remark(theirs.line):
                result.set_aside.append(theirs.line)
                theirs.advance()
            elif ours.line is not None and self._is_only_a_timing(ours.words()):
                ours.advance()
            else:
                mismatch = ours.row, ours.line, theirs.line
                if not (self._manner.across_languages and self._match_rewrapped()):
                    result.mismatch = mismatch
                    break
        return result

    def _is_hidden(self, word: Word) -> bool:
        return word.position in self._masks.get((self._stream, word.row), ())

    def _match(self, ours: list[Word], theirs: list[Word]) -> bool:
        if not ours or not theirs:
            return False
        if len(ours) != len(theirs):
            differing = transcript.differing_tokens([w.text for w in ours], [w.text for w in theirs])
            return all(k < len(ours) and self._is_hidden(ours[k]) for k in differing) and len(theirs) < len(ours)
        pairs, counts_threads = [], False
        for a, b in zip(ours, theirs, strict=True):
            if a.text == b.text or self._is_hidden(a) or self._is_same_truth(a.text, b.text):
                continue
            if not (value_of(a.text) and value_of(b.text)):
                return False
            if a.text.isdigit() and self._is_thread_count(b):
                counts_threads = True
            else:
                pairs.append((a, b))
        self._result.pairs += pairs
        self._result.set_aside += [self._theirs.lines[theirs[0].row]] * counts_threads
        return True

    def _is_same_truth(self, a: bytes, b: bytes) -> bool:
        return self._manner.across_languages and (b in _TRUTH.get(a, ()) or a in _TRUTH.get(b, ()))

    def _is_thread_count(self, word: Word) -> bool:
        """A number that has the word "threads" within two tokens, and is their count."""
        ranks = self._manner.ranks
        if word.text not in ([b"%d" % ranks] if ranks else [b"%d" % self._manner.threads, b"%d" % cores()]):
            return False
        near = transcript.tokens(self._theirs.lines[word.row])[max(0, word.position - 3) : word.position + 3]
        return any(map((_RANKS if ranks else _THREADS).search, near))

    def _is_remark(self, line: bytes) -> bool:
        """A line that the port adds, in which every number is a timing or the count of threads."""
        counted = _RANKS if self._manner.ranks else _THREADS
        if _ALARM.search(line) or not (TIME_WORDS.search(line) or counted.search(line)):
            return False
        numbers = [word for word in self._theirs.words() if value_of(word.text)]
        others = [word for word in numbers if not self._is_thread_count(word)]
        timed = self._manner.timings().get((self._stream, self._theirs.row), frozenset()) if others else frozenset()
        return bool(numbers) and all(word.position in timed for word in others)

    def _is_only_a_timing(self, words: list[Word]) -> bool:
        shown = [word for word in words if not self._is_hidden(word)]
        return len(shown) < len(words) and all(_ONLY_ABOUT_TIME.fullmatch(word.text) for word in shown)

    def _match_rewrapped(self) -> bool:
        """List-directed output puts on one line what a loop of `printf` puts on many."""
        ours, theirs = self._ours.words(), self._theirs.words()
        while len(ours) != len(theirs):
            reader, words = (self._ours, ours) if len(ours) < len(theirs) else (self._theirs, theirs)
            reader.advance()
            if reader.line is None:
                return False
            words += reader.words()
        matched = self._match(ours, theirs)
        self._ours.advance()
        self._theirs.advance()
        return matched
