"""The scan by which the host finds a section's bounds."""

from contextlib import ExitStack

from portwright.emit.device.flags import conjunction, may_be_jumped_past
from portwright.emit.site import Site
from portwright.emit.writer import Writer
from portwright.ir import tree as t
from portwright.plan.device.model import Measure, Section, Stepping, Visit
from portwright.source.files import NOWHERE


def write_measure(site: Site, writer: Writer, section: Section) -> None:
    """Declares and sets the variables that the section's bounds name. In Fortran it must open a BLOCK."""
    if (measure := section.measure) is None:
        return
    last, start = measure.last.name, site.show(measure.start)
    if site.fortran:
        indices = (one.index.name for visit in measure.visits for one in visit.path if isinstance(one, Stepping))
        writer.line(f"integer(8) :: {', '.join(dict.fromkeys((last, *indices)))}")
        writer.line(f"{last} = {start} - 1")
    else:
        values = {**({measure.first.name: 0} if measure.first else {}), last: -1}
        opening = f"long {', '.join(values)}; " if may_be_jumped_past(site) else "long "
        writer.line(opening + ", ".join(f"{name} = {value}" for name, value in values.items()) + ";")
    for visit in measure.visits:
        (_fortran_visit if site.fortran else _c_visit)(site, writer, measure, visit)


def _fortran_visit(site: Site, writer: Writer, measure: Measure, visit: Visit) -> None:
    with ExitStack() as stack:
        for part in visit.path:
            if isinstance(part, Stepping):
                bounds = [site.show(bound) for bound in (part.first, part.last, part.step)]
                header = f"do {part.index.name} = {', '.join(bounds[:2] if bounds[2] == '1' else bounds)}"
                stack.enter_context(writer.nested(header, "end do"))
            else:
                stack.enter_context(writer.nested(f"if ({site.show(part)}) then", "end if"))
        values = ", ".join(f"int({site.show(subscript)}, 8)" for subscript in visit.greatest)
        writer.line(f"{measure.last.name} = max({measure.last.name}, {values})")


def _c_headers(site: Site, visit: Visit) -> list[str]:
    headers: list[str] = []
    tests: list[t.Expr] = []
    for part in (*visit.path, None):
        if isinstance(part, t.Expr):
            tests.append(part)
            continue
        headers += [f"if ({conjunction(site, tests)})"] if tests else []
        tests = []
        if part:
            name, step, index = part.index.name, site.show(part.step), t.Ref(t.LONG, NOWHERE, part.index)
            test = site.show(t.Binary(t.BOOL, NOWHERE, ">=" if part.downward else "<=", index, part.last))
            change = {"1": "++", "-1": "--"}.get(step, f" += {step}")
            headers.append(f"for (long {name} = {site.show(part.first)}; {test}; {name}{change})")
    return headers


def _c_visit(site: Site, writer: Writer, measure: Measure, visit: Visit) -> None:
    *outer, inner = _c_headers(site, visit) or [""]
    with ExitStack() as stack:
        for header in outer:
            stack.enter_context(writer.nested(header))
        stack.enter_context(writer.nested(f"{inner} {{".lstrip(), "}"))
        ends = [(measure.first, "<", one) for one in visit.least if measure.first]
        for end, op, subscript in (*ends, *((measure.last, ">", one) for one in visit.greatest)):
            passes = t.Binary(t.BOOL, NOWHERE, op, subscript, t.Ref(t.LONG, NOWHERE, end))
            writer.line(f"if ({site.show(passes)}) {end.name} = {site.show(subscript)};")
