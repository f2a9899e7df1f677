"""Statements in C and C++, found without a parser, since the text may be a fragment."""

import re
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from portwright.engines.model.outlines import bare
from portwright.ir.directives import closing
from portwright.source.tokens import Token, matching, tokens

_DEEPEST = 256
# The few functions that give a value, and not a status, are left out.
MPI_NAME = r"MPI_(?!Wtime|Wtick|Aint_|\w+_(?:f2c|c2f)\b)\w+"
_LONE_CALL = re.compile(rf"(?m)^[ \t]*(?:\w+[ \t]*=\s*)?({MPI_NAME}\s*(\([^;#]*\)))\s*;[ \t]*$")


class Statement(NamedTuple):
    """It fills the lines from `first` up to `end`, counted from 0."""

    first: int
    end: int
    text: str


def code_words(code: str) -> list[Token]:
    return [word for word in tokens(code) if not word.directive]


def statement_end(words: Sequence[Token], at: int, depth: int = 0) -> int:
    """The place of the word after the statement that starts `at`. It is past that if the statement is cut off."""
    if depth > _DEEPEST:  # Python's own limit depends on what else has run
        raise RecursionError
    if at >= len(words):
        return len(words) + 1
    keyword = words[at].text
    head = at + 1 + (keyword == "if" and _spelling(words, at + 1) == "constexpr")
    if keyword == "{":
        return end + 1 if (end := matching(words, at)) > at else len(words) + 1
    if keyword == "do":
        at = statement_end(words, at + 1, depth + 1)
    elif words[at].is_name and _spelling(words, head) == "(":
        body = matching(words, head) + 1
        # Before a brace, any other name is a macro for a loop.
        if keyword in ("for", "while", "switch", "if") or _spelling(words, body) == "{":
            end = statement_end(words, body, depth + 1)
            has_else = keyword == "if" and _spelling(words, end) == "else"
            return statement_end(words, end + 1, depth + 1) if has_else else end
    while at < len(words) and words[at].text != ";":
        if words[at].text == "}":
            return len(words) + 1
        at = (matching(words, at) if words[at].text in "({" else at) + 1
    return at + 1


def _spelling(words: Sequence[Token], at: int) -> str:
    return words[at].text if at < len(words) else ""


def lone_mpi_calls(text: str, code: str) -> Iterator[Statement]:
    """The calls whose lines hold nothing else, so that they can be taken out and put back. An assigned status is
    dropped. `code` is `text` with blanks for its comments and strings."""
    for found in _LONE_CALL.finditer(code):
        has_whole_comments = bare(text[found.start() : found.end()], False) == found[0]
        if has_whole_comments and closing(code, found.start(2)) == found.end(2) - 1:
            words = tokens(text[found.start(1) : found.end(1)])
            rest = (" " * (word.start > before.end) + word.text for before, word in pairwise(words))
            first = code.count("\n", 0, found.start())
            yield Statement(first, first + found[0].count("\n") + 1, words[0].text + "".join(rest))


def without_statements(lines: Sequence[str], taken: Sequence[Statement]) -> tuple[list[str], list[int]]:
    """The lines that are left, and for each statement the number of the one that it goes before."""
    removed = {number for one in taken for number in range(one.first, one.end)}
    kept = [line for number, line in enumerate(lines) if number not in removed]
    return kept, [1 + one.first - sum(number < one.first for number in removed) for one in taken]
