"""Turns a blocked plan into code."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

from portwright.analysis.scop.model import Statement
from portwright.analysis.scop.webs import Expanded, Opened, Setup
from portwright.emit.openmp.dense.kernel import KernelCode
from portwright.emit.openmp.dense.lanes import lanes_code
from portwright.emit.openmp.dense.loops import Loops, Values
from portwright.emit.openmp.dense.pivots import PivotCode
from portwright.emit.openmp.dense.text import Names, spell
from portwright.emit.openmp.nests.bounds import Name, Sum
from portwright.emit.openmp.nests.code import WORTH_THREADS
from portwright.emit.openmp.nests.source import Quote
from portwright.emit.openmp.nests.tiles import span
from portwright.emit.openmp.nests.tree import Bind, Code, For, Threads, Variable
from portwright.ir import tree as t
from portwright.ir.printer import UnprintableError
from portwright.ir.printer_c import CPrinter
from portwright.ir.walk import walk
from portwright.plan.dense.blocks import Blocked, Cut, Cuts, Kernel, Lanes, Pivots, Plain, Split, Step, Tiles
from portwright.plan.dense.scratch_rows import variable_of
from portwright.plan.nests.scanning import hulls_of
from portwright.plan.nests.schedule import statements_in
from portwright.plan.nests.work import work as work_of
from portwright.source.files import Language

_KERNEL_SPEED = 10  # how many of a micro-kernel's steps take the time of one plain iteration
_COLUMN_UNIT = 48  # whole blocks of registers, for any vector width

Binding = tuple[Variable, Sum]


@dataclass(frozen=True, slots=True)
class _Place:
    values: Values
    homes: Mapping[Expanded, Cuts] = field(default_factory=dict)
    serial: int = 0


@dataclass(frozen=True, slots=True)
class BlockedCode:
    """`written` has the quotes of the statements as they stand."""

    loops: Loops
    opened: Opened
    plan: Blocked
    written: Mapping[Statement, Quote]
    _quoted: set[Statement] = field(default_factory=set)

    def code(self) -> tuple[Code, ...]:
        code = self._steps(self.plan.steps, _Place(self.loops.setting.parameters))
        # The printer writes the comments of statements that never appear, and those after the last.
        for statement, quote in self.written.items():
            self.loops.quotes[statement] = replace(quote, before=()) if statement in self._quoted else quote
        return code

    def _steps(self, steps: Sequence[Step], place: _Place) -> tuple[Code, ...]:
        code: list[Code] = []
        for step in steps:
            match step:
                case Plain():
                    self.loops.quotes |= {piece: self._quote(piece, place) for piece in statements_in(step.schedule)}
                    code += self.loops.of(step.schedule, place.values)
                case Split():
                    code += self._split(step, place)
                case Tiles():
                    code.append(self._tiles(step, place))
                case Pivots():
                    rows = partial(self._with_values, (step.own_rows,), place)
                    code.append(
                        PivotCode(self.loops, step, rows, self._threads(step.statement, 1, place)).code(place.values)
                    )
                case Lanes():
                    names = self._names(self.plan.origins[step.statement], place)
                    code += lanes_code(self.loops, step, place.values, names, self._steps((step.narrow,), place))
                case Kernel():
                    code += self._kernel(step, place)
        return tuple(code)

    def _with_values(self, steps: Sequence[Step], place: _Place, values: Values) -> tuple[Code, ...]:
        return self._steps(steps, replace(place, values=values))

    def _kernel(self, kernel: Kernel, place: _Place) -> tuple[Code, ...]:
        whole = self.plan.origins[kernel.statement]
        text = " ".join(" ".join(self.written[self.opened.originals[whole]].lines).split())
        text = re.sub(r"\s*(//|/\*).*", "", text) if not self.loops.work.site.fortran else ""
        comment = f"In registers: {text}" if 0 < len(text) < 90 else "The bulk of the sums, in registers."
        return KernelCode(self.loops, kernel, place.values, self._names(whole, place), comment).code()

    def _split(self, split: Split, place: _Place) -> tuple[Code, ...]:
        first, last = span([split.hull], place.values)
        values, bindings = dict(place.values), []
        for parameter, suffix, value in ((split.first, "from", first), (split.end, "to", last + 1)):
            values[parameter] = value
            if any(not isinstance(atom, Name) for atom, _ in value.terms):
                variable, values[parameter] = self.loops.variable(f"{split.name}_{suffix}", values)
                bindings.append((variable, value))
        body = self._steps(split.body, replace(place, values=values))
        return (Bind(tuple(bindings), body),) if bindings else body

    def _tiles(self, tiles: Tiles, place: _Place) -> Code:
        values = dict(place.values)
        threaded = tiles.parallel or tiles.waves
        ahead: list[Binding] = []
        levels: list[tuple[For, list[Binding]]] = []
        for number, cut in enumerate(tiles.cuts[: -2 if tiles.waves else None]):
            shared = number < tiles.parallel and all(other.kind != "single" for other in tiles.cuts[: tiles.parallel])
            levels.append(self._level(cut, values, ahead, among_threads=shared and not number))
        if tiles.waves:
            levels += self._waves(tiles.cuts[-2:], values)
        serial = place.serial + (not threaded)
        body = self._steps(tiles.body, _Place(values, {**place.homes, **dict(tiles.homes)}, serial))
        # No statement may stand between the loops that threads share.
        last_shared = len(levels) - 1 if tiles.waves else tiles.parallel - 1
        for number, (loop, bindings) in reversed(list(enumerate(levels))):
            if number == last_shared:
                body = (self.loops.work.own(), *body)
                bindings = bindings if tiles.waves else [b for _, own in levels[: tiles.parallel] for b in own]
            if bindings and not (number < last_shared and not tiles.waves):
                body = (Bind(tuple(bindings), body),)
            starts = threaded and number == (last_shared if tiles.waves else 0)
            body = (
                replace(
                    loop,
                    body=body,
                    threads=self._threads(tiles.leader, tiles.parallel, place) if starts and tiles.leader else None,
                ),
            )
        return Bind(tuple(ahead), body) if ahead else body[0]

    def _level(
        self, cut: Cut, values: dict[str, Sum], ahead: list[Binding], among_threads: bool
    ) -> tuple[For, list[Binding]]:
        """The loop over a cut and the limits that follow from its index. Adds to `values`, and to `ahead`."""
        low, high = span(cut.hulls, values)
        work = self.loops.work
        if work.site.fortran:
            low, high = (
                self._named(f"{cut.name}_{end}", limit, values, ahead) for end, limit in (("low", low), ("high", high))
            )
        if cut.kind == "single":
            index, values[cut.first] = self.loops.variable(f"{cut.name}_now", values)
            start, stop = (low, high)[:: cut.way]
            return For(index, start, stop, cut.way, ()), []
        size = work.size("tile_inner" if cut.inner else f"tile_{cut.kind}")
        if not cut.inner and cut.kind != "lanes":
            unit = work.wishes["block_rows"].value if cut.kind == "rows" else _COLUMN_UNIT
            even = self._even(high - low + 1, size, work.threads if among_threads else "1", unit)
            variable, size = self.loops.variable(f"{cut.name}_step", values)
            values[f"{cut.first}_step"] = size
            ahead.append((variable, even))
        first, values[cut.first] = self.loops.variable(f"{cut.name}_from", values)
        end, values[cut.end] = self.loops.variable(f"{cut.name}_to", values)
        step = work.bounds.text(size)
        if cut.way > 0:
            return For(first, low, high, 2, (), step), [(end, Sum.apply("min", values[cut.first] + size, high + 1))]
        return For(end, high + 1, low + 1, -2, (), step), [(first, Sum.apply("max", values[cut.end] - size, low))]

    def _named(self, wish: str, value: Sum, values: dict[str, Sum], ahead: list[Binding]) -> Sum:
        """gfortran fails on some calls in the bounds of loops that threads share."""
        if all(isinstance(atom, Name) and atom.text.isidentifier() for atom, _ in value.terms):
            return value
        variable, name = self.loops.variable(wish, values)
        values[variable.name] = name
        ahead.append((variable, value))
        return name

    def _even(self, count: Sum, most: Sum, parts: str, unit: int) -> Sum:
        """A tile size that leaves no short tile at the end, nor a thread without one."""
        bounds = self.loops.work.bounds
        size = bounds.text(most)
        if not bounds.kind:
            return Sum.of(Name(f"pw_even_tile({bounds.text(count)}, {size}, {parts}, {unit})", wide=True))
        last = f"max({bounds.text(count - 1, wide=True)}, 0_{bounds.kind})"
        tiles = f"({last} / ({size} * {parts}) + 1) * {parts}" if parts != "1" else f"({last} / {size} + 1)"
        return Sum.of(Name(f"min(({last} / ({tiles} * {unit}) + 1) * {unit}, int({size}, {bounds.kind}))", wide=True))

    def _waves(self, cuts: Sequence[Cut], values: dict[str, Sum]) -> list[tuple[For, list[Binding]]]:
        wave, wave_number = self.loops.variable("wave", values)
        tile, tile_number = self.loops.variable("tile", values)
        counts: list[Sum] = []
        bindings: list[Binding] = []
        for cut, number in zip(cuts, (tile_number, wave_number - tile_number), strict=True):
            (low, high), size = span(cut.hulls, values), self.loops.work.size(f"tile_{cut.kind}")
            counts.append(Sum.apply("/", high - low + size, size))
            first, values[cut.first] = self.loops.variable(f"{cut.name}_from", values)
            end, values[cut.end] = self.loops.variable(f"{cut.name}_to", values)
            passed = Sum.apply("*", number, size)
            if cut.way > 0:
                bindings += [(first, low + passed), (end, Sum.apply("min", values[cut.first] + size, high + 1))]
            else:
                bindings += [(end, high - passed + 1), (first, Sum.apply("max", values[cut.end] - size, low))]
        first_tile = Sum.apply("max", Sum(), wave_number - counts[1] + 1)
        inner = For(tile, first_tile, Sum.apply("min", wave_number, counts[0] - 1), 1, ())
        return [(For(wave, Sum(), counts[0] + counts[1] - 2, 1, ()), []), (inner, bindings)]

    def _threads(self, leader: Statement, collapse: int, place: _Place) -> Threads:
        """Always a directive, because each thread finds its buffers by its number in this team."""
        constant, slopes = work_of(self.plan.origins[leader], place.serial)
        factors = tuple(sum((place.values[name] * slope for name, slope in each.items()), Sum()) for each in slopes)
        least = WORTH_THREADS * _KERNEL_SPEED // max(constant, 1) if factors else 0
        return Threads("dynamic", factors, least, collapse=max(collapse, 1))

    def _cell(self, whole: Statement, expanded: Expanded, place: _Place) -> Callable[..., str]:
        """Gives the text of an expanded variable's cell, from an array's own subscript."""
        work = self.loops.work
        cuts = {k: cut for k, cut in place.homes[expanded].items() if cut.kind != "single"}
        order = sorted(cuts, key=lambda k: cuts[k].kind == "columns")
        sizes = [work.size(f"tile_{cuts[k].kind}") for k in order]
        offsets = [self.loops.offset(whole, k, place.values[cuts[k].first]) for k in order]
        if expanded.extent is None:
            return lambda: work.buffer(f"{expanded.name}_tile", expanded.element, sizes).at(*offsets)
        low, high = span(hulls_of(expanded.extent), place.values)
        threads = Sum.of(Name(work.threads, wide=work.site.fortran))
        at = work.array(f"{expanded.name}_rows", expanded.element, [threads, *sizes, high - low + 1])
        start = work.bounds.text(low)
        return lambda subscript: at(work.thread, *offsets, subscript if start == "0" else f"{subscript} - ({start})")

    def _names(self, whole: Statement, place: _Place) -> Names:
        uses = {use.var: use.expanded for use in self.opened.setups[whole].uses}

        def text(expr: t.Expr) -> str | None:
            if isinstance(expr, t.Ref) and expr.var in uses and uses[expr.var].extent is None:
                return self._cell(whole, uses[expr.var], place)()
            if (
                isinstance(expr, t.Index)
                and isinstance(expr.type, t.Scalar)
                and (var := variable_of(expr.base)) in uses
            ):
                index = next(node for node in walk(expr.subscripts[0]) if isinstance(node, t.Ref))
                return self._cell(whole, uses[var], place)(index.var.name)
            return None

        return text

    def _quote(self, piece: Statement, place: _Place) -> Quote:
        whole = self.plan.origins[piece]
        setup, original = self.opened.setups[whole], self.opened.originals[whole]
        sources = (*setup.repeats, original)
        if any(self.written[s].labels and s in self._quoted for s in sources):
            raise UnprintableError("a statement with labels that must be written twice")
        before = tuple(comment for s in sources if s not in self._quoted for comment in self.written[s].before)
        self._quoted.update(sources)
        if setup == Setup():
            return replace(self.written[original], before=before, after=())
        if any(use.expanded.extent is not None for use in setup.uses):
            assert isinstance(original.nodes[0], t.Eval)
            return self.loops.quote(
                [spell(self.loops.work.site, original.nodes[0].expr, self._names(whole, place))], before
            )
        cells = {use.var: self._cell(whole, use.expanded, place)() for use in setup.uses}
        loads = {use.var for use in setup.uses if use.loads}
        first = [f"{self._declaration(var)}{f' = {cells[var]}' if var in loads else ''}" for var in setup.declares]
        first += [f"{var.name} = {cell}" for var, cell in cells.items() if var in loads and var not in setup.declares]
        last = list(dict.fromkeys(f"{cells[use.var]} = {use.var.name}" for use in setup.uses if use.stores))
        named = {node.var for node in walk(*whole.nodes) if isinstance(node, t.Ref)}
        declared = (node.var for s in setup.repeats for node in s.nodes if isinstance(node, t.Declare))
        last += [f"(void) {var.name}" for var in declared if var not in named]
        opening, closing = (self.loops.quote(lines) for lines in (first, last))
        lines = [*opening.lines] if first else []
        for source in sources:
            lines += self._aligned(self.written[source], opening.indent)
        labels = any(self.written[source].labels for source in sources)
        return Quote((*lines, *(closing.lines if last else ())), opening.indent, before, labels=labels)

    def _declaration(self, var: t.Var) -> str:
        return f"{CPrinter(cpp=self.loops.work.site.language is Language.CPP).type_name(var.type)} {var.name}"

    def _aligned(self, quote: Quote, indent: str) -> Sequence[str]:
        """The lines, moved to the indentation of new ones where that cannot change their meaning."""
        if not self.loops.work.site.fortran:
            if any('R"' in line or line.endswith("\\") for line in quote.lines):
                raise UnprintableError("a statement that cannot be moved sideways")
            return [line.removeprefix(quote.indent) for line in quote.lines]
        (line, *others), file = quote.lines, self.loops.work.site.file
        plain = not others and not quote.labels and len(line) <= file.columns and len(indent) <= len(quote.indent)
        return [indent + line.lstrip()] if plain and "\t" not in line else quote.lines
