"""Candidates that restructure a region's loops."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import cache

from portwright.analysis.program import Analysis
from portwright.analysis.quota import TooHardError, quota
from portwright.analysis.scop import Scop, Statement
from portwright.analysis.scops import find_scop
from portwright.emit.candidate import Candidate, Change, Region
from portwright.emit.guards import guarded
from portwright.emit.openmp.nests_bounds import Name, Printer, Sum
from portwright.emit.openmp.nests_code import Setting, build_nests
from portwright.emit.openmp.nests_hoist import hoist_bounds
from portwright.emit.openmp.nests_printer import CPrinter, FortranPrinter
from portwright.emit.openmp.nests_source import Quote, quote_statements
from portwright.emit.openmp.nests_tree import For, Nests, Run, code_in
from portwright.emit.site import Site
from portwright.ir import tree as t
from portwright.ir.printer import UnprintableError
from portwright.ir.walk import walk
from portwright.plan.dependences import shared_depth
from portwright.plan.schedule import Nest, Schedule, nests_in, statements_in
from portwright.plan.schedules import propose_schedules
from portwright.source.files import Language
from portwright.source.options import Options

_OPERATIONS = 5_000_000
_MOST_LINES_FOR_EACH_STATEMENT = 12
_FORTRAN_INTRINSICS = frozenset({"min", "max", "int", "mod", "modulo", "merge", "selected_int_kind"})


def restructured_candidates(analysis: Analysis, region: Region, options: Options) -> Iterator[Candidate]:
    """A few distinct candidates, the most promising first; none where the region is no scop."""
    scop = find_scop(analysis, region.function, region.statements)
    if scop is None:
        return
    try:
        site = Site(analysis.program, region)
        setting = _setting(site, scop)
    except UnprintableError:
        return
    seen: set[tuple[object, ...]] = set()
    for schedule in propose_schedules(scop, exact=options.exact):
        # Directives on the original give these, with a smaller diff.
        if set(_steps(schedule)) <= {"threads", "simd"}:
            continue
        try:
            with quota(_OPERATIONS):
                nests = build_nests(scop, schedule, setting)
            if (key := (nests.code, *nests.sizes.values())) not in seen:
                seen.add(key)
                yield _candidate(site, scop, schedule, nests, setting)
        except (TooHardError, UnprintableError):
            continue


def _setting(site: Site, scop: Scop) -> Setting:
    region = site.region
    quotes = _quotes(site, scop)
    named = set(_names(*region.function.body)) | {parameter.name.lower() for parameter in region.function.parameters}
    if site.fortran and named & _FORTRAN_INTRINSICS:
        raise UnprintableError("a variable that hides an intrinsic function")
    # A header's macro could capture a new name; a module's variable is safely hidden by it.
    for file in site.program.files.values():
        if file is site.file or (not site.fortran and b"define" in file.data):
            code = file.data if file is site.file else b" ".join(re.findall(rb"#\s*define\s+\w+", file.data))
            named |= set(re.findall(r"\w+", code.decode("latin-1").lower()))

    @cache
    def fresh(wish: str) -> str:
        stem = name = wish.lower() if site.fortran else wish
        number = 1
        while name.lower() in named:
            number += 1
            name = f"{stem}{number}"
        named.add(name.lower())
        return name

    inside = {node.var for node in walk(*region.statements) if isinstance(node, t.Declare)}
    inside |= {node.index for node in walk(*region.statements) if isinstance(node, t.Loop) and node.declares_index}
    parameters = {name: Sum.of(_parameter(site, value)) for name, value in scop.parameters.items()}
    return Setting(parameters, fresh, lambda var: var not in inside, lambda s: bool(quotes[s].held))


def _quotes(site: Site, scop: Scop) -> Mapping[Statement, Quote]:
    quotes = quote_statements(scop, site.file, site.region.span)
    if quotes is None:
        raise UnprintableError("text between the statements that is neither a loop nor a comment")
    return quotes


def _names(*nodes: t.Stmt) -> Iterator[str]:
    for node in walk(*nodes):
        match node:
            case t.Ref(var=t.Var(name=name)) | t.Symbol(name=name) | t.Call(name=name):
                yield name.lower()


def _parameter(site: Site, value: t.Expr) -> Name:
    kind = value.type
    if not (isinstance(kind, t.Scalar) and kind.kind == "int" and kind.signed and kind.bits in (32, 64)):
        value = t.Convert(t.LONG, value.span, value)
    text = site.show(value)
    is_operand = isinstance(value, t.Ref | t.Symbol | t.Member | t.Index) or re.fullmatch(r"(\(long\) ?)?\w+", text)
    return Name(text if is_operand else f"({text})", wide=value.type == t.LONG)


def _candidate(site: Site, scop: Scop, schedule: Schedule, nests: Nests, setting: Setting) -> Candidate:
    if sum(1 for _ in code_in(nests.code)) > 40 + _MOST_LINES_FOR_EACH_STATEMENT * len(scop.statements):
        raise UnprintableError("code too long to maintain")
    written = {node.statement for node in code_in(nests.code) if isinstance(node, Run)}
    split = {s for s in scop.statements if any(phase.statement in written for phase in s.phases)}
    if split & written:
        raise UnprintableError("a statement that is needed both whole and in phases")
    parts = (part for s in scop.statements for part in ([p.statement for p in s.phases] if s in split else [s]))
    quotes = _quotes(site, replace(scop, statements=tuple(parts)))
    loops = dict.fromkeys(s.loops[0] for s in scop.statements if s.loops)
    changes = tuple(Change(loop.id, _action(schedule, loop)) for loop in loops)
    summary = _action(schedule, None)
    bounds = Printer(setting.fresh("wide") if site.fortran else "")
    if site.fortran:
        nests = replace(nests, code=hoist_bounds(nests.code, bounds, setting.fresh))
    printer = FortranPrinter if site.language is Language.FORTRAN else CPrinter
    text, traced = (
        printer(site, site.writer(), bounds, quotes, count).text(nests, f"{summary[0].upper()}{summary[1:]}.")
        for count in (0, len(changes))
    )
    uses_runtime = re.search(r"\bpw_(min|max|floor_div)\(", text) is not None
    final, for_tests = (guarded(site, scop.guard, code, uses_runtime=uses_runtime) for code in (text, traced))
    reorders = any(isinstance(node, For) and node.reduction and _rounds(node) for node in code_in(nests.code))
    sizes = " x ".join(map(str, nests.sizes.values()))
    label = f"{summary} (tiles of {sizes})" if sizes else summary
    scratch = tuple(dict.fromkeys(v for s in scop.statements for v in (*s.private, *(loop.index for loop in s.loops))))
    return Candidate(
        label, final.text, for_tests.text, changes, reorders, True, final.support, final.headers, scratch=scratch
    )


def _rounds(loop: For) -> bool:
    updates = (node.statement.update for node in code_in(loop.body) if isinstance(node, Run))
    return any(update is None or update.reorders for update in updates)


def _action(schedule: Schedule, top: t.Loop | None) -> str:
    return "restructured: " + ", ".join(_steps(schedule, top) or ["kept as it was"])


def _steps(schedule: Schedule, top: t.Loop | None = None) -> list[str]:
    """What the schedule does to the statements under `top`, or to all; nothing if it cannot be faster."""
    paths = {s: [nest for nest in nests_in(schedule) if s in statements_in([nest])] for s in statements_in(schedule)}
    mine = {s: path for s, path in paths.items() if s.loops and top in (None, s.loops[0])}
    nests = [nest for path in mine.values() for nest in path]
    rows = [axis.rows[s] for s, path in mine.items() for nest in path for axis in nest.axes]
    points = {s: {nest for nest in path if not nest.tile} for s, path in paths.items()}
    regrouped = [len(points[a] & points[b]) - shared_depth((a, b)) for a in mine for b in paths if a is not b]
    gains = {
        "interchanged": any(_is_interchanged(s, path) for s, path in mine.items()),
        "skewed": any(len(row.indices) > 1 for row in rows),
        "tiled": any(nest.tile for nest in nests),
        "threads over wavefronts of tiles": any(nest.across for nest in nests),
        "threads": any(nest.threads for nest in nests) and not any(nest.across for nest in nests),
        "unrolled and jammed": any(nest.jam for nest in nests),
        "simd across an outer loop": any(nest.strip for nest in nests),
        "simd": any(nest.simd for nest in nests),
        "simd reductions": any(nest.reduces for nest in nests),
    }
    shape = {"distributed": any(more < 0 for more in regrouped), "fused": any(more > 0 for more in regrouped)}
    return [step for step, done in (shape | gains).items() if done] if any(gains.values()) else []


def _is_interchanged(statement: Statement, path: list[Nest]) -> bool:
    points = (nest.axis.rows[statement].indices for nest in path if not nest.tile)
    order = list(dict.fromkeys(indices[0] for indices in points if len(indices) == 1))
    return order != sorted(order)
