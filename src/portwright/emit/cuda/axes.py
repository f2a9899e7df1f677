"""How the iterations of a nest are dealt out to a grid. Threads count them in `long long`, which cannot overflow."""

import re
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass

from portwright.emit.cuda.arguments import Interface
from portwright.emit.cuda.dialect import words_of
from portwright.emit.cuda.site import KernelSite, bracketed, counting
from portwright.emit.cuda.types import Types
from portwright.emit.openmp import headers
from portwright.emit.writer import Writer
from portwright.ir import tree as t
from portwright.ir.printer import UnprintableError
from portwright.ir.walk import walk
from portwright.source.edits import Edit
from portwright.source.files import Span

_PLAIN = t.Ref | t.Const | t.Symbol | t.Binary | t.Unary | t.Convert


@dataclass(frozen=True)
class Axis:
    """One loop. The host tests `runs`, and then has its iterations in `trips`. The kernel has them in `count`, and
    evaluates `needs` for that and for `first` and `step`."""

    loop: t.Loop
    counter: str
    runs: str
    trips: str
    count: str
    first: str
    step: str
    needs: tuple[t.Expr, ...]

    def value(self, counter: str) -> str:
        """Of the index, in the kernel."""
        scaled = counter if self.step in ("1", "-1") else f"{bracketed(counter)} * {bracketed(self.step)}"
        if self.step == "-1":
            return f"{self.first} - {bracketed(scaled)}"
        if re.fullmatch(r"-\d+", self.step):
            return f"{self.first} - {bracketed(counter)} * {self.step[1:]}"
        return scaled if self.first == "0" else f"{self.first} + {scaled}"


def is_plain(expr: t.Expr) -> bool:
    """Whether it is arithmetic on whole numbers that have names."""
    return all(isinstance(node, _PLAIN) and getattr(node.type, "kind", "") == "int" for node in walk(expr))


def _follows_from(count: t.Expr, stop: t.Expr) -> bool:
    ours, theirs = ({node.var for node in walk(expr) if isinstance(node, t.Ref)} for expr in (count, stop))
    return is_plain(count) and is_plain(stop) and ours == theirs


def make_axis(site: KernelSite, loop: t.Loop, known: t.Expr | None, interface: Interface) -> Axis:
    """`known` is its number of iterations, if the analysis has one."""
    name = loop.index.name if loop.form == "plain" else "k"
    needs: list[t.Expr] = []

    def passed(role: str, text: str) -> str:
        parameter = site.fresh(f"{name}_{role}")
        interface.parameters[f"long long {parameter}"] = text
        return parameter

    def in_kernel(role: str, expr: t.Expr, text: str) -> str:
        if not is_plain(expr) or "::" in text:
            return passed(role, text)
        needs.append(expr)
        return text

    (first, stop), step = headers.bounds(site, loop), site.show(loop.step)
    if first == "0" and step == "1" and loop.test in ("<", "!="):
        trips, count = stop, in_kernel("count", loop.stop, stop)
    elif first.isdigit() and first != "0" and step == "1" and known and _follows_from(known, loop.stop):
        trips = count = in_kernel("count", known, site.show(known))
    else:
        function = "pw_trips_through" if loop.test in ("<=", ">=") else "pw_trips"
        value, trips = f"{function}({', '.join([first, stop, *[step] * (step != '1')])})", site.fresh(f"{name}_count")
        interface.before.append(f"const long long {trips} = {value};")
        interface.parameters[f"long long {trips}"] = count = trips
    runs = "" if headers.always_runs(site, loop) else headers.runs(site, loop)
    first, step = in_kernel("first", loop.start, first), in_kernel("step", loop.step, step)
    return Axis(loop, site.fresh(name), runs, trips, count, first, step, tuple(needs))


def by_dimension(axes: Sequence[Axis]) -> dict[str, list[Axis]]:
    """Slowest first. All but the two fastest loops share z."""
    groups = {"z": list(axes[:-2]), "y": list(axes[-2:-1]), "x": list(axes[-1:])}
    return {dimension: group for dimension, group in groups.items() if group}


def product(counts: Sequence[str]) -> str:
    return counts[0] if len(counts) == 1 else "(long long)" + " * ".join(map(bracketed, counts))


def open_threads(site: KernelSite, writer: Writer, stack: ExitStack, axes: Sequence[Axis], *, strided: bool) -> None:
    """Gives each axis its counter. Unless `strided`, the grid has a thread for each iteration."""
    for dimension, group in by_dimension(axes).items():
        counter = group[0].counter if len(group) == 1 else site.fresh(dimension)
        start = f"blockIdx.{dimension} * (long long)blockDim.{dimension} + threadIdx.{dimension}"
        test = f"{counter} < {product([axis.count for axis in group])}"
        if strided:
            stride = f"gridDim.{dimension} * (long long)blockDim.{dimension}"
            stack.enter_context(counting(writer, counter, start, test, stride))
        else:
            writer.line(f"const long long {counter} = {start};")
            stack.enter_context(writer.nested(f"if ({test}) {{", "}"))
        for position, axis in enumerate(group if len(group) > 1 else ()):
            faster = "".join(f" / {bracketed(one.count)}" for one in group[position + 1 :])
            writer.line(
                f"const long long {axis.counter} = {counter}{faster}{f' % {bracketed(axis.count)}' * bool(position)};"
            )


def declare_index(site: KernelSite, types: Types, axis: Axis, counter: str, edits: Sequence[Edit]) -> str:
    """With its own type, so that the body computes what it did."""
    loop, header = axis.loop, axis.loop.header
    if loop.form == "plain":
        return f"{types.declare(loop.index.type, loop.index.name)} = {axis.value(counter)};"
    words = words_of(site.file, header.start, header.end)
    mark = next((word for word in words if word.text == (":" if loop.form == "range" else "=")), None)
    if mark is None or not isinstance(element := loop.body[0], t.Declare):
        raise UnprintableError("a loop without a plain index")
    end = next((word for word in words if word.text == ";"), words[-1])
    declared, source = (
        site.part(Span(header.file, *ends, header.line), edits).strip()
        for ends in ((words[1].end, mark.start), (mark.end, end.start))
    )
    if loop.form == "range":
        return f"{declared} = {bracketed(source)}[{counter}];"
    return f"auto {element.var.name} = {bracketed(source)} + {counter};"
