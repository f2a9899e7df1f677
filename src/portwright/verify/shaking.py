"""The original text of a region with its sums rounded at random, to measure how much their rounding matters.

Another order of summation moves a sum about as far as its rounding error. Random rounding has no bias, so it
shows that error without changing the order of anything, and without relying on the analysis of dependences.
"""

import re
from collections.abc import Iterator, Sequence
from functools import cached_property

from portwright.analysis.updates import structure
from portwright.emit import fortran_text
from portwright.emit.candidate import Candidate, Region
from portwright.emit.fortran_line import line_of
from portwright.emit.helpers import HelperCopies, copy_name
from portwright.emit.openmp.sweeps import write_sums
from portwright.emit.openmp.vectors import HEADER as SIMD_HEADER
from portwright.emit.site import Site
from portwright.emit.writer import FortranWriter
from portwright.ir import tree as t
from portwright.ir.printer import UnprintableError
from portwright.ir.walk import loops_in, walk
from portwright.plan.maths import APPROXIMATE, maths_name
from portwright.plan.sweeps import long_sums
from portwright.run.project import Case, Result
from portwright.source.edits import Edit
from portwright.source.files import Language, decode
from portwright.verify.probe import PROBE_RECIPE, Probe, Subject, build_probe
from portwright.verify.probe_text import Variants
from portwright.verify.reference import Reference
from portwright.verify.table import Order


def _is_added(target: str, expr: t.Expr) -> bool:
    match expr:
        case t.Convert() | t.Unary(op="()" | "+"):
            return _is_added(target, expr.operand)
        case t.Binary(op="+"):
            return _is_added(target, expr.left) or _is_added(target, expr.right)
        case t.Binary(op="-"):
            return _is_added(target, expr.left)
    return structure(expr) == target


def _sums(site: Site) -> Iterator[tuple[t.Eval, t.Expr, t.Scalar]]:
    """Each statement that adds to one floating-point place over the iterations of some loop, with its type."""
    generic = bool(site.region.function.template_arguments)
    kinds = [("real", 32), ("real", 64), ("complex", 64), ("complex", 128)]
    for loop in loops_in(*site.region.statements):
        for node in walk(*loop.body):
            if not (isinstance(node, t.Eval) and isinstance(assign := node.expr, t.Assign)):
                continue
            place, kind = assign.target, assign.target.type
            if not (isinstance(kind, t.Scalar) and (generic or (kind.kind, kind.bits) in kinds)):
                continue
            if not (node.span.exact or site.fortran):
                continue
            parts = list(walk(place))
            if any(isinstance(part, t.Assign | t.Call | t.Opaque) for part in parts):
                continue
            if isinstance(loop, t.Loop) and any(isinstance(p, t.Ref) and p.var == loop.index for p in parts):
                continue
            key = structure(place)
            reads = sum(type(part) is type(place) and structure(part) == key for part in walk(assign.value))
            if (assign.op in ("+", "-") and not reads) or (
                not assign.op and reads == 1 and _is_added(key, assign.value)
            ):
                yield node, place, kind


def _c_edits(site: Site, statement: t.Eval, target: t.Expr, kind: t.Scalar) -> list[Edit]:
    span = statement.span
    place = site.file.text(target.span) if target.span.exact else site.show(target)
    # In C++ the overloads choose, since a template's type may differ between its instances.
    add = "pw_add" if site.language is Language.CPP else f"pw_add{kind.bits}"
    before = f"{{ __typeof__({place}) pw_old = {place}; {place} = 0; "
    after = f" {place} = {add}(pw_old, {place}); }}"
    if kind.kind == "complex" and not site.region.function.template_arguments:
        # Both languages let a complex number be read as an array of its two parts.
        part = "float" if kind.bits == 64 else "double"
        old, new = (f"(({part} *) &({name}))" for name in ("pw_old", place))
        after = "".join(f" {new}[{k}] = pw_add{kind.bits // 2}({old}[{k}], {new}[{k}]);" for k in (0, 1)) + " }"
    return [Edit(span.file, span.start, span.start, before), Edit(span.file, span.end, span.end, after)]


def _fortran_edits(site: Site, statement: t.Eval, target: t.Expr, kind: t.Scalar) -> list[Edit]:
    """The assignment may have a label, follow a one-line IF, or share its line."""
    file, span, place = site.file, statement.span, site.show(target)
    start = re.compile(rf"(if\(\.*\))?{re.escape(re.split(r'[(%]', place)[0].lower())}[(%=]")
    lines = fortran_text.statements(file.data[span.start : span.end], file) if span.file == file.path else []
    found = [(one, match) for one in lines if (match := start.match(one.outline))]
    if len(found) != 1:
        return []
    own, match = found[0]
    bits = kind.bits // (1 + (kind.kind == "complex"))
    add = f"pw_add{bits}"
    total = f"{add}((pw_old), ({place}))"
    if kind.kind == "complex":
        total = f"cmplx({add}(real(pw_old), real({place})), {add}(aimag(pw_old), aimag({place})), {bits // 8})"
    opening, closing = (FortranWriter(file, span) for _ in range(2))
    declarations = f"{kind.kind}({bits // 8}) pw_old", f"real({bits // 8}) {add}"
    for line in ("block", *declarations, f"pw_old = {place}", f"{place} = 0"):
        opening.line(line)
    for line in (f"{place} = {total}", "end block", *(["end if"] if match[1] else [])):
        closing.line(line)
    edits = []
    before = "then" if match[1] else "continue"
    headers = fortran_text.statements(file.data[site.region.span.start : span.start], file)
    if any((do := one.do) and do[1] and int(do[1]) == own.label for one in headers):
        if any(isinstance(node, t.Label) and node.name == str(own.label) for node in walk(*site.region.statements)):
            return []
        closing.line("continue", own.label)
        edits = [Edit(span.file, span.start + n, span.start + n + 1, " ") for n in own.label_positions]
    at, end = span.start + own.positions[len(match[1] or "")], span.start + own.end
    # The assignment keeps its columns, which matter in fixed form.
    margin = re.sub(r"[^\t]", " ", decode(file.data[file.data.rfind(b"\n", 0, at) + 1 : at]))
    edits.append(Edit(span.file, at, at, before + file.newline + opening.text() + margin))
    if own.ends_line:
        return [*edits, Edit(span.file, end, end, closing.text())]
    return [*edits, Edit(span.file, end, end + 1, file.newline + closing.text() + closing.margin)]


