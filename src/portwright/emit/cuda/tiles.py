"""A kernel whose blocks pass what they all read through shared memory."""

from collections.abc import Sequence
from contextlib import ExitStack

from portwright.analysis.spelling import display_name
from portwright.emit.cuda.axes import Axis, declare_index
from portwright.emit.cuda.site import KernelSite, counting
from portwright.emit.cuda.types import Types, is_complex
from portwright.emit.openmp import headers
from portwright.emit.writer import Writer
from portwright.ir import tree as t
from portwright.ir.walk import walk
from portwright.plan.device.blocks import place_of
from portwright.plan.device.tiles import Tile, Tiling
from portwright.source.edits import Edit
from portwright.source.files import Span


def is_writable(tiling: Tiling) -> bool:
    before = tiling.statements[: tiling.statements.index(tiling.sweep)]
    values = [one for one in before if isinstance(one, t.Declare) and one.value]
    return (
        all(one.span.exact for one in tiling.statements)
        and tiling.sweep.inside.exact
        and all(site.span.exact and not is_complex(site.type) for tile in tiling.tiles for site in tile.sites)
        and all(one.value and one.value.span.exact and not getattr(one.var.type, "reference", False) for one in values)
        and all(isinstance(one.var.type, t.Scalar | t.Pointer) and not is_complex(one.var.type) for one in values)
    )


class TiledBody:
    """Threads beyond the nest's edge load their share and meet the barriers, and do nothing else."""

    def __init__(self, site: KernelSite, types: Types, tiling: Tiling, axes: Sequence[Axis], edits: list[Edit]) -> None:
        self._site, self._types, self._tiling, self._edits = site, types, tiling, edits
        self._axes = dict(zip("yx", axes, strict=True))
        self._inside, self._start = site.fresh("inside"), site.fresh(tiling.sweep.index.name)
        places = (place_of(tile.sites[0]) for tile in tiling.tiles)
        self._names = [site.fresh(f"{display_name(place) if place else ''}_tile") for place in places]

    def write(self, writer: Writer) -> None:
        tiling, site = self._tiling, self._site
        for tile, name in zip(tiling.tiles, self._names, strict=True):
            writer.line(f"__shared__ {self._types.name(tile.sites[0].type)} {name}[PW_TILE][PW_TILE + 1];")
        with ExitStack() as stack:
            for dimension, axis in self._axes.items():
                start, stride = (f"{unit}.{dimension} * (long long)PW_TILE" for unit in ("blockIdx", "gridDim"))
                stack.enter_context(counting(writer, axis.counter, start, f"{axis.counter} < {axis.count}", stride))
            own = {f"{axis.counter} + threadIdx.{dimension}": axis for dimension, axis in self._axes.items()}
            writer.line(
                f"const int {self._inside} = {' && '.join(f'{at} < {axis.count}' for at, axis in own.items())};"
            )
            for counter, axis in own.items():
                writer.line(declare_index(site, self._types, axis, counter, ()))
            position = tiling.statements.index(tiling.sweep)
            self._before(writer, tiling.statements[:position])
            self._sweep(writer)
            if after := tiling.statements[position + 1 :]:
                with writer.nested(f"if ({self._inside}) {{", "}"):
                    for span in dict.fromkeys(one.span for one in after):
                        self._paste(writer, span, self._edits)

    def _paste(self, writer: Writer, span: Span, edits: Sequence[Edit]) -> None:
        with ExitStack() as stack:
            if self._site.file.data.startswith(b"{", span.start):
                stack.enter_context(writer.nested("{", "}"))
            writer.paste(self._site.statements(span, edits))

    def _before(self, writer: Writer, statements: Sequence[t.Stmt]) -> None:
        for span in dict.fromkeys(one.span for one in statements):
            declared = [one for one in statements if one.span == span and isinstance(one, t.Declare)]
            if not declared:
                with writer.nested(f"if ({self._inside}) {{", "}"):
                    writer.paste(self._site.statements(span, self._edits))
                continue
            values = [one.value.span for one in declared if one.value and not _is_constant(one.value)]
            tested = [
                Edit(at.file, at.start, at.end, f"{self._inside} ? {self._site.part(at, self._edits)} : 0")
                for at in values
            ]
            apart = [edit for edit in self._edits if not any(at.start <= edit.start < at.end for at in values)]
            self._paste(writer, span, [*apart, *tested])

    def _sweep(self, writer: Writer) -> None:
        site, sweep, start = self._site, self._tiling.sweep, self._start
        (first, stop), index = headers.bounds(site, sweep), sweep.index.name
        reads = []
        with counting(writer, start, first, f"{start} < {stop}", "PW_TILE"):
            for tile, name in zip(self._tiling.tiles, self._names, strict=True):
                dimension = next(key for key, axis in self._axes.items() if axis.loop is tile.owner)
                self._load(writer, tile, name, dimension, stop)
                read = f"{name}[threadIdx.{dimension}][{index} - {start}]"
                reads += [Edit(one.span.file, one.span.start, one.span.end, read) for one in tile.sites]
            writer.line("__syncthreads();")
            test = f"{self._inside} && {index} < {stop} && {index} < {start} + PW_TILE"
            with writer.nested(
                f"for ({self._types.declare(sweep.index.type, index)} = {start}; {test}; {index}++) {{", "}"
            ):
                writer.paste(site.statements(sweep.inside, [*self._edits, *reads]))
            writer.line("__syncthreads();")

    def _load(self, writer: Writer, tile: Tile, name: str, dimension: str, stop: str) -> None:
        """Neighbouring threads load neighbouring elements."""
        axis, index = self._axes[dimension], self._tiling.sweep.index
        row, column = ("y", "x") if tile.along_sweep else ("x", "y")
        own, swept = f"{axis.counter} + threadIdx.{row}", f"{self._start} + threadIdx.{column}"
        with writer.nested(f"if ({own} < {axis.count} && {swept} < {stop}) {{", "}"):
            if row != dimension:
                writer.line(declare_index(self._site, self._types, axis, own, ()))
            writer.line(f"{self._types.declare(index.type, index.name)} = {swept};")
            element = self._site.part(tile.sites[0].span, self._edits)
            writer.line(f"{name}[threadIdx.{row}][threadIdx.{column}] = {element};")


def _is_constant(value: t.Expr) -> bool:
    return all(isinstance(node, t.Const | t.Symbol | t.Convert | t.Unary) for node in walk(value))
