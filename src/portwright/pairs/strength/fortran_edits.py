"""One Fortran statement, written anew."""

import textwrap
from collections.abc import Callable

from portwright.emit.fortran_text import statements
from portwright.source.edits import Edit
from portwright.source.files import SourceFile, Span

_WIDTH = 60


def rewritten(file: SourceFile, span: Span, change: Callable[[str], str | None]) -> tuple[Edit, ...]:
    """`change` gets the statement at `span` in lower case and without blanks. Gives no edit if it declines, or if
    the statement shares a line or holds a string."""
    start = file.data.rfind(b"\n", 0, span.start) + 1
    end = file.data.find(b"\n", span.end - 1) + 1 or len(file.data)
    found = statements(file.data[start:end], file)
    if len(found) != 1 or "'" in found[0].text or b"\n#" in file.data[start:end]:
        return ()
    if (text := change(found[0].text)) is None:
        return ()
    pieces, label = [text[n : n + _WIDTH] for n in range(0, len(text), _WIDTH)], f"{found[0].label or '':<5} "
    joint = f"{file.newline}     &" if file.fixed_form else f"&{file.newline}&"
    return (Edit(file.path, start, end, label + joint.join(pieces) + file.newline),)


def directive_lines(file: SourceFile, text: str) -> str:
    joint = f"{file.newline}!$omp& " if file.fixed_form else f" &{file.newline}!$omp& "
    lines = textwrap.wrap(text, _WIDTH, break_long_words=False, break_on_hyphens=False)
    return "!$omp " + joint.join(lines) + file.newline
