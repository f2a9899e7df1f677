"""Finds a blocked plan: tiles the cells that a contraction updates, together with the statements that it is tied to.

for i: for j: for k < min(i, j): S   ->   for each tile, by waves:
                                              kernel for k < the tile's corner
                                              for each inner tile: kernel up to its corner, then the rest as written
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import count, groupby

import islpy as isl

from portwright.analysis.contractions import Contraction, by_name, contractions_of, formula_of
from portwright.analysis.quota import Clock, TooHardError, quota
from portwright.analysis.scop import Scop, Statement
from portwright.analysis.scop_webs import DEEP, Expanded, Opened
from portwright.ir import tree as t
from portwright.ir.walk import walk
from portwright.plan.bands import original_axis
from portwright.plan.blocks import (
    PIVOT,
    PIVOTS,
    Blocked,
    Cut,
    Cuts,
    Kernel,
    Kind,
    NoPlanError,
    Pivots,
    Plain,
    Split,
    Step,
    Tiles,
    along,
    has_kernel,
    naming,
    restricted,
    where,
)
from portwright.plan.bulk import Group, cell_loops, common_limits, fits_kernel, order_around, within
from portwright.plan.dependences import Dependence, Dependences, find_dependences, shared_depth
from portwright.plan.legality import violation
from portwright.plan.pivots import pivot_range
from portwright.plan.scanning import Hull, Limit, as_parameter, hulls_of
from portwright.plan.schedule import Axis, Row
from portwright.plan.schedules import Recipe, plan_group, propose_schedules

_OPERATIONS = 40_000_000
_SECONDS = 4.0
_IN_A_TILE = tuple(Recipe(threads=False, jam=jam, strip=0) for jam in (4, 0))


def plan_blocks(opened: Opened, *, exact: bool) -> Blocked | None:
    """None where no contraction can go to a micro-kernel."""
    planner = _Planner(opened, exact, Clock(_SECONDS), {s: s for s in opened.scop.statements})
    with suppress(TooHardError, NoPlanError), quota(_OPERATIONS):
        if any(planner.contractions(s) for s in opened.scop.statements):
            steps = planner.spread(opened.scop.statements, _Frame({s: {} for s in opened.scop.statements}))
            if has_kernel(steps):
                return Blocked(steps, planner.origins, bool(planner.reordered))
    return None


def find_contractions(statement: Statement, opened: Opened) -> list[Contraction]:
    if statement.depth < DEEP or statement.inner_depth:
        return []
    setup = opened.setups[statement]
    nodes = [node for s in (*setup.repeats, opened.originals[statement]) for node in s.nodes]
    expanded = {use.var for use in setup.uses if use.expanded.extent is None}
    formula = formula_of(nodes, lambda var: var in opened.temporaries and var not in expanded)
    if formula is None:
        return []
    # The kernel has no place for a temporary other than its target.
    named = {node.var for node in walk(formula.target, formula.value) if isinstance(node, t.Ref)}
    own = {formula.target.var} & expanded if isinstance(formula.target, t.Ref) else set()
    if named & opened.temporaries != own or len(setup.uses) > 1:
        return []
    cell = cell_loops(statement)
    return list(contractions_of(formula, [loop.index for loop in statement.loops], cell)) if cell else []


@dataclass(frozen=True, slots=True)
class _Frame:
    """Where some statements are. `cuts` is by whole statement; `outer` counts the serial loops around the threads."""

    cuts: Mapping[Statement, Cuts]
    known: isl.Set = field(default_factory=lambda: isl.Set("{ : }"))
    housed: frozenset[Expanded] = frozenset()
    threaded: bool = False
    outer: int = 0


@dataclass(frozen=True, slots=True)
class _Planner:
    opened: Opened
    exact: bool
    clock: Clock
    origins: dict[Statement, Statement]
    found: dict[Statement, list[Contraction]] = field(default_factory=dict)
    numbers: Iterator[int] = field(default_factory=count)
    reordered: set[Statement] = field(default_factory=set)

    def contractions(self, piece: Statement) -> list[Contraction]:
        whole = self.origins[piece]
        if whole not in self.found:
            self.found[whole] = find_contractions(whole, self.opened)
        return self.found[whole]

    def spread(self, group: Group, frame: _Frame) -> tuple[Step, ...]:
        """Distribute as far as the dependences and the expanded variables allow, and block each part that can be."""
        dependences = find_dependences(Scop(group))
        ties = tuple(Dependence(a, b, a.domain.identity()) for a in group for b in group if self._is_tied(a, b, frame))
        parts = Dependences(dependences.edges + ties).cycles(group)
        planned = [(part, self._blocked(part, dependences.among(part), frame)) for part in parts]
        steps: list[Step] = []
        for blocked, run in groupby(planned, lambda pair: pair[1] is not None):
            if blocked:
                steps += (step for _, step in run if step is not None)
            else:
                steps.append(self._plain(tuple(s for part, _ in run for s in part), frame))
        return tuple(steps)

    def _homeless(self, piece: Statement, frame: _Frame) -> set[Expanded]:
        return {use.expanded for use in self.opened.setups[self.origins[piece]].uses} - frame.housed

    def _is_tied(self, a: Statement, b: Statement, frame: _Frame) -> bool:
        """Both use one life of an expanded variable, whose cells last only as long as a tile."""
        shared = self._homeless(a, frame) & self._homeless(b, frame)
        return any(shared_depth((a, b)) >= expanded.depth for expanded in shared)

    def _plain(self, group: Group, frame: _Frame) -> Plain:
        if any(self._homeless(s, frame) for s in group):
            raise NoPlanError
        scop = Scop(group)
        dependences = find_dependences(scop)
        if frame.threaded:
            schedule = next(propose_schedules(scop, dependences, exact=True, recipes=_IN_A_TILE), None)
        else:
            schedule = plan_group(group, dependences, frame.outer, exact=True)
        if schedule is None or violation(scop, dependences, schedule):
            raise NoPlanError
        return Plain(schedule)

    def _blocked(self, group: Group, dependences: Dependences, frame: _Frame) -> Step | None:
        options = [(s, c) for s in sorted(group, key=lambda s: -s.depth) for c in self._open_contractions(s, frame)]
        if not options:
            return None
        for whole in (True, False)[: 1 + any(self._homeless(s, frame) for s in group)]:
            for statement, contraction in options[:4]:
                self.clock.check()
                with suppress(NoPlanError):
                    return self._tiled(group, dependences, frame, statement, contraction, columns=whole)
        if len(group) == 1 and not frame.cuts[self.origins[group[0]]] and (pivots := self._pivots(*options[0], frame)):
            return pivots
        if frame.threaded or shared_depth(group) <= frame.outer:
            return None
        axis = original_axis(group, frame.outer)
        way = group[0].directions[frame.outer]
        cut = self._cut(group, dict.fromkeys(group, frame.outer), group[0], "single", way, frame)
        pieces, inner = self._entered(group, [(cut, dict.fromkeys(group, frame.outer))], frame)
        with suppress(NoPlanError):
            body = self.spread(pieces, replace(inner, outer=frame.outer + 1))
            if dependences.allow(axis) and has_kernel(body):
                return Tiles((cut,), body)
        return None

    def _pivots(self, statement: Statement, contraction: Contraction, frame: _Frame) -> Pivots | None:
        hull = pivot_range(statement, contraction)
        if hull is None or self._homeless(statement, frame):
            return None
        known = isl.Set(f"[{PIVOT}, {PIVOTS.first}, {PIVOTS.end}] -> {{ : {PIVOTS.first} <= {PIVOT} < {PIVOTS.end} }}")
        inner = replace(frame, known=known.intersect(_bounded_by(hull, PIVOTS)), threaded=True)
        rows = statement.domain.intersect(PIVOTS.holds(statement, contraction.row))
        # On either side of the pivot's column, a row's cells are independent.
        sides = (where(statement, f"a0 = {PIVOT} and a{contraction.column} {op} {PIVOT}", PIVOT) for op in "<=>")
        pieces = tuple(piece for side in sides if (piece := self._piece(statement, rows.intersect(side), inner)))
        return Pivots(statement, contraction, hull, self._plain(pieces, inner))

    def _open_contractions(self, piece: Statement, frame: _Frame) -> list[Contraction]:
        """Those whose rows, columns and steps are not yet down to single values."""
        cuts = frame.cuts[self.origins[piece]]
        return [
            c
            for c in self.contractions(piece)
            if c.column not in cuts
            and (c.row not in cuts or cuts[c.row].kind == "rows")
            and all(cuts[k].kind == "single" for k in cuts if k != c.row)
            and any(k not in cuts for k in c.steps)
        ]

    def _tiled(
        self,
        group: Group,
        dependences: Dependences,
        frame: _Frame,
        leader: Statement,
        contraction: Contraction,
        columns: bool,
    ) -> Tiles:
        """Without `columns`, only the rows are cut, and the statements are planned again inside each strip."""
        row, column = contraction.row, contraction.column
        batch = [k for k in range(leader.depth) if k not in (row, column, *contraction.steps)]
        wanted = [k for k in (*batch, row, *[column] * columns) if k not in frame.cuts[self.origins[leader]]]
        parallel: list[tuple[Cut, dict[Statement, int]]] = []
        serial: list[tuple[Cut, dict[Statement, int]]] = []
        for index in wanted:
            indices = {s: _matching_loop(s, leader, index) for s in group}
            for way in (leader.directions[index], -leader.directions[index]):
                axis = Axis({s: Row(tuple(way * (k == indices[s]) for k in range(s.depth))) for s in group})
                if dependences.allow(axis):
                    break
            else:
                raise NoPlanError
            kind: Kind = "rows" if index == row else "columns" if index == column else "single"
            cut = self._cut(group, indices, leader, kind, way, frame)
            (parallel if not frame.threaded and dependences.stay_inside(axis) else serial).append((cut, indices))
        waves = not frame.threaded and not parallel
        if not wanted or (waves and not columns):
            raise NoPlanError
        pieces, inner = self._entered(group, parallel + serial, frame)
        homes = self._homes(group, inner)
        pieces = tuple(self._at_home(piece, homes) for piece in pieces)
        inner = replace(inner, threaded=True, housed=frame.housed | set(homes))
        if not columns:
            body = self.spread(pieces, inner)
        elif any(self._homeless(s, inner) for s in group):
            raise NoPlanError
        else:
            body = self._in_tile(pieces, inner, set())
        if not has_kernel(body):
            raise NoPlanError
        cuts = tuple(cut for cut, _ in parallel + serial)
        return Tiles(cuts, body, len(parallel), waves, leader, tuple(homes.items()))

    def _cut(
        self, group: Group, indices: Mapping[Statement, int], leader: Statement, kind: Kind, way: int, frame: _Frame
    ) -> Cut:
        values, *others = (along(s.domain, [indices[s]]) for s in group)
        for other in others:
            values = values.union(other)
        hulls = hulls_of(values.remove_divs().coalesce())
        number = next(self.numbers)
        return Cut(leader.loops[indices[leader]].index.name, kind, hulls, way, f"first{number}", f"end{number}")

    def _entered(
        self, group: Group, cuts: Sequence[tuple[Cut, Mapping[Statement, int]]], frame: _Frame
    ) -> tuple[Group, _Frame]:
        """The statements' instances in one tile."""
        known, inside = frame.known, {whole: dict(own) for whole, own in frame.cuts.items()}
        domains = {s: s.domain for s in group}
        for cut, indices in cuts:
            if len(cut.hulls) == 1:
                known = known.intersect(_bounded_by(cut.hulls[0], cut))
            if cut.kind != "single":
                known = known.intersect(isl.Set(f"[{cut.first}, {cut.end}] -> {{ : {cut.first} < {cut.end} }}"))
            for s in group:
                domains[s] = domains[s].intersect(cut.holds(s, indices[s]))
                # A statement on the diagonal lies in two cuts along one loop; the rows name its cells.
                taken = inside[self.origins[s]].get(indices[s])
                if not (cut.kind == "columns" and taken and taken.kind != "columns"):
                    inside[self.origins[s]][indices[s]] = cut
        inner = replace(frame, cuts=inside, known=known)
        return tuple(piece for s in group if (piece := self._piece(s, domains[s], inner))), inner

    def _piece(self, statement: Statement, domain: isl.Set, frame: _Frame) -> Statement | None:
        if domain.intersect_params(frame.known).is_empty():
            return None
        whole = self.origins[statement]
        if statement is whole:
            # A piece's domain leaves out what is known of the parameters, so its accesses must not repeat that.
            accesses = tuple(replace(a, cells=a.cells.gist_domain(whole.domain)) for a in whole.accesses)
            statement = replace(whole, accesses=accesses)
        piece = restricted(statement, domain.gist_params(frame.known).coalesce(), f"P{next(self.numbers)}")
        self.origins[piece] = whole
        return piece

    def _homes(self, group: Group, frame: _Frame) -> dict[Expanded, Cuts]:
        """The variables each of whose cells is used in one tile alone, where it then lives."""
        homes: dict[Expanded, Cuts] = {}
        for s in group:
            for expanded in self._homeless(s, frame):
                cuts = frame.cuts[self.origins[s]]
                if set(cuts) == set(range(expanded.depth)) and homes.setdefault(expanded, cuts) != cuts:
                    raise NoPlanError
        for s in group:
            if any(e in homes and frame.cuts[self.origins[s]] != homes[e] for e in self._homeless(s, frame)):
                raise NoPlanError
        return homes

    def _at_home(self, piece: Statement, homes: Mapping[Expanded, Cuts]) -> Statement:
        """The piece, now also naming the indices of its cells."""
        cuts = [homes[use.expanded] for use in self.opened.setups[self.origins[piece]].uses if use.expanded in homes]
        indices = {k for own in cuts for k, cut in own.items() if cut.kind != "single"}
        housed = replace(piece, nodes=(naming(piece, sorted(indices)), *piece.nodes)) if cuts else piece
        self.origins[housed] = self.origins[piece]
        return housed

    def _in_tile(self, group: Group, frame: _Frame, done: set[Statement]) -> tuple[Step, ...]:
        """`done` holds what is left over from a kernel in this tile."""
        self.clock.check()
        for leader in (s for s in group if s not in done):
            cuts = frame.cuts[self.origins[leader]]
            for contraction in self.contractions(leader):
                fixed = all(k in cuts for k in range(leader.depth) if k not in contraction.steps)
                ranged = {k for k, cut in cuts.items() if cut.kind != "single"}
                if fixed and ranged == {contraction.row, contraction.column}:
                    alike = tuple(s for s in group if s not in done and self._are_alike(s, leader, contraction, frame))
                    for members in dict.fromkeys((alike, (leader,))):
                        with suppress(NoPlanError):
                            return self._with_kernel(group, members, contraction, frame, done)
        return self._left_over(group, frame, done)

    def _are_alike(self, piece: Statement, leader: Statement, contraction: Contraction, frame: _Frame) -> bool:
        """One kernel can serve both, as in the two halves of a factorization."""

        def key(s: Statement, c: Contraction) -> object:
            names = [loop.index.name for loop in s.loops], [loop.index.type for loop in s.loops]
            cuts, uses = frame.cuts[self.origins[s]], [use.expanded for use in self.opened.setups[self.origins[s]].uses]
            return names, s.directions, cuts, uses, c.row, c.column, by_name(c.formula.target), by_name(c.formula.value)

        twin = piece is not leader and self.origins[piece] is self.origins[leader]
        return not twin and any(key(piece, c) == key(leader, contraction) for c in self.contractions(piece))

    def _with_kernel(
        self, group: Group, members: Group, contraction: Contraction, frame: _Frame, done: set[Statement]
    ) -> tuple[Step, ...]:
        leader = members[0]
        contraction = next(
            c for c in self.contractions(leader) if (c.row, c.column) == (contraction.row, contraction.column)
        )
        cuts = frame.cuts[self.origins[leader]]
        contraction = replace(contraction, steps=tuple(k for k in contraction.steps if k not in cuts))
        found = [[limit for s in members for limit in common_limits(s, k, cuts)] for k in contraction.steps]
        if not found or any(None in limits for limits in found):
            raise NoPlanError
        limits = [[limit for limit in each if limit is not None] for each in found]
        ranges = tuple(_distinct(limit for limit, _ in each) for each in limits)
        if len(members) == 1 and not any(loses for each in limits for _, loses in each):
            with suppress(NoPlanError):
                return self._around(group, members, members, (), contraction, ranges, frame, done)
        if len(contraction.steps) > 1:
            raise NoPlanError
        sides = [cuts[k] for k in (contraction.row, contraction.column)]
        before = tuple(Limit((-1,), {cut.first: 1}, -1) for cut in sides)
        after = tuple(Limit((1,), {cut.end: -1}, 0) for cut in sides)
        for more in ((), before, after):
            with suppress(NoPlanError):
                return (self._split(group, members, contraction, _distinct((*ranges[0], *more)), frame, done),)
        raise NoPlanError

    def _split(
        self, group: Group, members: Group, contraction: Contraction, hull: Hull, frame: _Frame, done: set[Statement]
    ) -> Split:
        """Each member's steps fall below the range of `hull`, in it, or above it."""
        (index,) = contraction.steps
        number = next(self.numbers)
        first, end = f"first{number}", f"end{number}"
        bulk: list[Statement] = []
        rest: list[Statement | None] = []
        lower, upper = (tuple(limit for limit in hull if limit.slopes[0] * sign > 0) for sign in (1, -1))
        for s in members:
            present = s.domain.intersect_params(frame.known)
            below, above = (not present.is_subset(within(s, index, side)) for side in (lower, upper))
            if below:
                rest.append(self._piece(s, s.domain.intersect(where(s, f"a{index} < {first}", first)), frame))
            if above:
                beyond = where(s, f"a{index} >= {end}" + f" and a{index} >= {first}" * below, first, end)
                rest.append(self._piece(s, s.domain.intersect(beyond), frame))
            if piece := self._piece(s, s.domain.intersect(within(s, index, hull)), frame):
                bulk.append(piece)
        left = tuple(piece for piece in rest if piece)
        # The dependences need to know that the pieces do not overlap; the code does not.
        span = (Limit((1,), {first: -1}, 0), Limit((-1,), {end: 1}, -1))
        exact = tuple(self._piece(s, s.domain.intersect(within(s, index, span)), frame) or s for s in bulk)
        if not bulk or not fits_kernel(bulk, contraction, (hull,)):
            raise NoPlanError
        body = self._around(group, members, tuple(bulk), left, contraction, (hull,), frame, done, exact)
        steps = tuple(replace(s, ranges=(span,)) if isinstance(s, Kernel) and s.ranges == (hull,) else s for s in body)
        return Split(members[0].loops[index].index.name, hull, first, end, steps)

    def _around(
        self,
        group: Group,
        members: Group,
        bulk: Group,
        left: Group,
        contraction: Contraction,
        ranges: tuple[Hull, ...],
        frame: _Frame,
        done: set[Statement],
        exact: Group = (),
    ) -> tuple[Step, ...]:
        """The kernel for `bulk`, between the statements that must precede it and the others."""
        if not exact and not fits_kernel(bulk, contraction, ranges):
            raise NoPlanError
        others = tuple(sorted((*(s for s in group if s not in members), *left), key=lambda s: s.position))
        order = order_around(exact or bulk, others)
        target = next(access for access in bulk[0].accesses if access.writes)
        kind = contraction.formula.target.type
        rounds = not (isinstance(kind, t.Scalar) and kind.kind == "int")
        # A sum of signed integers could overflow on the way in another order.
        if order is None and target.operator in (("min", "max", "+") if rounds else ("min", "max", "&", "|", "^")):
            order = None if rounds and self.exact else order_around(exact or bulk, others, target.operator)
            self.reordered.update(bulk if order and rounds else ())
        if order is None:
            raise NoPlanError
        domain, *more = (piece.domain.set_tuple_name(bulk[0].name) for piece in bulk)
        for other in more:
            domain = domain.union(other)
        whole = self.origins[bulk[0]]
        kernel = Kernel(bulk[0], contraction, domain.coalesce(), frame.cuts[whole], ranges, frame.known)
        before, after = (self._in_tile(part, frame, done | set(left)) if part else () for part in order)
        return (*before, kernel, *after)

    def _left_over(self, group: Group, frame: _Frame, done: set[Statement]) -> tuple[Step, ...]:
        """What kernels left over in a large tile is cut again, into tiles of a few registers."""
        pieces = [s for s in group if s in done]
        outer = dict.fromkeys(cut for s in pieces for cut in self._limiting_cuts(s, frame))
        if not outer or any(cut.inner for s in pieces for cut in frame.cuts[self.origins[s]].values()):
            return (self._plain(group, frame),)
        dependences = find_dependences(Scop(group))
        cuts = []
        for cut in outer:
            own = next(k for k, mine in frame.cuts[self.origins[pieces[0]]].items() if mine is cut)
            with suppress(NoPlanError):
                indices = {s: _matching_loop(s, self.origins[pieces[0]], own) for s in group}
                axis = Axis({s: Row(tuple(cut.way * (k == indices[s]) for k in range(s.depth))) for s in group})
                number = next(self.numbers)
                if dependences.allow(axis):
                    cuts.append(
                        (
                            replace(cut, hulls=(cut.hull,), first=f"first{number}", end=f"end{number}", inner=True),
                            indices,
                        )
                    )
        with suppress(NoPlanError):
            inner, inside = self._entered(group, cuts, frame)
            body = self._in_tile(inner, inside, set()) if cuts else ()
            if has_kernel(body):
                return (Tiles(tuple(cut for cut, _ in cuts), body),)
        return (self._plain(group, frame),)

    def _limiting_cuts(self, piece: Statement, frame: _Frame) -> Iterator[Cut]:
        """The cuts whose size decides how much a kernel leaves over."""
        cuts = frame.cuts[self.origins[piece]]
        for index in (k for k in range(piece.depth) if k not in cuts):
            for limit in common_limits(self.origins[piece], index, cuts):
                names = limit[0].terms if limit else {}
                yield from (cut for cut in cuts.values() if cut.kind != "single" and {cut.first, cut.end} & set(names))


