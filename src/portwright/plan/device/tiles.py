"""Reads that a block of threads can share through its own memory, as in a product of matrices."""

from collections.abc import Iterator
from dataclasses import dataclass

from portwright.analysis.updates import structure
from portwright.ir import tree as t
from portwright.ir.sizes import constant_value
from portwright.ir.walk import Node, children, walk
from portwright.plan.device.blocks import block_of, place_of
from portwright.plan.device.model import Kernel
from portwright.plan.directives import copied_vars

_MOST_TILES = 8
_ARITHMETIC = t.Ref | t.Const | t.Symbol | t.Binary | t.Unary | t.Convert


@dataclass(frozen=True)
class Tile:
    """One element, spelled at `sites`, that depends on the sweep's index and on that of `owner` alone.
    With `along_sweep`, its neighbours in memory belong to the sweep's next iterations."""

    sites: tuple[t.Index, ...]
    owner: t.Loop
    along_sweep: bool


@dataclass(frozen=True)
class Tiling:
    """Every thread makes the same iterations of `sweep`, which is one of `statements`, in their order."""

    statements: tuple[t.Stmt, ...]
    sweep: t.Loop
    tiles: tuple[Tile, ...]


def find_tiling(program: t.Program, kernel: Kernel) -> Tiling | None:
    facts, inner = kernel.facts, kernel.nest[-1].loop
    exchanges = facts.reductions or kernel.results or any(one.first or one.last for one in facts.private)
    if len(kernel.order) != 2 or exchanges or any(pair.same for pair in facts.guard.apart):
        return None
    nodes = list(walk(*inner.body))
    if any(isinstance(node, t.Jump | t.Label) for node in nodes):
        return None
    varying = copied_vars(facts) | {loop.index for loop in kernel.order}
    varying |= {node.var for node in nodes if isinstance(node, t.Declare)}
    varying |= {node.index for node in nodes if isinstance(node, t.Loop)}
    for sweep in inner.body:
        if isinstance(sweep, t.Loop) and _is_uniform(sweep, varying) and not _outlives(sweep.index, inner.body):
            groups: dict[str, list[t.Index]] = {}
            for read in _sure_reads(sweep.body):
                groups.setdefault(structure(read), []).append(read)
            tiles = [tile for sites in groups.values() if (tile := _tile(program, kernel, sweep, sites, varying))]
            if tiles:
                return Tiling(inner.body, sweep, tuple(tiles[:_MOST_TILES]))
    return None


def _variables(*code: Node) -> set[t.Var]:
    return {node.var for node in walk(*code) if isinstance(node, t.Ref)}


def _is_uniform(sweep: t.Loop, varying: set[t.Var]) -> bool:
    """And long enough to fill a tile."""
    counts_up = (
        sweep.form == "plain" and sweep.test == "<" and isinstance(sweep.step, t.Const) and sweep.step.value == 1
    )
    if not counts_up or not all(isinstance(node, _ARITHMETIC) for node in walk(sweep.start, sweep.stop)):
        return False
    changed = (node.target for node in walk(*sweep.body) if isinstance(node, t.Assign))
    taken = (node.place for node in walk(*sweep.body) if isinstance(node, t.AddressOf))
    if any(isinstance(place, t.Ref) and place.var == sweep.index for place in (*changed, *taken)):
        return False
    first, stop = constant_value(sweep.start), constant_value(sweep.stop)
    short = first is not None and stop is not None and stop - first < 16
    return first is not None and first >= 0 and not short and not _variables(sweep.stop) & varying


def _outlives(index: t.Var, statements: tuple[t.Stmt, ...]) -> bool:
    """Whether it is used outside the loops that it counts."""
    return index in _variables(*(one for one in statements if not (isinstance(one, t.Loop) and one.index == index)))


def _sure_reads(statements: tuple[t.Stmt, ...]) -> Iterator[t.Index]:
    """The outermost elements that every iteration evaluates."""
    pending: list[Node] = list(reversed(statements))
    while pending:
        match node := pending.pop():
            case t.Index(type=t.Scalar()):
                yield node
            case t.If(condition=first) | t.Select(condition=first) | t.Binary(op="&&" | "||", left=first):
                pending.append(first)
            case t.Eval() | t.Declare() | t.Block() | t.Assign() | t.Binary() | t.Unary() | t.Convert() | t.Call():
                pending += reversed(children(node))


def _tile(program: t.Program, kernel: Kernel, sweep: t.Loop, sites: list[t.Index], varying: set[t.Var]) -> Tile | None:
    read, parts = sites[0], list(walk(sites[0]))
    owners = [loop for loop in kernel.order if loop.index in _variables(read)]
    if len(owners) != 1 or _variables(read) & varying != {owners[0].index, sweep.index}:
        return None
    if not all(isinstance(part, _ARITHMETIC | t.Index | t.Member | t.Deref) for part in parts):
        return None
    places = (place_of(part) for part in parts if isinstance(part, t.Index | t.Member | t.Deref))
    if any(place is None or block_of(program, place) in kernel.written for place in places):
        return None
    return Tile(tuple(sites), owners[0], _is_term(sweep.index, read.subscripts[-1]))


def _is_term(index: t.Var, subscript: t.Expr) -> bool:
    if isinstance(subscript, t.Binary) and subscript.op in "+-":
        return _is_term(index, subscript.left) or _is_term(index, subscript.right)
    if isinstance(subscript, t.Convert):
        return _is_term(index, subscript.operand)
    return isinstance(subscript, t.Ref) and subscript.var == index
