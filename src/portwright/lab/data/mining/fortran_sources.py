"""Procedures, directed loops and MPI calls in Fortran. Rows are always in free form."""

import re
from collections.abc import Iterator, Sequence
from itertools import pairwise

from portwright.engines.model.outlines import pieces
from portwright.lab.data.mining.conditionals import has_whole_conditionals, live
from portwright.lab.data.mining.findings import Finding, block, is_label, mpi_example
from portwright.lab.statements import Statement

_COLUMNS = 72
_CODE = re.compile(r"""(?:'[^']*'?|"[^"]*"?|[^!'"])*""")
_SENTINEL = re.compile(r"(?i)\s*!\$omp")
_BETWEEN_SEMICOLONS = re.compile(r"""(?:'[^']*'?|"[^"]*"?|[^;'"])+""")
_DO = re.compile(r"(?i)(?:\d+ )?(?:\w+ ?: ?)?do(?: ?(\d+)[ ,]*| |$)(?:\w+ ?=|while ?\(|concurrent ?\(|$)")
_END_DO = re.compile(r"(?i)(?:\d+ )?end ?do( \w+)?$")
_MPI_CALL = re.compile(r"(?i)\bcall mpi_\w+")


def free_form(text: str) -> str:
    """With each line in its place. Long lines are taken for code, unless only sequence numbers pass column 72."""
    lines = [re.sub(r"^(\d{0,5}) {0,4}\t([1-9])?", _untabbed, line) for line in text.split("\n")]
    tails = [line[_COLUMNS:] for line in lines if line[:1] in " 0123456789" and line[_COLUMNS:].strip()]
    numbered = all(re.fullmatch(r"[A-Z\d ]{7}\d\s*", tail) for tail in tails)
    latest = {False: 0, True: 0}
    for number, line in enumerate(lines):
        line = line[:_COLUMNS] if numbered and tails else line
        directive = line[:5].lower() in ("c$omp", "*$omp", "!$omp")
        if not directive and (line[:1] in "cCdD*#" or re.match(r"(?! {5}!)\s*(!|$)", line)):
            lines[number] = re.sub(r"^[cCdD*]", "!", line)
            continue
        head, rest = "!" + line[1:5] if directive else line[:5], line[6:]
        if continued := line[5:6].strip() not in ("", "0"):
            before = lines[latest[directive]]
            code, comment = _parted(before)
            # A full line may end inside a name, a number, an operator or a string.
            lines[latest[directive]] = f"{code}{' ' * (len(code) < _COLUMNS)}& {comment}".rstrip()
        lines[number], latest[directive] = f"{head}{'&' if continued else ' '}{rest}".rstrip(), number
    return "\n".join(lines)


def _untabbed(found: re.Match[str]) -> str:
    return f"{found[1]:<5}{found[2] or ' '}"


def _parted(line: str) -> tuple[str, str]:
    """Its code, and its comment."""
    sentinel = _SENTINEL.match(line)
    code = _CODE.match(line, sentinel.end() if sentinel else 0)
    assert code
    return line[: code.end()].rstrip(), line[code.end() :]


def _statements(lines: Sequence[str]) -> Iterator[Statement]:
    """Directives among them, each on one line and with single spaces."""
    first, text = 0, ""
    for number, line in enumerate(lines):
        if not (code := _parted(line)[0].strip()) or code[0] == "#":
            continue
        if text:
            code = _SENTINEL.sub("", code).lstrip()
            code = code[1:] if code.startswith("&") else f" {code}"
        else:
            first = number
        text += code.removesuffix("&")
        if not code.endswith("&"):
            yield Statement(first, number + 1, " ".join(text.split()))
            text = ""


def findings(text: str) -> Iterator[Finding]:
    lines = text.split("\n")
    statements = list(_statements(live(text).split("\n")))
    # A line for each statement. The first line keeps the text from passing for fixed form.
    outline = "\n".join(["x", *(statement.text for statement in statements)])
    for piece in pieces(outline, True):
        own = statements[outline.count("\n", 0, piece.start) - 1 : outline.count("\n", 0, piece.end)]
        if re.match(r"(?i)module \w+$", own[0].text):
            continue
        start, end = own[0].first, own[-1].end
        yield Finding("function", piece.name, start + 1, block(lines[start:end]))
        inner = next((place for place, one in enumerate(own) if one.text.lower() == "contains"), len(own))
        yield from _directed_loops(piece.name, lines, own[:inner])
        calls = [one for one in own if _MPI_CALL.search(one.text)]
        if calls and all(_MPI_CALL.match(one.text) and ";" not in one.text for one in calls):
            moved = [Statement(one.first - start, one.end - start, one.text) for one in calls]
            yield mpi_example(piece.name, start + 1, lines[start:end], moved)


def _directed_loops(name: str, lines: Sequence[str], statements: Sequence[Statement]) -> Iterator[Finding]:
    for place, (directive, loop) in enumerate(pairwise(statements), 1):
        if _SENTINEL.match(directive.text) and _DO.match(loop.text) and (end := _loop_end(statements[place:])):
            inner = (one.text for one in statements[place:] if one.first < end and _SENTINEL.match(one.text))
            source = block([line for line in lines[loop.first : end] if not _SENTINEL.match(line)])
            if is_label(directive.text, inner) and has_whole_conditionals(source):
                yield Finding("directive", name, loop.first + 1, source, directive.text.lower())


def _loop_end(statements: Sequence[Statement]) -> int:
    """The line after the loop that they start with; 0 if it has no end, or if more follows on its last line."""
    labels: list[str | None] = []
    for statement in statements:
        texts = list(filter(None, map(str.strip, _BETWEEN_SEMICOLONS.findall(statement.text))))
        for count, text in enumerate(texts, 1):
            label = text.partition(" ")[0].lstrip("0")
            if opened := _DO.match(text):
                labels.append(opened[1] and opened[1].lstrip("0"))
            elif label in labels[-1:]:
                labels = labels[: labels.index(label)]
            elif _END_DO.match(text):
                labels.pop()
            if not labels:
                return statement.end if count == len(texts) else 0
    return 0
