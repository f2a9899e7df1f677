"""Guards in C and C++."""

from contextlib import ExitStack
from itertools import accumulate

from portwright.analysis.facts import Apart, Footprint, Guard
from portwright.analysis.spelling import joined
from portwright.emit.scans import footprint_key, footprints, with_indices
from portwright.emit.site import Site
from portwright.emit.writer import Writer
from portwright.ir import tree as t
from portwright.ir.printer_c import AND, SUM, CPrinter
from portwright.source.files import NOWHERE, Language


def wrap(site: Site, guard: Guard, code: str) -> str:
    writer = site.writer()
    named = _named_footprints(site, guard)
    with ExitStack() as stack:
        if guard.fixed or named or not site.in_block:
            stack.enter_context(writer.nested("{", "}"))
        keyword = "static_assert" if site.language is Language.CPP else "_Static_assert"
        for condition in guard.fixed:
            writer.line(f'{keyword}({site.show(condition)}, "the parallel loop below relies on this");')
        tests = _tests(site, guard, named, writer) if guard.at_run_time else []
        if tests:
            write_conjunction(writer, "if (", tests, ") {")
            with writer.nested():
                writer.paste(code)
            with writer.nested("} else {", "}"):
                site.write_fallback(writer)
        else:
            writer.paste(code)
    return writer.text()


def measured_tests(site: Site, guard: Guard, writer: Writer) -> list[str]:
    """Declares and measures what the guard needs, and returns the tests that all have to pass."""
    return _tests(site, guard, _named_footprints(site, guard), writer)


def write_conjunction(writer: Writer, opening: str, tests: list[str], closing: str) -> None:
    """The conjunction of `tests`, with lines broken between them."""
    lines = [_without_outer_brackets(tests[0]) if len(tests) == 1 else tests[0]]
    for test in tests[1:]:
        if len(lines[-1]) + len(test) < 72:
            lines[-1] += f" && {test}"
        else:
            lines[-1:] = f"{lines[-1]} &&", test
    lines[-1] += closing
    writer.line(opening + lines[0])
    with writer.nested():
        for line in lines[1:]:
            writer.line("  " * (len(writer.step) == 2) + line)


def _without_outer_brackets(text: str) -> str:
    depths = list(accumulate((char == "(") - (char == ")") for char in text))
    return text[1:-1] if text.startswith("(") and all(depths[:-1]) else text


def _address(site: Site, place: t.Expr) -> str:
    return site.show(t.AddressOf(t.Pointer(place.type), NOWHERE, place))


def _span(site: Site, footprint: Footprint) -> str:
    return f"PW_SPAN({_address(site, footprint.first)}, {_address(site, footprint.last)})"


def _named_footprints(site: Site, guard: Guard) -> dict[object, Footprint]:
    """The footprints that get a variable: all of them, unless the whole test is short enough to read in place."""
    sides = footprints(guard)
    short = not any(side.scans for side in sides) and sum(len(_span(site, side)) for side in sides) <= 200
    return {} if short else {footprint_key(site, side): side for side in sides}


def _tests(site: Site, guard: Guard, named: dict[object, Footprint], writer: Writer) -> list[str]:
    """Writes what must be measured first, and returns the tests that all have to pass."""
    printer = CPrinter(cpp=site.language is Language.CPP)
    conditions = list(dict.fromkeys(printer.show(condition).within(AND) for condition in guard.conditions))
    names = {key: site.fresh(footprint.name) for key, footprint in named.items()}

    def value(footprint: Footprint) -> str:
        return names[footprint_key(site, footprint)] if named else _span(site, footprint)

    def apart(pair: Apart) -> str:
        left, right = sorted((pair.left, pair.right), key=lambda side: not _has_rows(side))
        if _has_rows(right):
            test = f"pw_rows_apart(&{value(left)}, &{value(right)})"
        elif _has_rows(left):
            test = f"pw_rows_avoid(&{value(left)}, {value(right)})"
        else:
            test = f"pw_apart({value(left)}, {value(right)})"
        if pair.same is None:
            return test
        first, second = (printer.show(pointer) for pointer in pair.same)
        if _target(first.type) != _target(second.type):
            first = printer.convert(first, t.Pointer(t.VOID, const_target=True))
        return f"({first.within(SUM)} == {second.within(SUM)} || {test})"

    written = (side for side in footprints(guard) if side.written or side in guard.distinct_rows)
    tests = [f"pw_rows_distinct(&{value(side)})" for side in written if _has_rows(side)]
    tests = list(dict.fromkeys([*tests, *map(apart, guard.apart)]))
    if not named:
        return conditions + tests or ["1"]
    safe = site.fresh("safe")
    indices = [site.fresh(stem) for stem in "ijklmnpq"[: max(len(side.scans) for side in named.values())]]
    with ExitStack() as stack:
        if conditions:
            write_conjunction(writer, f"int {safe} = ", conditions, ";")
            stack.enter_context(writer.nested(f"if ({safe}) {{", "}"))
        else:
            writer.line(f"int {safe};")
        for key, side in named.items():
            if _has_rows(side):
                writer.line(f"pw_rows {names[key]} = PW_NO_ROWS;")
            else:
                writer.line(f"pw_span {names[key]} = {'PW_NO_SPAN' if side.scans else _span(site, side)};")
        if indices:
            writer.line(f"long {', '.join(indices)};")
        for key, side in named.items():
            if side.scans:
                _write_scan(site, writer, with_indices(side, indices), names[key])
        write_conjunction(writer, f"{safe} = ", tests or ["1"], ";")
        for key, side in named.items():
            if _has_rows(side):
                writer.line(f"pw_rows_free(&{names[key]});")
    return [safe]


def _target(pointer: t.Type) -> t.Type:
    return pointer.target if isinstance(pointer, t.Pointer) else pointer


def _has_rows(footprint: Footprint) -> bool:
    return footprint.rows and bool(footprint.scans)


def _write_scan(site: Site, writer: Writer, footprint: Footprint, name: str) -> None:
    writer.comment("portwright: skip")
    with ExitStack() as stack:
        for scan in footprint.scans:
            index = scan.index.name
            test = site.show(t.Binary(t.BOOL, NOWHERE, "<=", t.Ref(t.LONG, NOWHERE, scan.index), scan.last))
            stack.enter_context(writer.nested(f"for ({index} = {site.show(scan.first)}; {test}; {index}++)"))
        if footprint.tests:
            stack.enter_context(writer.nested(f"if ({site.show(joined('&&', footprint.tests))})"))
        writer.line(f"{'pw_rows_add' if footprint.rows else 'pw_span_add'}(&{name}, {_span(site, footprint)});")
