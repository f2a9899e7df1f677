"""A loop as a `__global__` function, and the launch that takes its place."""

from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import dataclass, replace

from portwright.analysis.facts import Guard
from portwright.emit.cuda import tiles
from portwright.emit.cuda.arguments import Arguments, Interface
from portwright.emit.cuda.atomics import atomic_update
from portwright.emit.cuda.axes import by_dimension, declare_index, make_axis, open_threads, product
from portwright.emit.cuda.copies import Copies
from portwright.emit.cuda.dialect import for_device
from portwright.emit.cuda.scope import LocalNames
from portwright.emit.cuda.site import KernelSite, bracketed, write_list
from portwright.emit.cuda.twins import Twins
from portwright.emit.cuda.types import is_complex
from portwright.emit.cuda.uses import Uses
from portwright.emit.guards import Guarded, guarded, refusals
from portwright.emit.writer import Writer
from portwright.ir import tree as t
from portwright.ir.outline import Outline
from portwright.ir.walk import Node, loops_in, walk
from portwright.plan.device.model import Block, Kernel
from portwright.plan.device.tiles import find_tiling
from portwright.source.edits import Edit

THREADS = 256
_TERMS = 8
"""The short iterations that a thread makes before its warp's shuffles, which cost about as much."""


@dataclass(frozen=True)
class Launched:
    definition: str
    call: Guarded
    tiled: bool
    named: tuple[t.Expr, ...]


