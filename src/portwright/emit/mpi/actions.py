"""The action of a one-line IF, which must become a block before anything can be put around it."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

from portwright.emit import fortran_text
from portwright.emit.fortran_line import Line, line_of
from portwright.emit.writer import Writer
from portwright.ir import tree as t
from portwright.ir.printer import UnprintableError
from portwright.ir.walk import walk
from portwright.source.files import SourceFile


def owners_of_actions(function: t.Function) -> dict[t.Stmt, t.If]:
    tests = (node for node in walk(*function.body) if isinstance(node, t.If) and node.span.exact and not node.otherwise)
    return {
        one: test
        for test in tests
        for one in test.then
        if isinstance(one, t.Eval) and one.span.start == test.span.start
    }


def opening_of(file: SourceFile, block: t.If) -> t.If:
    """The same statement, with the span of its first lines alone."""
    span = block.span
    first = fortran_text.statements(file.data[span.start : span.end], file)[0]
    return replace(block, span=replace(span, end=span.start + first.end))


def action_start(line: Line) -> int:
    """Raises `UnprintableError` unless this is a one-line IF whose action is not rewritten for its file."""
    start = line.arguments(2)[-1][1] + 1 if line.text.startswith("if(") and not line.labelled else 0
    if not start or re.match(r"(open|inquire)\(|call(cpu_time|system_clock|date_and|random_)", line.text[start:]):
        raise UnprintableError("an IF statement that cannot become a block")
    return start


@contextmanager
def as_block(writer: Writer, file: SourceFile, owner: t.If) -> Iterator[int]:
    """What is written meanwhile runs under the condition. Gives where the action starts in its line."""
    line = line_of(file, owner.span, strings=True)
    start = action_start(line)
    with writer.nested(f"{line.spelled(0, start)} then", "end if"):
        yield start


def write_line(writer: Writer, line: Line, changes: Sequence[tuple[int, int, str]] = (), start: int = 0) -> None:
    for comment in line.comments:
        writer.comment(comment)
    writer.line(line.spelled(start, changes=changes))
