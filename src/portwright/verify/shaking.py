"""The original text of a region with its sums rounded at random, to measure how much their rounding matters.

Another order of summation moves a sum about as far as its rounding error. Random rounding has no bias, so it
shows that error without changing the order of anything, and without relying on the analysis of dependences.
"""

from collections.abc import Iterator, Sequence
from functools import cached_property

from portwright.analysis.updates import structure
from portwright.emit import fortran_text
from portwright.emit.candidate import Region
from portwright.emit.site import Site
from portwright.emit.writer import writer_at
from portwright.ir import tree as t
from portwright.ir.printer import UnprintableError
from portwright.ir.walk import loops_in, walk
from portwright.run.project import Case, Result
from portwright.source.edits import Edit
from portwright.source.files import Language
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


def _sums(site: Site) -> Iterator[tuple[t.Eval, t.Expr, int]]:
    """Each statement that adds to one real place over the iterations of some loop, with the place's width."""
    generic = bool(site.region.function.template_arguments)
    for loop in loops_in(*site.region.statements):
        for node in walk(*loop.body):
            if not (isinstance(node, t.Eval) and isinstance(assign := node.expr, t.Assign) and node.span.exact):
                continue
            place, kind = assign.target, assign.target.type
            if not (isinstance(kind, t.Scalar) and (generic or (kind.kind == "real" and kind.bits in (32, 64)))):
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
                yield node, place, kind.bits


def _edits(site: Site, statement: t.Eval, target: t.Expr, bits: int) -> list[Edit]:
    span = statement.span
    place = site.file.text(target.span) if target.span.exact and not site.fortran else site.show(target)
    if not site.fortran:
        # In C++ the overloads choose, since a template's type may differ between its instances.
        add = "pw_add" if site.language is Language.CPP else f"pw_add{bits}"
        before = f"{{ __typeof__({place}) pw_old = {place}; {place} = 0; "
        after = f" {place} = {add}(pw_old, {place}); }}"
    else:
        found = fortran_text.statements(site.file.data[span.start : span.end], site.file)
        if len(found) != 1 or found[0].label is not None:
            return []
        opening, closing = (writer_at(site.file, span, site.language) for _ in range(2))
        for line in ("block", f"real({bits // 8}) pw_old, pw_add{bits}", f"pw_old = {place}", f"{place} = 0"):
            opening.line(line)
        closing.line(f"{place} = pw_add{bits}((pw_old), ({place}))")
        closing.line("end block")
        before, after = opening.text(), closing.text()
    return [Edit(span.file, span.start, span.end, before + site.file.text(span) + after)]


def shaken_text(site: Site) -> str | None:
    """None if the region has no sum that can be rewritten."""
    edits = []
    for statement, target, bits in dict.fromkeys(_sums(site)):
        try:
            edits += _edits(site, statement, target, bits)
        except UnprintableError:
            continue
    return site.code(edits) if edits else None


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
