"""Turns a schedule into code: names its loops, and writes out what its marks allow."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace

import islpy as isl

from portwright.analysis.scop import Scop, Statement
from portwright.emit.openmp.nests_bounds import Name, Operation, Sum, from_isl
from portwright.emit.openmp.nests_strips import in_strips
from portwright.emit.openmp.nests_tiles import span, wave_spans
from portwright.emit.openmp.nests_tree import Bind, Code, For, Hold, Nests, Run, Threads, Variable, When
from portwright.ir import tree as t
from portwright.ir.walk import walk
from portwright.plan.scanning import Cover, Points, scan
from portwright.plan.schedule import Axis, Nest, Schedule, statements_in
from portwright.plan.work import work

# Fewer innermost iterations than this take less time than starting threads.
WORTH_THREADS = 50_000


@dataclass(frozen=True, slots=True)
class Setting:
    """What the code must know of the source around it.

    `fresh` turns a wish into a name that the source does not use, the same one each time it is asked.
    """

    parameters: Mapping[str, Sum]
    fresh: Callable[[str], str]
    declared_outside: Callable[[t.Var], bool]
    can_hold: Callable[[Statement], bool]


def build_nests(scop: Scop, schedule: Schedule, setting: Setting) -> Nests:
    builder = _Builder({s.name: s for s in scop.statements}, setting)
    return Nests(builder.cover(scan(schedule), _Place(setting.parameters)), builder.sizes, builder.groups)


@dataclass(frozen=True, slots=True)
class _Place:
    values: Mapping[str, Sum]  # for isl's identifiers
    scope: frozenset[str] = frozenset()  # the indices of the loops outside
    serial: int = 0  # how many of those are around isl's code and not over tiles
    nests: tuple[Nest, ...] = ()  # those that isl's marks number
    marked: tuple[Nest, ...] = ()  # those whose marks are outside


@dataclass(frozen=True, slots=True)
class _Builder:
    statements: Mapping[str, Statement]
    setting: Setting
    sizes: dict[str, int] = field(default_factory=dict)
    groups: dict[str, int] = field(default_factory=dict)

    def cover(self, parts: tuple[Cover | Points, ...], place: _Place) -> tuple[Code, ...]:
        code: list[Code] = []
        for part in parts:
            if isinstance(part, Points):
                code += self.convert(part.code, replace(place, nests=part.nests))
            else:
                code.append(self._waves(part, place) if part.nest.across else self._covering(part, place))
        return tuple(code)

    def _covering(self, cover: Cover, place: _Place) -> For:
        nest = cover.nest
        first, last = span(cover.ranges[0], place.values)
        threads = self._threads(nest, place.serial) if nest.threads else None
        if nest.tile:
            index, name, size = self._tile(nest, nest.axis, nest.tile, place)
            values = {cover.starts[0]: Sum.of(name), cover.sizes[0]: Sum.of(size)}
            body = self.cover(cover.body, _Place({**place.values, **values}, place.scope | {index.name}, place.serial))
            return For(index, first, last, nest.tile, body, size.text, threads)
        index, name, way = self._index(nest, place)
        values = {**place.values, cover.starts[0]: Sum.of(name) * way}
        body = self.cover(cover.body, _Place(values, place.scope | {index.name}, place.serial + 1))
        return For(index, first * way, last * way, way, body, threads=threads)

    def _waves(self, cover: Cover, place: _Place) -> For:
        nest = cover.nest
        assert nest.across
        wave, wave_name, _ = self._new_index("wave", place)
        tile, tile_name, _ = self._new_index("tile", place)
        numbers = Sum.of(tile_name), Sum.of(wave_name) + Sum.of(tile_name) * -1
        values, scope, starts = dict(place.values), place.scope | {wave.name, tile.name}, []
        for k, (axis, length) in enumerate(((nest.axis, nest.tile), nest.across)):
            start, name, size = self._tile(nest, axis, length, replace(place, scope=scope))
            values |= {cover.starts[k]: Sum.of(name), cover.sizes[k]: Sum.of(size)}
            scope |= {start.name}
            starts.append((start, Sum.apply("*", Sum.of(size), numbers[k])))
        waves, tiles = wave_spans(cover, place.values, Sum.of(wave_name), [values[size] for size in cover.sizes])
        body = Bind(tuple(starts), self.cover(cover.body, _Place(values, scope, place.serial)))
        threads = self._threads(nest, place.serial) if nest.threads else None
        return For(wave, *waves, 1, (For(tile, *tiles, 1, (body,), threads=threads),))

    def _tile(self, nest: Nest, axis: Axis, length: int, place: _Place) -> tuple[Variable, Name, Name]:
        """The variable for a tile's first point, and its size."""
        leader = _leader(nest, axis)
        stem = leader.loops[axis.rows[leader].indices[-1]].index.name if leader else "step"
        variable, name, _ = self._new_index(f"{stem}_tile", place)
        return variable, name, Name(self._size(f"tile_{stem}".upper(), length), wide=True, small=True)

    def convert(self, node: isl.AstNode, place: _Place) -> tuple[Code, ...]:
        match isl.ast_node_type(node.get_type()).name:
            case "block":
                children = node.block_get_children()
                return tuple(c for k in range(children.n_ast_node()) for c in self.convert(children.get_at(k), place))
            case "mark":
                nest = place.nests[int(node.mark_get_id().get_name())]
                return self.convert(node.mark_get_node(), replace(place, marked=(*place.marked, nest)))
            case "if_":
                otherwise = self.convert(node.if_get_else_node(), place) if node.if_has_else_node() else ()
                condition = from_isl(node.if_get_cond(), place.values)
                return (When(condition, self.convert(node.if_get_then_node(), place), otherwise),)
            case "for_":
                return self._loop(node, place)
            case _:
                return (self._run(node.user_get_expr(), place),)

    def _run(self, call: isl.AstExpr, place: _Place) -> Code:
        statement = self.statements[call.get_op_arg(0).get_id().get_name()]
        used = {node.var for node in walk(*statement.nodes) if isinstance(node, t.Ref)}
        values = tuple(
            (self._variable(loop.index), from_isl(call.get_op_arg(k + 1), place.values))
            for k, loop in enumerate(statement.loops)
            if loop.index in used and loop.index.name not in place.scope
        )
        return Bind(values, (Run(statement),)) if values else Run(statement)

    def _loop(self, node: isl.AstNode, place: _Place) -> tuple[Code, ...]:
        iterator = node.for_get_iterator().get_id().get_name()
        first = from_isl(node.for_get_init(), place.values)
        if node.for_is_degenerate():
            return self.convert(node.for_get_body(), replace(place, values={**place.values, iterator: first}))
        depth = int(iterator[1:])
        nest = place.marked[depth]
        index, name, way = self._index(nest, place)
        test = node.for_get_cond()
        last = (
            from_isl(test.get_op_arg(1), place.values)
            + {"le": 0, "lt": -1}[isl.ast_expr_op_type(test.get_op_type()).name]
        )
        step = node.for_get_inc().get_val().to_python()
        values = {**place.values, iterator: Sum.of(name) * way}
        body = self.convert(node.for_get_body(), replace(place, values=values, scope=place.scope | {index.name}))
        threads = self._threads(nest, place.serial + depth) if nest.threads else None
        loop = For(index, first * way, last * way, step * way, body, threads=threads, simd=nest.simd)
        if nest.strip:
            return (self._in_strips(loop, name, nest.strip),)
        if nest.reduces:
            return self._reduced(loop, name)
        return self._jammed(loop, name, nest.jam) if nest.jam else (loop,)

    def _index(self, nest: Nest, place: _Place) -> tuple[Variable, Name, int]:
        """The loop's variable, and whether it counts with the schedule (1) or against it (-1)."""
        leader = _leader(nest, nest.axis)
        if leader is None:
            return self._new_index("step", place)
        row = nest.axis.rows[leader]
        var = leader.loops[row.indices[-1]].index
        way = row.coefficients[row.indices[-1]]
        kind = var.type
        same = abs(way) == 1 and all(_may_use(var, way, nest.axis, s) for s in statements_in([nest]))
        if same and isinstance(kind, t.Scalar) and kind.signed and kind.bits >= 32 and var.name not in place.scope:
            return self._variable(var), Name(var.name, wide=kind.bits > 32), way
        return self._new_index(f"{var.name}_at" if len(row.indices) == 1 else "diagonal", place)

    def _new_index(self, wish: str, place: _Place) -> tuple[Variable, Name, int]:
        name = self.setting.fresh(wish)
        while name in place.scope:
            wish += "2"
            name = self.setting.fresh(wish)
        return Variable(name), Name(name, wide=True), 1

    def _size(self, wish: str, size: int) -> str:
        name = self.setting.fresh(wish)
        if self.sizes.setdefault(name, size) != size:
            return self._size(f"{wish}_{size}", size)
        return name

    def _variable(self, var: t.Var) -> Variable:
        kind = var.type if isinstance(var.type, t.Scalar) else None
        return Variable(var.name, kind, self.setting.declared_outside(var))

    def _threads(self, nest: Nest, serial: int) -> Threads:
        leader = max(statements_in([nest]), key=lambda s: s.depth + s.inner_depth)
        constant, slopes = work(leader, serial)
        factors = (sum((self.setting.parameters[p] * slope for p, slope in each.items()), Sum()) for each in slopes)
        schedule = "static" if not nest.uneven else "dynamic" if nest.tile else "dynamic, 8"
        least = WORTH_THREADS * (20 if nest.across else 1)
        return Threads(schedule, tuple(factors), least // max(constant, 1))

    def _in_strips(self, loop: For, index: Name, width: int) -> For:
        match loop.body:
            case (Run(statement=statement),) if loop.step == 1 and not loop.threads:
                size = Name(self.setting.fresh("STRIP"), small=True)
                self.groups[size.text] = width

                def name(wish: t.Var | str) -> Variable:
                    return self._variable(wish) if isinstance(wish, t.Var) else Variable(self.setting.fresh(wish))

                return in_strips(loop, index, statement, (size, width), name)
        return loop

    def _reduced(self, loop: For, index: Name) -> tuple[Code, ...]:
        """for k: c[i] += x[k]   ->   acc = c[i]; simd reduction for k: acc += x[k]; c[i] = acc"""
        match loop.body:
            case (Run(statement=Statement(update=update)),) | (
                Bind(body=(Run(statement=Statement(update=update)),)),
            ) if update and isinstance(update.sites[0], t.Ref):
                return (replace(loop, simd=True, reduction=(update.op, update.sites[0].var.name)),)
        held = self._held(replace(loop, simd=True), index)
        if held is None:
            return (loop,)
        # Where the loop does not run, its target may not exist.
        runs = Sum.of(Operation("<=" if loop.step > 0 else ">=", (loop.first, loop.last)))
        return (When(runs, (held,)),) if loop.first.terms or loop.last.terms else (held,)

    def _jammed(self, loop: For, index: Name, count: int) -> tuple[Code, ...]:
        """for k: simd for j: S   ->   for k_group: simd for j: for k in the group: S;  then the last few k"""
        match loop.body:
            case (For(simd=True) as lanes,) if loop.step == 1 and index not in lanes.first.names():
                if index in lanes.last.names():
                    return (loop,)
            case _:
                return (loop,)
        size = self.setting.fresh("GROUP")
        suffix = "_wide" if index.wide else ""
        group = Variable(self.setting.fresh(f"{index.text}_group{suffix}"), t.LONG if index.wide else t.INT)
        start, size_name = Sum.of(Name(group.name, index.wide)), Sum.of(Name(size, small=True))
        held = self._held(For(loop.index, start, start + size_name + -1, 1, lanes.body, unroll=2 * count), index)
        if held is None:
            return (loop,)
        self.groups[size] = count
        groups = For(group, loop.first, loop.last + 1 + size_name * -1, count, (replace(lanes, body=(held,)),), size)
        return replace(groups, outlives=True), replace(loop, first=start)

    def _held(self, loop: For, index: Name) -> Code | None:
        """The loop with its one update made on a local, or None where the text does not allow that."""
        match loop.body:
            case (Run(statement=statement),):
                values: tuple[tuple[Variable, Sum], ...] = ()
            case (Bind(values=values, body=(Run(statement=statement),)),):
                pass
            case _:
                return None
        if statement.update is None or not self.setting.can_hold(statement):
            return None
        outer = tuple(value for value in values if index not in value[1].names())
        inner = tuple(value for value in values if value not in outer)
        changing = {loop.index.name, *(variable.name for variable, _ in inner)}
        if any(isinstance(node, t.Ref) and node.var.name in changing for node in walk(statement.update.sites[0])):
            return None
        element = statement.update.element
        kinds = [s.update.element for s in self.statements.values() if s.update]
        number = kinds.index(element)
        local = Variable(self.setting.fresh(f"acc{number + 1}" if number else "acc"), element)
        run = Run(statement, local.name)
        reduction = (statement.update.op, local.name) if loop.simd else None
        loop = replace(loop, body=(Bind(inner, (run,)) if inner else run,), reduction=reduction)
        hold = Hold(statement, local, (loop,))
        return Bind(outer, (hold,)) if outer else hold


def _leader(nest: Nest, axis: Axis) -> Statement | None:
    """The statement whose index gives the loop its name."""
    return max((s for s in statements_in([nest]) if axis.rows[s].indices), key=lambda s: s.depth, default=None)


def _may_use(var: t.Var, way: int, axis: Axis, statement: Statement) -> bool:
    """Whether a loop named after `var` leaves that name meaning, in the statement, what it meant before."""
    row = axis.rows[statement]
    for k, loop in enumerate(statement.loops):
        if loop.index.name == var.name:
            same_value = row.indices == (k,) and row.coefficients[k] == way and not row.shift
            return same_value and loop.index.type == var.type
    for node in walk(*statement.nodes):
        match node:
            case t.Ref(var=other) | t.Declare(var=other) | t.Loop(index=other) if (
                other.name.lower() == var.name.lower()
            ):
                return False
    return True
