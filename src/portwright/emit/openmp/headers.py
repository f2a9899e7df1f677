"""Tests on a loop's header, spelled as the source spells its bounds, and places to insert text."""

import re
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from itertools import pairwise

from portwright.emit import fortran_text
from portwright.emit.fortran_text import Statement
from portwright.emit.site import Site, line_break
from portwright.emit.writer import Writer, writer_at
from portwright.ir import tree as t
from portwright.ir.printer import UnprintableError
from portwright.ir.printer_c import SUM, CPrinter
from portwright.ir.printing import is_integer
from portwright.plan import profit
from portwright.source.edits import Edit
from portwright.source.files import NOWHERE, Language, Span, decode

_MIRRORED = {"<": ">", "<=": ">=", ">": "<", ">=": "<=", "!=": "!="}


def do_statement(site: Site, loop: t.Loop) -> Statement:
    """The loop's DO statement, with positions from the start of its header."""
    found = fortran_text.statements(site.file.data[loop.header.start : loop.header.end], site.file)
    matching = [statement for statement in found if (do := statement.do) and do[2] == loop.index.name.lower()]
    if len(matching) != 1 or loop.header.file != site.file.path:
        raise UnprintableError("a DO statement that comes from a macro or shares its line with its twin")
    return matching[0]


def _control(site: Site, loop: t.Loop) -> tuple[str, str, str]:
    """The start, the stop and Fortran's step, fit to be compared.

    The source's own text stays right when a macro in it changes.
    """
    if not site.fortran:
        return _c_operand(site, loop, loop.start), _c_operand(site, loop, loop.stop), ""
    statement = do_statement(site, loop)
    if "'" in statement.text or not all(map(_is_whole, (loop.start, loop.stop, loop.step))):
        raise UnprintableError("DO bounds that are not plain integers")
    cuts = [match.start() for match in re.finditer("[=,]|$", statement.outline)]
    cuts = cuts[cuts.index(statement.outline.index("=")) :]
    spelling = decode(bytes(site.file.data[loop.header.start + position] for position in statement.positions))
    first, stop, step, *_ = *(spelling[a + 1 : b] for a, b in pairwise(cuts)), "1"
    return first, stop, step


def _is_whole(expr: t.Expr) -> bool:
    return is_integer((expr.operand if isinstance(expr, t.Convert) else expr).type)


def _c_operand(site: Site, loop: t.Loop, expr: t.Expr) -> str:
    text = site.file.text(expr.span) if loop.form == "plain" and expr.span.exact else ""
    written = expr.operand if isinstance(expr, t.Convert) else expr
    changes_value = written is not expr and expr is loop.start and not text.isdigit()
    if not text or not loop.header.contains(expr.span) or changes_value or re.search('[\n"]', text):
        return CPrinter(cpp=site.language is Language.CPP).show(expr).within(SUM)
    arithmetic = not isinstance(written, t.Binary | t.Select) or getattr(written, "op", "") in ("+", "-", "*", "/", "%")
    return text if arithmetic else f"({text})"


def start(site: Site, loop: t.Loop) -> str:
    return _control(site, loop)[0]


def bounds(site: Site, loop: t.Loop) -> tuple[str, str]:
    return _control(site, loop)[:2]


def always_runs(site: Site, loop: t.Loop) -> bool:
    """Whether the header spells out bounds that leave room for an iteration."""
    if loop.form != "plain" or not profit.is_literal(loop.step):
        return False
    first, stop, _ = _control(site, loop)
    if not (first.isdigit() and stop.isdigit()):
        return False
    distance = (int(stop) - int(first)) * (profit.estimate(loop.step) or 0)
    return distance > 0 or (distance == 0 and loop.test in ("<=", ">="))


def runs(site: Site, loop: t.Loop, index: str | None = None) -> str:
    """Whether the loop would run an iteration with this value of its index, by default the first."""
    first, stop, step = _control(site, loop)
    index = index or first
    if site.fortran and not step.lstrip("+-").isdigit():
        return f"merge({index} <= {stop}, {index} >= {stop}, {step} > 0)"
    return f"{stop} {_MIRRORED[loop.test]} {index}" if index.isdigit() else f"{index} {loop.test} {stop}"


