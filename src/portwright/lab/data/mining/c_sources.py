"""Functions, directed loops and MPI calls in C, C++ and CUDA."""

import re
from bisect import bisect_right
from collections.abc import Iterator

from portwright.engines.model.outlines import bare, pieces
from portwright.lab.data.mining.conditionals import blank, has_whole_conditionals, live
from portwright.lab.data.mining.findings import Finding, block, is_label, mpi_example
from portwright.lab.statements import MPI_NAME, Statement, code_words, lone_mpi_calls, statement_end

_CLASS = re.compile(r"(?:template\s*<[^{};]{0,300}>\s*)?\b(?:class|struct)\s+\w+\s*(?:final\s*)?(?::[^{};()]*)?(?=\{)")
_ACCESS = re.compile(r"\b(?:public|private|protected)\s*:(?!:)")
_OLD_PARAMETERS = re.compile(r"(?<=\))(?:\s*+\w+[\s*][\w\s*,\[\]]*+;)++\s*+(?=\{)")
_DIRECTIVE = re.compile(r"(?m)^[ \t]*#[ \t]*pragma[ \t]+omp\b(?:.*\\\n)*.*\n")
_ENDS_OF_CONDITIONALS = re.compile(r"(?:\s*#[ \t]*endif\b.*\n)*\s*")
_MPI_CALL = re.compile(rf"(?=MPI_[A-Z][a-z]){MPI_NAME}")


def findings(text: str) -> Iterator[Finding]:
    outline = _outline(text)
    starts = [0, *(found.end() for found in re.finditer("\n", text))]
    for piece in pieces(outline, False):
        line = bisect_right(starts, piece.start)
        own, code = text[piece.start : piece.end], outline[piece.start : piece.end]
        lines = (re.sub(r"\S", " ", text[max(starts[line - 1], piece.start - 80) : piece.start]) + own).split("\n")
        yield Finding("function", piece.name, line, block(lines))
        if "omp" in code:
            yield from _directed_loops(piece.name, line, own, code)
        if "MPI_" in code and (calls := _mpi_calls(own, code)):
            yield mpi_example(piece.name, line, lines, calls)


def _outline(text: str) -> str:
    """Of the same length, with every function at the top level and with braces that pair."""
    code = _CLASS.sub(lambda found: "extern" + blank(found[0][6:]), live(bare(text, False)))
    code = _ACCESS.sub(lambda found: blank(found[0]), code)
    return _OLD_PARAMETERS.sub(lambda found: blank(found[0]), code)


def _directed_loops(name: str, line: int, text: str, code: str) -> Iterator[Finding]:
    words = code_words(code)
    places = [word.start for word in words]
    for found in _DIRECTIVE.finditer(code):
        first = bisect_right(places, found.end() - 1)
        if first == len(words) or words[first].text != "for":
            continue
        start, after = code.rfind("\n", 0, words[first].start) + 1, statement_end(words, first)
        if after > len(words) or not _ENDS_OF_CONDITIONALS.fullmatch(code, found.end(), start):
            continue
        end = words[after - 1].end
        inner = map(_spelled, _DIRECTIVE.findall(code, start, end))
        if is_label(directive := _spelled(found[0]), inner) and has_whole_conditionals(code[start:end]):
            loop = _DIRECTIVE.sub("", text[start:end])
            yield Finding("directive", name, line + code.count("\n", 0, start), block(loop.split("\n")), directive)


def _spelled(directive: str) -> str:
    return " ".join(["#pragma", *directive.replace("\\\n", "").partition("pragma")[2].split()])


def _mpi_calls(text: str, code: str) -> list[Statement]:
    """None at all unless each call is a statement of its own, and not the body of another."""
    words = code_words(code)
    every = [at for at, word in enumerate(words[:-1]) if _MPI_CALL.fullmatch(word.text) and words[at + 1].text == "("]
    calls = [call for call in lone_mpi_calls(text, code) if _MPI_CALL.match(call.text)]
    are_free = all(words[at - 1 - 2 * (words[at - 1].text == "=")].text in ";{}:" for at in every)
    return calls if are_free and len(calls) == len(every) else []