class KernelWriter:
    """Raises `UnprintableError`."""

    def __init__(
        self, site: KernelSite, kernel: Kernel, outline: Outline, anchors: Mapping[Block, t.Expr], twins: Twins
    ) -> None:
        self._site, self._kernel, self._interface = site, kernel, Interface()
        interface, self._inner = self._interface, kernel.nest[-1].loop
        local = LocalNames(site, kernel.loop, outline)
        self._instances = local.instances
        self._types, self._grid = local.types, site.fresh("launch")
        axes = {
            one.loop: make_axis(site, one.loop, one.trips, interface)
            for one in kernel.nest
            if isinstance(one.loop, t.Loop)
        }
        self._nest, self._axes = list(axes.values()), [axes[loop] for loop in kernel.order]
        counts, interface.parameters = interface.parameters, {}
        self._sizes, interface.before = interface.before, []
        self._copies = Copies(site, kernel, self._types, interface, self._grid)
        results, interface.parameters = interface.parameters, {}
        code: list[Node] = [*(expr for axis in self._nest for expr in axis.needs), *self._inner.body]
        uses = Uses(site, lambda var: var not in self._copies.own, twins.of)
        uses.gather(code, self._copies.replaced)
        Arguments(site, kernel, self._types, anchors, interface).add(uses)
        interface.edits += [*uses.edits, *(Edit(span.file, span.start, span.end, "") for span in kernel.dropped)]
        uses.call_twins(interface.edits)
        interface.parameters |= results
        local.declare(code, interface)
        interface.parameters |= counts
        interface.edits += [atomic_update(site, statement, interface.edits) for statement in kernel.atomics]
        tiling = find_tiling(site.program, kernel)
        self._tiling = tiling if tiling and tiles.is_writable(tiling) and not kernel.work else None
        jumps = (node for node in walk(*self._inner.body) if isinstance(node, t.Jump))
        self._continues = any(jump.target == self._inner.id for jump in jumps)

    def write(self, name: str, guard: Guard, threads: int, *, private: bool) -> Launched:
        self._interface.edits += refusals(self._site, guard.inactive)[0]
        writer = self._site.outer_writer()
        for line in self._instances.heading:
            writer.line(line)
        write_list(writer, f"{'static ' * private}__global__ void {name}(", list(self._interface.parameters), ")")
        with writer.nested("{", "}"):
            for line in self._interface.prologue:
                writer.line(line)
            if self._tiling:
                tiles.TiledBody(self._site, self._types, self._tiling, self._axes, self._interface.edits).write(writer)
            else:
                self._body(writer)
        numbers = any(isinstance(node, t.Expr) and is_complex(node.type) for node in walk(self._kernel.loop))
        definition = for_device(writer.text(), complex_numbers=numbers)
        outside = tuple(branch for branch in guard.inactive if not self._kernel.loop.span.contains(branch))
        call = guarded(self._site, replace(guard, inactive=outside), self._launch(name, threads, guard))
        return Launched(definition, call, bool(self._tiling), tuple(self._interface.named))

    def _body(self, writer: Writer) -> None:
        site, copies, edits = self._site, self._copies, self._interface.edits
        narrow = getattr(self._inner.index.type, "bits", 64) <= 32 if isinstance(self._inner, t.Loop) else False
        strided = len(self._axes) > 1 or bool(copies.most_blocks) or self._continues or not narrow
        with ExitStack() as stack:
            open_threads(site, writer, stack, self._axes, strided=strided)
            for axis in self._nest:
                writer.line(declare_index(site, self._types, axis, axis.counter, edits))
            with ExitStack() as iteration:
                if copies.keeping and self._continues:
                    iteration.enter_context(writer.nested("do {", "} while (0);"))
                elif self._hides_an_index():
                    iteration.enter_context(writer.nested("{", "}"))
                writer.paste(site.statements(self._nest[-1].loop.inside, edits))
            if copies.keeping:
                with writer.nested(f"if ({self._axes[0].counter} == {bracketed(self._axes[0].count)} - 1) {{", "}"):
                    for line in copies.keeping:
                        writer.line(line)
        for line in copies.reducing:
            writer.line(line)

    def _hides_an_index(self) -> bool:
        names = {loop.index.name for loop in self._kernel.order}
        return any(isinstance(one, t.Declare) and one.var.name in names for one in self._inner.body)

    def _configuration(self, threads: int) -> tuple[list[str], str]:
        """The lines that it needs, and what stands between the launch's brackets."""
        counts = [product([axis.trips for axis in group]) for group in reversed(by_dimension(self._axes).values())]
        if len(counts) == 1 and not self._copies.most_blocks:
            return [], f"pw_blocks({counts[0]}, {threads}), {threads}"
        if (
            len(counts) == 1
            and self._copies.reducing
            and not (self._kernel.callees or any(loops_in(*self._inner.body)))
        ):
            counts = [f"pw_blocks({counts[0]}, {_TERMS})"]
        size = "dim3(PW_TILE, PW_TILE)" if self._tiling else threads
        most = self._copies.most_blocks or "PW_MOST_BLOCKS"
        line = f"const pw_grid {self._grid}({size}, {most}, {', '.join(counts)});"
        return [line], f"{self._grid}.blocks, {self._grid}.threads"

    def _launch(self, name: str, threads: int, guard: Guard) -> str:
        interface, writer = self._interface, self._site.writer()
        grid, configuration = self._configuration(threads)
        first, last = self._copies.last_index(self._nest)
        before = [*self._instances.assertion, *self._sizes, *self._copies.sizes, *grid, *interface.before]
        test = " && ".join(dict.fromkeys(axis.runs for axis in self._nest if axis.runs))
        with ExitStack() as stack:
            alone = not (self._site.in_block or guard.at_run_time)
            if alone or (not test and before):
                stack.enter_context(writer.nested("{", "}"))
            if first:
                writer.line(first)
            if test:
                stack.enter_context(writer.nested(f"if ({test}) {{", "}"))
            for line in before:
                writer.line(line)
            write_list(
                writer,
                f"{name}{self._instances.arguments}<<<{configuration}>>>(",
                list(interface.parameters.values()),
                ");",
            )
            for line in filter(None, ("PW_CHECK(cudaGetLastError());", *interface.after, last)):
                writer.line(line)
        return writer.text()