def _bounded_by(hull: Hull, cut: Cut) -> isl.Set:
    """That the cut's range lies in the hull."""
    first = as_parameter(hull, cut.first)
    last = tuple(replace(limit, constant=limit.constant - limit.slopes[0]) for limit in hull)
    return first if cut.kind == "single" else first.intersect(as_parameter(last, cut.end))


def _distinct(limits: Iterator[Limit] | Sequence[Limit]) -> Hull:
    return tuple(
        {(limit.slopes, tuple(sorted(limit.terms.items())), limit.constant): limit for limit in limits}.values()
    )


def _matching_loop(statement: Statement, leader: Statement, index: int) -> int:
    """The statement's loop that picks the same cells as one of the leader's. A guess, which the dependences test."""
    target = next(access for access in leader.accesses if access.writes)
    hull = isl.Map.from_basic_map(target.cells.affine_hull())
    for access in sorted(statement.accesses, key=lambda access: not access.writes):
        if access.array == target.array and access.cells.is_single_valued():
            pairs = isl.Map.from_basic_map(access.cells.affine_hull()).apply_range(hull.reverse())
            for k in range(statement.depth):
                if not pairs.is_empty() and pairs.is_subset(pairs.equate(isl.dim_type.in_, k, isl.dim_type.out, index)):
                    return k
    if index < shared_depth((statement, leader)):
        return index
    names = [loop.index.name for loop in statement.loops]
    if leader.loops[index].index.name in names:
        return names.index(leader.loops[index].index.name)
    if not shared_depth((statement, leader)):
        raise NoPlanError
    return shared_depth((statement, leader)) - 1  # on the diagonal
