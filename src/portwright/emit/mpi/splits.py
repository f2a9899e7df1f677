"""A split statement: its description, the user's code with local bounds, and the values that leave it."""

import re
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from typing import Literal

from portwright.analysis.facts import Guard, LoopFacts, Reduction
from portwright.analysis.spelling import joined
from portwright.emit import guards_c
from portwright.emit.fortran_line import Line, line_of
from portwright.emit.guards import HEADER, Guarded, guarded, include_runtime, refusals
from portwright.emit.mpi import calls
from portwright.emit.mpi.actions import as_block, write_line
from portwright.emit.mpi.calls import call
from portwright.emit.mpi.text import arguments_at
from portwright.emit.openmp import clauses, headers
from portwright.emit.scans import footprints
from portwright.emit.site import Site
from portwright.emit.writer import writer_at
from portwright.ir import tree as t
from portwright.ir.printer import UnprintableError
from portwright.ir.printer_c import AND, CPrinter
from portwright.plan import profit
from portwright.plan.directives import Directive, needs_heap, stored_type
from portwright.plan.mpi.model import Gather, Shifted, Split
from portwright.source.edits import Edit
from portwright.source.files import Language

_MINE = "pw_mine"
_C_OPERATIONS = {
    "+": "SUM", "*": "PROD", "min": "MIN", "max": "MAX", "&&": "LAND", "||": "LOR", "&": "BAND", "|": "BOR", "^": "BXOR"
}  # fmt: skip
_FORTRAN_OPERATIONS = {"&&": "and", "&": "and", "||": "or", "|": "or", "^": "xor"}
_FAMILIES = {"int": "integer", "bool": "logical"}
_OVERALL = {"sum": "+", "dot_product": "+", "maxval": "max", "minval": "min"}


@dataclass(frozen=True)
class Style:
    """With `exact`, sums keep the serial order. An "observed" port records what it writes, and so does the "original",
    whose loops keep their bounds and which is right on one rank only."""

    exact: bool = False
    threads: bool = False
    purpose: Literal["port", "observed", "original"] = "port"


@dataclass(frozen=True)
class _Value:
    """A variable or array that leaves a loop, as arguments for the runtime."""

    arguments: tuple[str, ...]
    suffix: str = ""


def takes_threads(split: Split, style: Style) -> bool:
    facts = split.facts
    if not (style.threads and facts) or (style.exact and split.reorders):
        return False
    if getattr(split.statement, "form", "") == "concurrent":
        return False
    return all(one.form == "variable" for one in facts.reductions) and not any(map(needs_heap, facts.private))


