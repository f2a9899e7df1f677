"""The copies that host code needs while some arrays are resident."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace

from portwright.analysis.spelling import display_name
from portwright.analysis.summaries import is_unknown
from portwright.analysis.trace import DESCRIPTOR, Access, Place
from portwright.analysis.usage import blocks_of
from portwright.ir import tree as t
from portwright.ir.walk import walk
from portwright.plan.device import sections
from portwright.plan.device.blocks import leads_to
from portwright.plan.device.bounds import blocks_read, stays_valid
from portwright.plan.device.function import DeviceFunction, Needs, Run, Use, falls_through
from portwright.plan.device.measures import measured
from portwright.plan.device.model import Block, Kernel, Section, UnplannableError, Update
from portwright.plan.device.statements import reductions_in
from portwright.source.files import Language

_FEW_ELEMENTS = 4

Insertable = Callable[[t.Function, t.Stmt], bool]
"""Whether code can be put just before and after a statement."""


@dataclass(frozen=True)
class Setting:
    """For one function. `declared` gives the number of elements that the user stated for a name. `falling_back` has
    the kernels that a guarded scope may leave to the host. The device may write the `changing` blocks, and the host
    needs the `steering` ones at some statements, to find extents. `taken` has the names of the measures so far."""

    needs: Mapping[t.Function, Needs]
    insertable: Insertable
    declared: Callable[[DeviceFunction, Run, str], t.Expr | None]
    falling_back: Collection[str]
    changing: Collection[Block]
    steering: Collection[tuple[t.Stmt, Block]]
    merges: bool = False  # the target can hold sections that overlap in part
    taken: set[str] = field(default_factory=set)


class UnboundedError(UnplannableError):
    """The part of `block` that `accesses` reach on the host is not known here. A callee may know its own."""

    def __init__(self, block: Block, accesses: Sequence[Access]) -> None:
        super().__init__(
            f"the part of `{display_name(block)}` that line {accesses[0].span.line} uses cannot be derived"
        )
        self.block, self.accesses = block, accesses


@dataclass
class Hosting:
    """Walks statements during which `members` are resident, and gathers `updates`. Raises `UnplannableError`.

    The host's copy is only `stale` if the device writes it. `known` has the resident sections of `origins`,
    where this function has them.
    """

    owner: DeviceFunction
    run: Run
    members: Sequence[Block]
    origins: Sequence[Block]
    uses: Sequence[Use]
    stale: bool
    setting: Setting
    known: Mapping[Block, Section] = field(default_factory=dict)
    updates: list[Update] = field(default_factory=list)

    def __post_init__(self) -> None:
        self._swaps = self.owner.flows(self.run).swaps(self.origins)
        self._walk(self.run, set())

    def _walk(self, statements: Run, current: set[Block]) -> None:
        """`current` has the blocks that the host has whole and up to date."""
        hosted: list[t.Stmt] = []
        for statement in statements:
            uses = self.owner.inside((statement,), self.uses)
            swaps = any(statement is one or statement in self.owner.usage.around(one) for one in self._swaps)
            jumps = list(self.owner.escapes((statement,)))
            if not (uses or swaps or jumps or isinstance(statement, t.Label)):
                hosted.append(statement)
                continue
            self._host(tuple(hosted), current)
            hosted = []
            if not (uses or swaps) and jumps and self._only_reads(statement, jumps):
                self._host((statement,), current)
                continue
            if swaps or jumps or isinstance(statement, t.Label) or any(use.written for use in uses):
                current.clear()
            if kernel := next((use.kernel for use in uses if use.statement is statement), None):
                self._kernel(kernel)
            elif statement not in self._swaps:
                self._enter(statement, uses, set())
        self._host(tuple(hosted), current)

    def _only_reads(self, statement: t.Stmt, jumps: Sequence[t.Jump]) -> bool:
        """A loop that is left early needs nothing sent back then, and so no copies inside it."""
        inside = all(statement in self.owner.usage.around(jump) for jump in jumps)
        writes = any(access.write for own in self._touched((statement,)).values() for access in own)
        return isinstance(statement, t.Loop | t.While) and inside and not writes

    def _enter(self, statement: t.Stmt, uses: Sequence[Use], current: set[Block]) -> None:
        if falls_through(statement):
            raise UnplannableError(f"the arms of the switch at line {statement.span.line} run on into each other")
        self._header(statement, uses, current)
        for block in dict.fromkeys(blocks_of(statement)):
            self._walk(block, set(current))

    def _touched(self, run: Run) -> dict[Block, list[Access]]:
        """Each name under which the statements use a member."""
        flows = self.owner.flows(self.run)
        named = dict.fromkeys((*self.members, *self.owner.blocks_in(run)))
        related = (block for block in named if any(one in self.members for one in flows.closure(block)))
        return {block: accesses for block in related if (accesses := self.owner.accesses(run, block))}

    def _host(self, statements: Run, current: set[Block]) -> None:
        places: dict[Block, list[int]] = {}
        for number, statement in enumerate(statements):
            self._check_stays(statement, self.owner.region((statement,)).trace.accesses)
            for block in self._touched((statement,)):
                places.setdefault(block, []).append(number)
        if not places:
            return
        users = [statements[number] for number in sorted({n for numbers in places.values() for n in numbers})]
        if all(isinstance(user, t.If | t.Switch | t.Block) for user in users) and self._branches(users, current):
            return
        # Under two names, a copy for one could undo what the host wrote through the other.
        spans = [(min(numbers), max(numbers)) for numbers in places.values()]
        first, last = min(start for start, _ in spans), max(end for _, end in spans)
        run = statements[first : last + 1]
        for block, accesses in self._touched(run).items():
            self._around(run, block, accesses, current)

    def _branches(self, statements: Sequence[t.Stmt], current: set[Block]) -> bool:
        """Puts the copies inside the branches that need them, if it can."""
        mark = len(self.updates)
        try:
            for statement in statements:
                self._enter(statement, (), set(current))
        except UnplannableError:
            del self.updates[mark:]
            return False
        return True

    def _check_stays(self, statement: t.Stmt, accesses: Sequence[Access]) -> None:
        """That the statement leaves each origin where it is, and uses none of them unseen."""
        line, region = statement.span.line, self.owner.region((statement,))
        for access in (access for access in accesses if access.write):
            resized = access.place.steps[-1:] == (DESCRIPTOR,)
            place = access.place.prefix(-1) if resized else access.place
            for origin in self.origins:
                if leads_to(place, origin) or (resized and place == origin) or self._may_repoint(access, origin):
                    raise UnplannableError(f"line {line} changes where `{display_name(origin)}` is")
        sites = {access.span for own in self._touched((statement,)).values() for access in own if access in accesses}
        for obstacle in filter(is_unknown, region.trace.obstacles):
            named = any(obstacle.span.contains(site) or site.contains(obstacle.span) for site in sites)
            if named and not (obstacle.callee and self.owner.program.closed):
                raise UnplannableError(f"line {obstacle.span.line} has {obstacle.what}")
        if not blocks_of(statement) or not self.owner.inside((statement,), self.uses):
            for origin in (origin for origin in self.origins if self.owner.may_free(statement, origin)):
                raise UnplannableError(f"line {line} may free `{display_name(origin)}`")

    def _may_repoint(self, access: Access, origin: Block) -> bool:
        if not (origin.base_length and isinstance(access.type, t.Pointer)) or access.place.root == origin.root:
            return False
        holder: Place = origin.prefix(origin.base_length - 1)
        aliases, owner = self.owner.region(self.run).aliases, self.owner
        return aliases.places_may_alias(access.place, access.type, holder, access.type, owner.function, owner.usage)

    def _header(self, statement: t.Stmt, uses: Sequence[Use], current: set[Block]) -> None:
        """What the statement itself evaluates, apart from the calls that use the device."""
        run, calls = (statement,), {(use.call.span, use.call.name) for use in uses if use.call}
        all_own = [a for a in self.owner.region(run).trace.accesses if len(a.statements) == 1]
        self._check_pointers_only(statement, all_own, calls)
        for block, accesses in self._touched(run).items():
            if not (own := [a for a in accesses if a in all_own and (a.span, a.callee) not in calls]):
                continue
            compound, writes = bool(blocks_of(statement)), any(access.write for access in own)
            repeats = isinstance(statement, t.Loop | t.While)
            changes = any(use.written for use in uses if repeats or use.statement is statement)
            if (writes and (compound or isinstance(statement, t.Jump))) or changes:
                name = display_name(block)
                raise UnplannableError(f"line {statement.span.line} uses `{name}` on the host and the device at once")
            self._around(run, block, own, current)

    def _check_pointers_only(self, statement: t.Stmt, accesses: Sequence[Access], calls: Collection[object]) -> None:
        """A Fortran callee that keeps an array resident has seen to any reallocation of it."""
        fortran = self.owner.function.language is Language.FORTRAN
        writes = [a for a in accesses if a.write and (a.place.steps[-1:] == (DESCRIPTOR,) or not _holds_numbers(a))]
        seen_to = (a for a in writes if fortran and (a.span, a.callee) in calls and not a.place.base_length)
        self._check_stays(statement, list(set(writes).difference(seen_to)))

    def _kernel(self, kernel: Kernel) -> None:
        """The host evaluates the bounds and the guard, holds the element that a reduction goes into, and runs the
        loop if the guard fails."""
        run, guard = (kernel.statement,), kernel.facts.guard
        sites = {site for one in kernel.facts.reductions if one.form == "element" for site in one.sites}
        extreme = any(call.name.endswith("val") for call in reductions_in(kernel.statement))
        scans = guard.loads or any(side.scans for pair in guard.apart for side in (pair.left, pair.right))
        for block, accesses in self._touched(run).items():
            indexes = [a for a in accesses if not a.write and getattr(a.type, "kind", "int") == "int"]
            read = indexes if scans or guard.distinct_rows else [a for a in accesses if len(a.statements) == 1]
            self._around(run, block, [] if kernel.array_statement else read, set())
            self._around(run, block, reduced := [a for a in accesses if a.span in sites], set())
            if reduced and block in kernel.written and not self.updates[-1].section.element:
                raise UnplannableError(f"the element of `{display_name(block)}` that it sums into cannot be named")
            if guard.at_run_time or extreme or kernel.loop.id in self.setting.falling_back:
                self._around(run, block, accesses, set(), in_fallback=True)

    def _around(
        self, run: Run, block: Block, accesses: Sequence[Access], current: set[Block], *, in_fallback: bool = False
    ) -> None:
        writes = [access for access in accesses if access.write]
        if not accesses or not (writes or self.stale):
            return
        function, name, line = self.owner.function, display_name(block), accesses[0].span.line
        if not (in_fallback or all(self.setting.insertable(function, end) for end in (run[0], run[-1]))):
            raise UnplannableError(f"no copy of `{name}` can be put around line {line}")
        actor = "the serial fallback" if in_fallback else f"line {line}"
        if len(elements := self._elements(run, block, accesses)) > 1:
            for own in elements:
                self._around(run, block, own, current, in_fallback=in_fallback)
            return
        brought = self._sections(run, block, accesses) if self.stale else []
        sent = self._sections(run, block, writes) if writes else []
        if sent and not self._part(run, block, writes):
            sent = brought or sent  # what was not brought to the host is stale there
        for section in brought if block not in current else ():
            if not (section.block == block and sections.overwrites(self.owner.region(run), section, accesses)):
                why = f"{actor} {'reads it' if len(writes) < len(accesses) else 'writes only a part of it'} on the host"
                self.updates.append(Update(function, run[0], "to-host", section, why, in_fallback))
                current.update([section.block] * (section.entire and not section.when))
        for section in sent:
            why = f"{actor if in_fallback else f'line {writes[0].span.line}'} writes it on the host"
            self.updates.append(Update(function, run[-1], "to-device", section, why, in_fallback))

    def _elements(self, run: Run, block: Block, accesses: Sequence[Access]) -> list[list[Access]]:
        """The accesses to each element, if they are to a few single ones: `a[0] = a[n]` need not move all between."""
        places = dict.fromkeys(access.place for access in accesses)
        groups = [[access for access in accesses if access.place == place] for place in places]
        few = len(groups) <= _FEW_ELEMENTS and all((one := self._part(run, block, g)) and one.element for g in groups)
        return groups if few else []

    def _holds(self, run: Run, section: Section | None) -> Section | None:
        """The section, if the host can work out its bounds on both sides of the statements."""
        if section is None or not stays_valid(self.owner.region(run), section):
            return None
        read = blocks_read(self.owner.program, section.expressions)
        stale = any(self.owner.may_alias(one, other) for one in read for other in self.setting.changing)
        return None if stale else section

    def _part(self, run: Run, block: Block, accesses: Sequence[Access]) -> Section | None:
        region = self.owner.region(run)
        found = None if self.owner.flows(run).is_assigned(block) else sections.reached(region, block, accesses)
        return self._holds(run, found[0]) if found and not found[1] else None

    def _sections(self, run: Run, block: Block, accesses: Sequence[Access]) -> list[Section]:
        """The part that is used, or else all."""
        region, fixed = self.owner.region(run), not self.owner.flows(run).is_assigned(block)
        origins = [one for one in self.owner.flows(self.run).closure(block) if one in self.origins]
        found = [self.known[origin] for origin in origins if origin in self.known]
        if fixed:
            if part := self._part(run, block, accesses):
                return [part]
            stated = self.setting.declared(self.owner, run, display_name(block))
            whole = sections.entire(region, block, accesses) or sections.declared(region, block, stated)
            if whole := self._holds(run, whole):
                return [self._if_used(run, whole, accesses)]
        if len(found) == len(origins):
            return [self._if_used(run, section, accesses) for section in found]
        if fixed and (part := self._holds(run, measured(region, block, accesses))):
            return [part]
        raise UnboundedError(block, accesses)

    def _if_used(self, run: Run, section: Section, accesses: Sequence[Access]) -> Section:
        region, only = self.owner.region(run), run[0]
        guarded = sections.only_if_used(region, section, accesses)
        if len(guarded.when) == len(section.when) and len(run) == 1 and isinstance(only, t.If) and not only.otherwise:
            plain = all(
                isinstance(node, t.Ref | t.Const | t.Symbol | t.Binary | t.Convert) for node in walk(only.condition)
            )
            if plain and all(len(access.statements) > 1 for access in accesses):
                guarded = replace(section, when=(only.condition, *section.when))
        return self._holds(run, guarded) or section


def _holds_numbers(access: Access) -> bool:
    return isinstance(access.type, t.Scalar | t.Array)
