"""One function's uses of the device: its kernels, and its calls to functions that have some."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache, cached_property

from portwright.analysis.program import Analysis
from portwright.analysis.region import RegionAnalysis
from portwright.analysis.stack import Stacks
from portwright.analysis.summaries import is_unknown
from portwright.analysis.trace import Access, Obstacle
from portwright.analysis.updates import element_type
from portwright.ir import tree as t
from portwright.ir.walk import children, walk
from portwright.plan.device.blocks import at_call, by_block, pointee, touches, type_of
from portwright.plan.device.model import Block, Kernel
from portwright.plan.device.naming import DeviceSpeller
from portwright.plan.device.origins import Flows
from portwright.source.files import Language

Run = tuple[t.Stmt, ...]
FREES = ("free", "_mm_free", "operator delete")


@dataclass
class Needs:
    """What a function asks of its callers, in its own names. It works on the device's copy of each `resident` block,
    writing those marked true. It uses the `hosted` ones on the host, and moves the `moved` ones by itself.

    It does not insist on the `optional` residents: it moves those itself unless they are there. Of those, it launches
    nothing on the `passive` ones, and never moves more of a `tight` one than its callers can see it use.
    """

    resident: dict[Block, bool] = field(default_factory=dict)
    optional: set[Block] = field(default_factory=set)
    passive: set[Block] = field(default_factory=set)
    tight: set[Block] = field(default_factory=set)
    hosted: list[Block] = field(default_factory=list)
    moved: list[Block] = field(default_factory=list)


@dataclass(frozen=True, eq=False)
class Use:
    """A block that must be resident at a statement: for `kernel`, or as the callee's block `needed`.
    The flags are as in `Needs`."""

    statement: t.Stmt
    block: Block
    written: bool
    kernel: Kernel | None = None
    call: t.Call | None = None
    needed: tuple[t.Function, Block] | None = None
    optional: bool = False
    passive: bool = False
    tight: bool = True


def own_calls(statement: t.Stmt) -> list[t.Call]:
    """Not those of the statements inside it."""
    parts = [child for child in children(statement) if isinstance(child, t.Expr)]
    return [node for node in walk(*parts) if isinstance(node, t.Call)]


def falls_through(statement: t.Stmt) -> bool:
    """Whether it is a switch in which one arm runs on into the next, and so shares its statements."""
    inner = [one for arm in statement.arms for one in arm] if isinstance(statement, t.Switch) else []
    return len(set(inner)) < len(inner)


class DeviceFunction:
    """Keeps the traces of its statements, which every round of planning asks for again."""

    def __init__(self, analysis: Analysis, function: t.Function, stacks: Stacks) -> None:
        self.analysis, self.program, self.function, self.stacks = analysis, analysis.program, function, stacks
        self._freed = cache(self._freed_by)
        self.region: Callable[[Run], RegionAnalysis] = cache(self._region)
        self.flows: Callable[[Run], Flows] = cache(lambda run: Flows(self.program, run))
        self.may_alias = cache(self._may_alias)
        self.usage = self.region(function.body).usage
        self.callees = {callee.key: callee for callee in self.program.functions}

    def _region(self, run: Run) -> RegionAnalysis:
        region = self.analysis.region(self.function, run)
        region.speller = DeviceSpeller(self.program, self.function, region.usage, run, region.knowledge.accessors)
        return region

    def owns(self, var: t.Var) -> bool:
        """Whether the variable begins and ends with a call."""
        return var.storage is t.Storage.LOCAL and (not self.function.host or self.function.span.contains(var.span))

    def blocks_in(self, run: Run) -> dict[Block, list[Access]]:
        return by_block(self.program, self.region(run).trace.accesses)

    def accesses(self, run: Run, block: Block) -> list[Access]:
        return [access for access in self.region(run).trace.accesses if touches(self.program, access, block)]

    def inside(self, run: Run, uses: Iterable[Use]) -> list[Use]:
        return [use for use in uses if any(one in run for one in (use.statement, *self.usage.around(use.statement)))]

    def _may_alias(self, left: Block, right: Block) -> bool:
        if left.base == right.base:
            return left.shape == right.shape and (None in left.subscripts or None in right.subscripts or left == right)
        kinds = [element_type(type_of(self.program, block)) for block in (left, right)]
        if self._is_text(left, kinds[0], kinds[1]) or self._is_text(right, kinds[1], kinds[0]):
            return False
        aliases = self.region(self.function.body).aliases
        return aliases.places_may_alias(left, kinds[0], right, kinds[1], self.function, self.usage)

    def _is_text(self, block: Block, kind: t.Type, other: t.Type) -> bool:
        """A string from a literal or from outside, which is only handed to the library, is no array of numbers."""
        if getattr(kind, "bits", 0) != 8 or getattr(other, "bits", 0) == 8 or not block.base_length:
            return False
        sites = {target.site for target in self.region(self.function.body).aliases.points_to.targets(block)}
        return sites == {"?"} and not any(a.write or a.place.definite for a in self.accesses(self.function.body, block))

    def moved_by_calls(self, run: Run, needs: Mapping[t.Function, Needs]) -> list[Block]:
        """What the functions that the statements call move by themselves, under this function's names."""
        found: list[Block] = []
        for call in (node for node in walk(*run) if isinstance(node, t.Call) and self.callees.get(node.key) in needs):
            callee = self.callees[call.key]
            named = [at_call(self.program, block, callee, call) for block in needs[callee].moved]
            found += filter(None, named)
            if None in named:
                accesses = (access for access in self.region(run).trace.accesses if access.span == call.span)
                found += by_block(self.program, accesses)
        return list(dict.fromkeys(found))

    def may_free(self, statement: t.Stmt, block: Block) -> bool:
        """Summaries do not list every call, so this looks at the text of all that the statement may run."""
        if not block.base_length:
            return False
        points_to = self.region(self.function.body).aliases.points_to
        sites = {target.site for target in points_to.targets(block)}
        for pointer in self._freed(statement):
            freed = {target.site for target in points_to.targets(place)} if (place := pointee(pointer)) else {"?"}
            if sites & freed or "?" in sites | freed:
                return True
        return False

    def _freed_by(self, statement: t.Stmt) -> list[t.Expr]:
        bodies = (one for callee in self.stacks.reachable([statement]) if not callee.library for one in callee.body)
        calls = (node for node in walk(statement, *bodies) if isinstance(node, t.Call))
        return [call.args[0] for call in calls if call.key in (*FREES, "realloc") and call.args and call.args[0]]

    def unseen_code(self, run: Run, blocks: Sequence[Block]) -> Obstacle | None:
        """Code that may use these blocks without naming them. Where all of a program's sources are given, a function
        that is not among them is a library's, and reaches only what it has been handed."""
        for obstacle in filter(is_unknown, self.region(run).trace.obstacles):
            library = self.program.closed and obstacle.what.endswith("not visible") and not self._has_callbacks
            if any(self._is_handed_out(block) if library else not self._is_private(block) for block in blocks):
                return obstacle
        return None

    @cached_property
    def _has_callbacks(self) -> bool:
        """Whether a library may be given a function that uses a global array."""
        passed = (f for f in self.callees.values() if f.address_taken and not f.library)
        blocks = (block for f in passed for block in by_block(self.program, self.analysis.summary(f).accesses))
        return any(block.root.storage is not t.Storage.PARAMETER for block in blocks)

    def _is_handed_out(self, block: Block) -> bool:
        points_to = self.region(self.function.body).aliases.points_to
        return self.function.language is not Language.FORTRAN and points_to.is_handed_out(block)

    def _is_private(self, block: Block) -> bool:
        points_to = self.region(self.function.body).aliases.points_to
        own = self.owns(block.root) and (not block.base_length or points_to.holds_fresh_memory(block.root))
        return (
            own
            and not self._is_handed_out(block)
            and not any(f.host == self.function.key for f in self.callees.values())
        )

    def escapes(self, run: Run) -> Iterator[t.Jump]:
        """The jumps that leave these statements, or enter them, other than to end the program."""
        nodes = [node for node in walk(*run) if isinstance(node, t.Stmt)]
        targets = {node.id for node in nodes if isinstance(node, t.Loop | t.While)}
        labels = {node.name for node in nodes if isinstance(node, t.Label)}
        for jump in (node for node in nodes if isinstance(node, t.Jump)):
            ends = jump.kind == "stop" or (jump.kind == "return" and self.function.is_main)
            if not ends and jump.target not in (labels if jump.kind == "goto" else targets):
                yield jump
        own = set(nodes) if labels else self.usage.parents.keys()
        others = (node for node in self.usage.parents if isinstance(node, t.Jump) and node not in own)
        yield from (jump for jump in others if jump.kind == "goto" and jump.target in labels)