class SplitText:
    """Raises `UnprintableError`."""

    def __init__(self, site: Site, split: Split, style: Style, number: int = 0) -> None:
        self._site, self._split, self._style, self._number = site, split, style, str(number)
        self._writer, self._start = site.writer(), 0
        self._chained = style.exact and split.reorders

    def written(self, gathers: Sequence[Gather] = (), inner: Sequence[Edit] = ()) -> Guarded:
        """`inner` are other edits inside the statement."""
        site, facts, statement = self._site, self._split.facts, self._split.statement
        guard = self._split.guard
        with ExitStack() as stack:
            if not (site.fortran or site.in_block) or _scans(guard):
                stack.enter_context(self._writer.nested("{", "}"))
            if isinstance(owner := site.region.statements[0], t.If) and not isinstance(statement, t.If):
                self._start = stack.enter_context(as_block(self._writer, site.file, owner))
            self._lines(*(calls.gather(site, one) for one in gathers))
            if facts and isinstance(statement, t.Loop):
                self._loop(statement, facts, [*inner, *refusals(site, guard.inactive)[0]])
            elif self._split.sums:
                self._sums()
            else:
                self._assignment()
        result = guarded(site, Guard(fixed=guard.fixed, inactive=guard.inactive), self._writer.text())
        if _scans(guard):
            return Guarded(result.text, (*result.support, *include_runtime(site.file)), (HEADER,))
        return result

    def _lines(self, *lines: str) -> None:
        for line in lines:
            self._writer.line(line)

    def _call(self, name: str, *arguments: str) -> None:
        self._writer.line(call(self._site, name, *arguments))

    def _describe(self, start: str, guard: Guard | None = None) -> None:
        site, split = self._site, self._split
        for lines in dict.fromkeys(tuple(calls.describe(site, use)) for use in split.uses):
            self._lines(*lines)
        if guard:
            self._conditions(guard)
        if (split.in_order or self._chained or self._style.purpose == "original") and not split.sums:
            self._call("in_order")
        if self._style.purpose == "observed":
            self._call("skew")
        self._call(start)

    def _observe(self, values: Sequence[_Value] = ()) -> None:
        if self._style.purpose != "port":
            self._call("observe", self._number)
            for value in values:
                self._call(
                    "observe" if self._site.fortran else f"observe_value{value.suffix}", self._number, *value.arguments
                )

    # Loops

    def _loop(self, loop: t.Loop, facts: LoopFacts, inner: Sequence[Edit]) -> None:
        site = self._site
        header = self._fortran_header(loop) if site.fortran else self._c_header(loop)
        self._describe("exchange", self._split.guard)
        sums = [(one, self._reduced(one)) for one in facts.reductions]
        lasts = [self._value(_whole(one.var), one.count) for one in facts.private if one.last]
        for reduction, value in sums:
            self._begin(reduction, value)
        code = site.code([*inner, *[header] * (self._style.purpose != "original")])
        with self._each_part(braced=takes_threads(self._split, self._style)):
            if takes_threads(self._split, self._style):
                self._on_threads(loop, facts, code)
            else:
                self._writer.paste(code)
        chained = [value for reduction, value in sums if self._chained and reduction.reorders]
        for value in chained:
            self._call(f"pass_turn{value.suffix}", *value.arguments)
        for reduction, value in sums:
            if value not in chained:
                self._combine(reduction, value)
        for value in (*chained, *lasts):
            self._call(f"take_last{value.suffix}", *value.arguments)
        self._observe([*(value for _, value in sums), *(value for value in lasts if not value.suffix)])

    def _each_part(self, *, braced: bool = False) -> ExitStack:
        stack = ExitStack()
        if self._site.fortran:
            stack.enter_context(self._writer.nested("do while (pw_next_part())", "end do"))
        else:
            stack.enter_context(self._writer.nested(f"PW_EACH_PART({_MINE}){' {' * braced}", "}" * braced))
        return stack

    def _fortran_header(self, loop: t.Loop) -> Edit:
        site = self._site
        line, step = line_of(site.file, loop.header), site.show(loop.step)
        if loop.form == "concurrent":
            return self._concurrent_header(self._split.level or loop, line)
        self._call("split", *headers.bounds(site, loop), *[step] * (step != "1"))
        outline = headers.do_statement(site, loop).outline
        start = outline.index("=") + 1
        end = [found.start() for found in re.finditer(",|$", outline) if found.start() > start][1]
        writer = writer_at(site.file, loop.span, site.language)
        write_line(writer, line, [(start, end, "pw_first(), pw_last()")])
        return Edit(loop.header.file, loop.header.start, loop.header.end, writer.text())

    def _concurrent_header(self, level: t.Loop, line: Line) -> Edit:
        site, header = self._site, level.header
        named = re.compile(rf"(?:.*::)?{level.index.name.lower()}=(?!=)")
        items = line.arguments(line.text.index("concurrent(") + len("concurrent"))
        ranges = [(found.end(), end) for start, end in items if (found := named.match(line.text, start, end))]
        if not ranges or line.labelled:
            raise UnprintableError("a DO CONCURRENT that has a label or comes from a macro")
        first, last, step = map(site.show, (level.start, level.stop, level.step))
        self._call("split", first, last, *[step] * (step != "1"))
        writer = writer_at(site.file, header, site.language)
        write_line(writer, line, [(*ranges[0], "pw_first():pw_last()" + f":{step}" * (step != "1"))])
        return Edit(header.file, header.start, header.end, writer.text())

    def _c_header(self, loop: t.Loop) -> Edit:
        site, header = self._site, loop.header
        text = site.file.text(header)
        parts = arguments_at(text, text.find("("), ";") if header.exact and text.startswith("for") else []
        if loop.form == "range" and (colon := re.search(r"(?<!:):(?!:)\s*", text)) and len(parts) == 1:
            self._call("split", "0", site.show(loop.stop))
            local = f"{text[: colon.end()]}pw_slice({text[colon.end() : parts[0][1]]}, {_MINE}))"
            return Edit(header.file, header.start, header.end, local)
        index = loop.index.name
        start = re.compile(rf"\b{re.escape(index)}\s*=\s*").search(text, *parts[0]) if len(parts) == 3 else None
        if start is None or len(arguments_at(f"({text[slice(*parts[0])]})", 0)) > 1:
            raise UnprintableError("a header that comes from a macro, or sets more than its index")
        first, stop = headers.bounds(site, loop)
        amount = profit.estimate(loop.step)
        step = f"{amount:.0f}" if profit.is_literal(loop.step) else site.show(loop.step)
        downward = loop.test in (">", ">=") or (loop.test == "!=" and (amount or 0) < 0)
        end = stop + {"<=": " + 1", ">=": " - 1"}.get(loop.test, "")
        self._call(*(("split", first, end) if step == "1" else ("split_by", first, end, step)))
        local = (
            f"{text[: start.end()]}{_MINE}.first; {index} {'>' if downward else '<'} {_MINE}.end{text[parts[1][1] :]}"
        )
        return Edit(header.file, header.start, header.end, local)

    def _conditions(self, guard: Guard) -> None:
        site, extra = self._site, self._split.conditions
        if site.fortran:
            if guard.apart or guard.distinct_rows:
                raise UnprintableError("a guard on addresses, which Fortran does not have")
            for number, condition in enumerate((*guard.conditions, *extra)):
                self._lines("if (pw_is_split()) " * bool(number) + call(site, "only_if", site.show(condition)))
            return
        printer = CPrinter(cpp=site.language is Language.CPP)
        if _scans(guard):
            tests = guards_c.measured_tests(site, guard, self._writer)
        else:
            tests = [printer.show(condition).within(AND) for condition in guard.conditions]
            for pair in guard.apart:
                ends = (site.show(end) for side in (pair.left, pair.right) for end in (side.first, side.last))
                test = f"pw_disjoint({', '.join(ends)})"
                same = pair.same and joined("==", list(pair.same))
                tests.append(f"({site.show(replace(same, type=t.BOOL))} || {test})" if same else test)
        for left, right, may_be_equal in self._split.distinct:
            one, other = calls.start_of(site, left), calls.start_of(site, right)
            tests.append(
                f"({one} == {other} || pw_distinct({one}, {other}))" if may_be_equal else f"pw_distinct({one}, {other})"
            )
        if tests := list(dict.fromkeys([*tests, *(printer.show(condition).within(AND) for condition in extra)])):
            guards_c.write_conjunction(self._writer, "pw_only_if(", tests, ");")

    def _on_threads(self, loop: t.Loop, facts: LoopFacts, code: str) -> None:
        """Where the guard fails, or the loop is empty, the original runs without a directive."""
        site, writer = self._site, self._writer
        sharing = clauses.sharing(site, Directive(loop, facts))
        if sharing.declared:
            raise UnprintableError("a reduction that is not built in")
        tested = self._split.guard.at_run_time or bool(self._split.distinct) or bool(sharing.last)
        name = "parallel do" if site.fortran else "parallel for"
        with ExitStack() as stack:
            if tested:
                stack.enter_context(writer.nested("if (pw_is_split()) " + ("then" if site.fortran else "{")))
            parts = [name, *clauses.listed("private", sharing.private), *sharing.exchange_clauses(), "schedule(static)"]
            writer.directive(" ".join(parts))
            writer.paste(code)
        if tested:
            with writer.nested(*(("else", "end if") if site.fortran else ("} else {", "}"))):
                site.write_fallback(writer)

    def _reduced(self, reduction: Reduction) -> _Value:
        target = reduction.target
        return self._value(_whole(target.var) if isinstance(target, t.Ref) else target, reduction.count)

    def _value(self, place: t.Expr, count: t.Expr | None) -> _Value:
        site = self._site
        if site.fortran:
            endless = getattr(place.type, "shape", "") == "assumed-size"
            if endless and count is None:
                raise UnprintableError("an array of assumed size")
            return _Value((site.show(place) + (f"(:{site.show(count)})" if endless and count else ""),))
        if not isinstance(place.type, t.Array | t.Pointer):
            return _Value((site.show(place),))
        count = count if isinstance(place.type, t.Pointer) else None
        return _Value((calls.start_of(site, place), calls.bytes_of(site, place, count)), "_array")

    def _begin(self, reduction: Reduction, value: _Value) -> None:
        """The first value of a sum is counted on one rank only."""
        name = value.arguments[0]
        if self._chained and reduction.reorders:
            self._call(f"await_turn{value.suffix}", *value.arguments)
        elif reduction.op in ("+", "*", "^") and value.suffix:
            self._call("count_once", *value.arguments)
        elif reduction.op in ("+", "*", "^") and self._site.fortran:
            nothing = ".false." if reduction.element.kind == "bool" else int(reduction.op == "*")
            self._lines(f"if (.not. pw_leads()) {name} = {nothing}")
        elif reduction.op in ("+", "*", "^"):
            self._lines(f"if (!pw_leads()) {name} = {int(reduction.op == '*')};")

    def _combine(self, reduction: Reduction, value: _Value) -> None:
        op, kind = reduction.op, reduction.element.kind
        if self._site.fortran:
            self._call(
                "combine", *value.arguments, f"'{_FORTRAN_OPERATIONS.get(op, op)}'", f"'{_FAMILIES.get(kind, kind)}'"
            )
            return
        op = "||" if kind == "bool" and op == "+" else op
        first, *size = value.arguments
        element, depth = getattr(reduction.target.type, "target", reduction.target.type), int(bool(size))
        depth -= isinstance(element, t.Array) and not (isinstance(reduction.target.type, t.Pointer) and reduction.count)
        while isinstance(element, t.Array):
            element, depth = element.element, depth + 1
        self._call(f"combine{value.suffix}", first + "[0]" * depth, *size, f"MPI_{_C_OPERATIONS[op]}")

    # Fortran's array statements

    def _array_line(self) -> tuple[Line, list[tuple[int, int, str]]]:
        site, split = self._site, self._split
        line = line_of(site.file, site.region.span, strings=True)
        if self._style.purpose == "original":
            return line, []
        return line, [(*line.within(one.section.place.span), self._local(one)) for one in split.operands]

    def _local(self, operand: Shifted) -> str:
        site, section = self._site, operand.section
        offset = site.show(operand.offset)
        shift = "" if offset == "0" else f" - {offset[1:]}" if offset.startswith("-") else f" + {offset}"
        shown = [self._subscript(one) for one in section.subscripts]
        shown[operand.position] = f"pw_first(){shift}:pw_last(){shift}"
        return f"{site.show(section.array)}({', '.join(shown)})"

    def _subscript(self, one: t.Expr) -> str:
        if isinstance(one, t.Range):
            return ":".join(self._site.show(end) if end else "" for end in (one.lower, one.upper))
        return self._site.show(one)

    def _begin_array(self, start: str) -> None:
        assert self._split.bounds
        self._call(
            "split", *(re.sub(r"(bound\(\w+, \d), 8\)", r"\1)", self._site.show(end)) for end in self._split.bounds)
        )
        self._describe(start)

    def _assignment(self) -> None:
        site, writer, split = self._site, self._writer, self._split
        line, changes = self._array_line()
        target, *sources = (site.show(one.section.place) for one in split.operands)
        with (
            writer.nested(f"if (pw_conforms({target}, shape({sources[0]}))) then")
            if split.may_allocate
            else ExitStack()
        ):
            self._begin_array("exchange")
            with self._each_part():
                write_line(writer, line, changes, self._start)
            self._observe()
        if split.may_allocate:
            with writer.nested("else", "end if"):
                self._unsplit(line)
                self._call("distribute", target)

    def _unsplit(self, line: Line) -> None:
        self._lines(*dict.fromkeys(call(self._site, "gather", self._site.show(use.base)) for use in self._split.uses))
        write_line(self._writer, line, (), self._start)

    def _sums(self) -> None:
        line, changes = self._array_line()
        if self._chained:
            self._begin_array("take_block")
            self._observe()
            self._unsplit(line)
            return
        sums = []
        # Inner calls come first, and take their operands from a call around them.
        for start, end, arguments in reversed(list(line.calls(*_OVERALL))):
            if inside := [change for change in changes if start <= change[0] < end]:
                op, local = _OVERALL[line.text[start : arguments[0][0] - 1]], line.spelled(start, end, inside).lstrip()
                changes = [change for change in changes if change not in inside]
                sums.append((start, end, f"pw_overall('{op}', {local})"))
        self._begin_array("take_block")
        self._observe()
        write_line(self._writer, line, sums, self._start)


def _scans(guard: Guard) -> bool:
    return bool(guard.distinct_rows) or any(side.scans for side in footprints(guard))


def _whole(var: t.Var) -> t.Expr:
    """A variable, or what a C++ reference stands for."""
    ref = t.Ref(var.type, var.span, var)
    return t.Deref(stored_type(var), var.span, ref) if getattr(var.type, "reference", False) else ref