def _array_sums(site: Site, statement: t.Eval, update: tuple[t.Expr, t.Scalar] | None) -> Edit:
    """`sum` and `dot_product` as serial loops. With an `update`, the statement also adds their result to a place."""
    span, writer = statement.span, FortranWriter(site.file, statement.span)
    widths = {call.type.bits for call in long_sums(statement) if isinstance(call.type, t.Scalar)}
    if widths not in ({32}, {64}) or line_of(site.file, span).labelled:
        raise UnprintableError("sums of other widths, or a label")
    (bits,) = widths
    place = site.show(update[0]) if update and update[1] == t.Scalar("real", bits) else ""
    with writer.nested("block", "end block"):
        writer.line(f"real({bits // 8}) pw_old")
        writer.line(f"real({bits // 8}), external :: pw_add{bits}")
        for line in (f"pw_old = {place}", f"{place} = 0") if place else ():
            writer.line(line)
        adding = f"pw_add{bits}(({{total}}), real({{term}}, {bits // 8}))"
        write_sums(site, writer, statement, lambda *_: "", adding)
        if place:
            writer.line(f"{place} = pw_add{bits}((pw_old), ({place}))")
    return Edit(span.file, span.start, span.end, writer.text())


def _shaken_maths(site: Site, roots: Sequence[t.Stmt]) -> Iterator[Edit]:
    """Each result of the maths library times 1 or the next number, at random."""
    functions = {function.key: function for function in site.program.functions}
    for call in walk(*roots):
        if maths_name(call, functions) in APPROXIMATE and (at := call.span).exact and at.file == site.file.path:
            text = site.file.text(at)
            factor = f"(__typeof__({text}))(sizeof({text}) == 4 ? pw_add32(1, 6e-8f) : pw_add64(1, 1.1e-16))"
            yield from (Edit(at.file, at.start, at.start, "("), Edit(at.file, at.end, at.end, f" * {factor})"))


def shaken_calls(site: Site, candidate: Candidate) -> tuple[list[Edit], tuple[Edit, ...]]:
    """Edits for the calls whose rounding the candidate changes, and those that define shaken copies of its helpers."""
    vector_maths = SIMD_HEADER in candidate.headers

    def changes(helper: t.Function) -> list[Edit]:
        if not any(copy_name(helper, "") in edit.text for edit in candidate.support):
            return []
        own = (
            Site(site.program, Region(helper, (s,), s.span)) for s in helper.body if any(loops_in(s)) and s.span.exact
        )
        sums = [edit for part in own for edit in _shaken_sums(part)]
        return [*sums, *(_shaken_maths(site, helper.body) if vector_maths else ())]

    # Regions may copy different helpers, so each has its own set.
    copies = HelperCopies(site.program, f"shaken{site.region.span.start}", "with its rounding shaken", changes)
    statements = site.region.statements
    edits = [
        *(_shaken_maths(site, statements) if vector_maths else ()),
        *copies.redirect(site.region.function, statements),
    ]
    return edits, tuple(copies.support)


def shaken_text(site: Site, calls: Sequence[Edit] = ()) -> str | None:
    """None if the region has no sum that can be rewritten, and there are no edits for its `calls`."""
    edits = [*_shaken_sums(site), *calls]
    return site.code(edits) if edits else None


def _shaken_sums(site: Site) -> list[Edit]:
    edits = []
    updates = {statement: (target, kind) for statement, target, kind in _sums(site)}
    for statement in (node for node in walk(*site.region.statements) if isinstance(node, t.Eval)):
        try:
            if site.fortran and long_sums(statement):
                edits.append(_array_sums(site, statement, updates.pop(statement, None)))
        except UnprintableError:
            continue
    for statement, (target, kind) in updates.items():
        try:
            edits += (_fortran_edits if site.fortran else _c_edits)(site, statement, target, kind)
        except UnprintableError:
            continue
    return edits


class ShakenRuns:
    """Runs of the original with the sums in some regions rounded at random. Nothing is built until one is needed."""

    def __init__(self, subject: Subject, reference: Reference, regions: Sequence[Region]) -> None:
        self._subject, self._reference, self._regions = subject, reference, regions

    @cached_property
    def _probe(self) -> Probe | None:
        texts = ((region, shaken_text(Site(self._subject.analysis.program, region))) for region in self._regions)
        variants = [Variants(region, (text,)) for region, text in texts if text]
        return build_probe(self._subject, variants, list, PROBE_RECIPE)[0] if variants else None

    def __call__(self, case: Case) -> Iterator[Result]:
        if probe := self._probe:
            orders, limit = dict.fromkeys(probe.regions, Order(1)), self._reference.limit(case, 40)
            for seed in (1, 2):
                yield probe.run(case, orders, {"OMP_NUM_THREADS": "1"}, limit, repeat=seed).result
