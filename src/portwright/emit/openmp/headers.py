"""Tests on a loop's header, spelled as the source spells its bounds, and places to insert text."""

import re

from portwright.emit import fortran_text
from portwright.emit.fortran_text import Statement
from portwright.emit.site import Site, line_break
from portwright.emit.writer import writer_at
from portwright.ir import tree as t
from portwright.ir.printer import UnprintableError
from portwright.plan import profit
from portwright.source.edits import Edit
from portwright.source.files import NOWHERE, Span, decode


def _spelled(text: str, kind: t.Type) -> t.Expr:
    """Source text as an operand."""
    simple = re.fullmatch(r"[\w.]+(->\w+)*", text) and (text[0].isdigit() or not text.isupper())
    return t.Symbol(kind, NOWHERE, text if simple else f"({text})", 0)


def do_statement(site: Site, loop: t.Loop) -> Statement:
    """The loop's DO statement, with positions from the start of its header."""
    found = fortran_text.statements(site.file.data[loop.header.start : loop.header.end], site.file)
    matching = [statement for statement in found if (do := statement.do) and do[2] == loop.index.name.lower()]
    if len(matching) != 1 or loop.header.file != site.file.path:
        raise UnprintableError("a DO statement that comes from a macro or shares its line with its twin")
    return matching[0]


def bounds(site: Site, loop: t.Loop) -> tuple[t.Expr, t.Expr]:
    """The start and the stop. The source's own text stays right when a macro in it changes."""
    if site.fortran:
        statement = do_statement(site, loop)
        cuts = [match.start() for match in re.finditer("[=,]|$", statement.outline)]
        cuts = cuts[cuts.index(statement.outline.index("=")) :]
        spelling = decode(bytes(site.file.data[loop.header.start + position] for position in statement.positions))
        if "'" in statement.text or len(spelling) != len(statement.text):
            return loop.start, loop.stop
        start, stop = (spelling[cuts[n] + 1 : cuts[n + 1]] for n in (0, 1))
        return _fortran_operand(start, loop.start), _fortran_operand(stop, loop.stop)
    return _c_operand(site, loop, loop.start), _c_operand(site, loop, loop.stop)


def _fortran_operand(text: str, expr: t.Expr) -> t.Expr:
    if isinstance(expr, t.Convert) and not (
        isinstance(expr.operand.type, t.Scalar) and expr.operand.type.kind == "int"
    ):
        return expr
    return t.Symbol(expr.type, NOWHERE, text if re.fullmatch(r"[\w%]+", text) else f"({text})", 0)


def _c_operand(site: Site, loop: t.Loop, expr: t.Expr) -> t.Expr:
    if loop.form != "plain" or not (expr.span.exact and loop.header.contains(expr.span)):
        return expr
    text = site.file.text(expr.span)
    if "\n" in text or "/*" in text or '"' in text:
        return expr
    if isinstance(expr, t.Convert) and not text.isdigit():
        return t.Convert(expr.type, NOWHERE, _spelled(text, expr.operand.type))
    return _spelled(text, expr.type)


def always_runs(site: Site, loop: t.Loop) -> bool:
    if not all(map(profit.is_literal, (loop.start, loop.stop, loop.step))) or loop.form != "plain":
        return False
    start, stop = (site.show(bound) for bound in bounds(site, loop))
    if not (start.isdigit() and stop.isdigit()):
        return False
    return (int(stop) - int(start)) * (profit.estimate(loop.step) or 0) > 0


def runs(site: Site, loop: t.Loop, start: t.Expr | None = None) -> str:
    """Whether the loop would run an iteration from `start`, by default its own."""
    first, stop = bounds(site, loop)
    start = first if start is None else start
    if site.fortran and not profit.is_literal(loop.step):
        up, down = (site.show(t.Binary(t.BOOL, NOWHERE, test, start, stop)) for test in ("<=", ">="))
        return f"merge({up}, {down}, {site.show(loop.step)} > 0)"
    return site.show(t.Binary(t.BOOL, NOWHERE, loop.test, start, stop))


def continues(site: Site, loop: t.Loop) -> str:
    """Inside the loop: whether another iteration follows this one."""
    if loop.form != "plain":
        raise UnprintableError("a last value in a loop without an index")
    index = t.Ref(loop.index.type, NOWHERE, loop.index)
    kind = index.type if isinstance(index.type, t.Scalar) and index.type.bits >= 32 else t.INT
    step = loop.step.operand if isinstance(loop.step, t.Convert) else loop.step
    return runs(site, loop, t.Binary(kind, NOWHERE, "+", index, step))


def directive_before(site: Site, at: Span, text: str) -> Edit:
    """Puts a directive before a statement inside the site."""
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
    return Edit(at.file, at.start, at.start, writer.text() + ("" if site.fortran else line_break(site.file, at)))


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
