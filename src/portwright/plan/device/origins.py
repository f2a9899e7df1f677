"""Follows pointers that some statements assign back to the blocks that they can lead to."""

from collections.abc import Iterator, Sequence

from portwright.analysis.points_to import is_null, uncast
from portwright.analysis.trace import Place
from portwright.analysis.usage import blocks_of
from portwright.ir import tree as t
from portwright.ir.walk import walk
from portwright.plan.device.blocks import block_of, is_owned, leads_to, place_of, through
from portwright.plan.device.model import Block

_MOST_BLOCKS = 64


def _assignments(statement: t.Stmt) -> list[tuple[t.Expr, t.Expr]] | None:
    """Target and value of each, if the statement does nothing but copy pointers."""

    def parts(expr: t.Expr) -> Iterator[t.Expr]:
        if isinstance(expr, t.Binary) and expr.op == ",":
            yield from (*parts(expr.left), *parts(expr.right))
        else:
            yield expr

    if isinstance(statement, t.Declare) and isinstance(statement.var.type, t.Pointer):
        target = t.Ref(statement.var.type, statement.span, statement.var)
        return [] if statement.value is None else [(target, uncast(statement.value))]
    if not isinstance(statement, t.Eval):
        return None
    found = list(parts(statement.expr))
    copies = [e for e in found if isinstance(e, t.Assign) and isinstance(e.type, t.Pointer) and not e.op]
    return [(copy.target, uncast(copy.value)) for copy in copies] if len(copies) == len(found) else None


def swapped_containers(statement: t.Stmt) -> tuple[Place, Place] | None:
    match statement:
        case t.Eval(expr=t.Opaque(effect=t.Effect.LISTED, writes=(left, right), reason=reason)):
            first, second = place_of(left), place_of(right)
            return (first, second) if reason.endswith("::swap") and first and second else None
    return None


class Flows:
    """What these statements assign to pointers, whatever their order. A `swap` only permutes some blocks."""

    def __init__(self, program: t.Program, statements: Sequence[t.Stmt]) -> None:
        self._program, self._statements = program, statements
        self._values: list[tuple[Place, t.Expr]] = []
        self._swapped: list[tuple[Place, Place]] = []
        self.declared: set[t.Var] = set()
        for node in walk(*statements):
            if isinstance(node, t.Declare) and node.var.storage is t.Storage.LOCAL:
                self.declared.add(node.var)
                if node.value and isinstance(node.var.type, t.Pointer):
                    self._values.append((Place(node.var), node.value))
            elif isinstance(node, t.Assign) and isinstance(node.type, t.Pointer) and not node.op:
                if target := place_of(node.target):
                    self._values.append((target, node.value))
            elif isinstance(node, t.Stmt) and (pair := swapped_containers(node)):
                self._swapped += [pair, pair[::-1]]

    def _sources(self, block: Block) -> Iterator[tuple[Block | None, t.Expr | None]]:
        for holder, value in self._values:
            if leads_to(holder, block) and not is_null(value):
                rest = Place(block.root, block.steps[len(holder.steps) :])
                choices = uncast(value)
                for one in (choices.then, choices.otherwise) if isinstance(choices, t.Select) else (value,):
                    yield through(self._program, rest, one), one
        for holder, other in self._swapped:
            if leads_to(holder, block):
                yield block_of(self._program, other.then(*block.steps[len(holder.steps) :])), None

    def closure(self, block: Block) -> list[Block]:
        """The block, and all others whose memory it may come to name."""
        found = [block]
        for one in found:
            if len(found) < _MOST_BLOCKS:
                found += [b for b in dict.fromkeys(b for b, _ in self._sources(one)) if b and b not in found]
        return found

    def is_traceable(self, block: Block) -> bool:
        """False if it may come to name memory that none of its closure did at the start."""
        closure = self.closure(block)
        return len(closure) < _MOST_BLOCKS and all(b is not None for one in closure for b, _ in self._sources(one))

    def is_assigned(self, block: Block) -> bool:
        return any(self._sources(block))

    def keeps_offsets(self, block: Block) -> bool:
        """Whether it only ever gets the very pointers of its closure."""
        values = (value for one in self.closure(block) for _, value in self._sources(one) if value)
        return all(isinstance(value, t.Ref | t.Member) for value in map(uncast, values))

    def swaps(self, origins: Sequence[Block]) -> set[t.Stmt]:
        """The statements in runs that leave the same blocks under these names, in some order."""
        nested = (block for node in walk(*self._statements) for block in blocks_of(node))
        found: set[t.Stmt] = set()
        for block in (tuple(self._statements), *nested):
            run: list[t.Stmt] = []
            for statement in (*block, None):
                if statement and _assignments(statement) is not None:
                    run.append(statement)
                    continue
                found.update(run if self._permutes(run, origins) else ())
                run = []
                if statement and (pair := swapped_containers(statement)):
                    owners = [any(leads_to(one, o) and is_owned(one, o) for o in origins) for one in pair]
                    found.update([statement] * all(owners))
        return found

    def _permutes(self, run: Sequence[t.Stmt], origins: Sequence[Block]) -> bool:
        held: dict[Place | None, Place | None] = {}
        for target, value in (pair for statement in run for pair in _assignments(statement) or ()):
            source = place_of(value)
            held[place_of(target)] = held.get(source, source)
        names = [place for place in held if place and any(leads_to(place, origin) for origin in origins)]
        return bool(names) and {held[name] for name in names} == set(names)
