"""Keeps OpenMP that the original's build ignored from waking when the port is built with -fopenmp."""

import re
from collections.abc import Iterator, Sequence
from itertools import takewhile

from portwright.source.cuda import Change, changed
from portwright.source.files import decode, encode
from portwright.source.tokens import Token, matching, tokens

HIDE_MACRO = "#undef _OPENMP  // the original was built without OpenMP"

_OPERAND = re.compile(r'"\s*omp\b')
_SIMD = re.compile(r"omp\s+(declare\s+)?simd\b")


def directive_lines(data: bytes) -> list[int]:
    text = decode(data)
    return [text.count("\n", 0, first.start) + 1 for first, _ in _directives(text)]


def asleep(data: bytes, *, but_simd: bool) -> bytes:
    """With each directive as a comment, and every line in its place."""
    text = decode(data)
    found = (pair for pair in _directives(text) if not (but_simd and _SIMD.search(text, pair[0].start, pair[1].end)))
    return encode(changed(text, (_as_comment(text, *pair) for pair in found)))


def _as_comment(text: str, first: Token, last: Token) -> Change:
    written = text[first.start : last.end]
    if first.text == "#" and "\n" not in written and "/*" not in text[last.end :].partition("\n")[0]:
        return first.start, last.end, f"// {written}"
    return first.start, last.end, f"/* {written.replace('*/', '* /').replace('/*', '/ *')} */"


def _directives(text: str) -> Iterator[tuple[Token, Token]]:
    """The first and last word of `#pragma omp ...`, `_Pragma("omp ...")` and `PRAGMA(omp ...)`."""
    words = tokens(text) if re.search(r"\bomp\b", text) else []
    done = -1
    for at, word in enumerate(words):
        if at < 2 or at <= done:
            continue
        if word.text == "omp" and (words[at - 2].text, words[at - 1].text) == ("#", "pragma"):
            done = at + sum(1 for _ in takewhile(lambda each: not each.starts_line, words[at + 1 :]))
            yield words[at - 2], words[done]
        elif (first := _operator_around(words, at)) is not None:
            done = matching(words, first + 1)
            yield words[first], words[done]


def _operator_around(words: Sequence[Token], at: int) -> int | None:
    """Where the calls begin whose innermost argument starts at `at`, if that is a directive."""
    is_bare = words[at].text == "omp" and at + 1 < len(words) and words[at + 1].is_name
    if not is_bare and not _OPERAND.match(words[at].text):
        return None
    first = at
    while first >= 2 and words[first - 1].text == "(" and words[first - 2].is_name and not words[first - 1].heads_macro:
        first -= 2
    return first if first < at and (is_bare or "pragma" in words[first].text.lower()) else None