@contextmanager
def if_it_runs(site: Site, writer: Writer, loop: t.Loop, *, keeps_index: bool, braced: bool = False) -> Iterator[None]:
    """What is written meanwhile is skipped when the loop has no iteration. With `keeps_index`, the index then holds
    its start, as the loop would leave it. `braced` says that the caller puts braces around all of this."""
    with ExitStack() as stack:
        if not (site.fortran or braced or (site.in_block and not keeps_index)):
            stack.enter_context(writer.nested("{", "}"))
        if keeps_index:
            writer.line(f"{loop.index.name} = {start(site, loop)}{';' * (not site.fortran)}")
        test = runs(site, loop, loop.index.name if keeps_index else None)
        with writer.nested(*((f"if ({test}) then", "end if") if site.fortran else (f"if ({test}) {{", "}"))):
            yield


def continues(site: Site, loop: t.Loop) -> str:
    """Inside the loop: whether another iteration follows this one."""
    if loop.form != "plain":
        raise UnprintableError("a last value in a loop without an index")
    if site.fortran:
        step = _control(site, loop)[2]
        step = f"- {step[1:]}" if re.fullmatch(r"-\w+", step) else f"+ {step}" if step.isalnum() else f"+ ({step})"
        return runs(site, loop, f"{loop.index.name} {step}")
    index = t.Ref(loop.index.type, NOWHERE, loop.index)
    kind = index.type if isinstance(index.type, t.Scalar) and index.type.bits >= 32 else t.INT
    amount = loop.step.operand if isinstance(loop.step, t.Convert) else loop.step
    return runs(site, loop, site.show(t.Binary(kind, NOWHERE, "+", index, amount)))


def directive_before(site: Site, at: Span, text: str, *, family: str = "omp") -> Edit:
    """Puts a directive before a statement inside the site. One of another `family` must fit on a line."""
    if site.fortran:
        first = fortran_text.statements(site.file.data[at.start : at.end], site.file)[0]
        if first.label is not None or not first.ends_line:
            raise UnprintableError("a statement with a label, or on a shared line")
    elif not at.exact:
        raise UnprintableError("a statement that comes from a macro")
    if not site.region.span.contains(at):
        raise UnprintableError("a statement in another function")
    writer = writer_at(site.file, at, site.language)
    writer.directive(text)
    text = writer.text()
    if family != "omp":
        text = re.sub(r"(?i)\$omp", f"{family}$", text) if site.fortran else text.replace("omp", family, 1)
    if site.fortran or text.startswith("#"):
        return Edit(at.file, at.start, at.start, text + ("" if site.fortran else line_break(site.file, at)))
    # The statement shares its line with the one that controls it.
    blanks = len(before := site.file.data[max(0, at.start - 80) : at.start]) - len(before.rstrip(b" \t"))
    text = (text + line_break(site.file, at)).replace("\n", "\n" + writer.step)
    return Edit(at.file, max(at.start - blanks, site.region.span.start), at.start, text)


def at_top_of_body(site: Site, loop: t.Loop, lines: list[str]) -> list[Edit]:
    """Makes `lines` the first statements of the loop's body."""
    file, inside = site.file, loop.inside
    writer = writer_at(file, loop.span, site.language)
    with writer.nested():
        for line in lines:
            writer.line(line)
    if site.fortran:
        if not do_statement(site, loop).ends_line:
            raise UnprintableError("a DO statement on a shared line")
        return [Edit(file.path, loop.header.end, loop.header.end, writer.text())]
    if not (inside.exact and loop.header.exact):
        raise UnprintableError("a loop body that comes from a macro")
    margin = line_break(file, loop.span)
    text = margin + writer.step + writer.text()
    if file.data.startswith(b"{", inside.start):
        return [Edit(file.path, inside.start + 1, inside.start + 1, text)]
    opening = Edit(file.path, loop.header.end, loop.header.end, " {" + text)
    return [opening, Edit(file.path, inside.end, inside.end, margin + "}")]
