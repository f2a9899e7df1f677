"""The loop that a model of directives is asked about. It is found without a parser, since it may stand alone."""

import re
from collections.abc import Iterator

from portwright.engines.model.outlines import bare, pieces
from portwright.lab.statements import code_words, statement_end

_FOR = re.compile(r"\bfor\s*\(")
_DO = re.compile(r"(?im)^[ \t]*(?:\w+\s*:\s*)?(?:(do)\b(?!\s*[\d=])|end\s*do\b.*)")


def loop_count(text: str, fortran: bool) -> int:
    code = bare(text, fortran)
    return sum(map(bool, _DO.findall(code))) if fortran else len(_FOR.findall(code))


def main_nest(text: str, fortran: bool) -> tuple[int, int] | None:
    """The start and end of the nest with the most loops, or else the longest. One in a main program comes last."""
    mains = [piece for piece in pieces(text, fortran) if piece.is_main]

    def weight(span: tuple[int, int]) -> tuple[bool, int, int]:
        is_main = any(piece.start <= span[0] < piece.end for piece in mains)
        return not is_main, loop_count(text[span[0] : span[1]], fortran), span[1] - span[0]

    return max((_do_nests if fortran else _for_nests)(bare(text, fortran)), key=weight, default=None)


def _do_nests(code: str) -> Iterator[tuple[int, int]]:
    starts = []
    for found in _DO.finditer(code):
        if found[1]:
            starts.append(found.end() - len(found[0].lstrip()))
        elif starts and (start := starts.pop()) >= 0 and not starts:
            yield start, found.end()


def _for_nests(code: str) -> Iterator[tuple[int, int]]:
    words, after = code_words(code), 0
    for at, word in enumerate(words):
        if at >= after and word.text == "for":
            after = statement_end(words, at)
            yield word.start, words[after - 1].end if after <= len(words) else len(code)


def with_directive(text: str, start: int, directive: str) -> str:
    before = text[:start].rpartition("\n")[2]
    return text[:start] + (f"\n{directive}\n" if before.strip() else f"{directive}\n{before}") + text[start:]
