"""Makes the data plan: each array stays on the device for as long as it can, also across calls.

A function first asks its callers to keep its arrays resident. Where one of them cannot, or is not visible, the
function moves that array itself, in a way that costs nothing under the callers that can. Where it cannot move it
either, the kernel stays on the host. Planning repeats until nothing more is learnt.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache

from portwright.analysis.program import Analysis
from portwright.analysis.spelling import display_name
from portwright.analysis.stack import Stacks
from portwright.analysis.trace import Owned
from portwright.analysis.usage import blocks_of
from portwright.ir import tree as t
from portwright.ir.walk import walk
from portwright.plan.device import instances
from portwright.plan.device.blocks import at_call, by_block, is_many, leads_to
from portwright.plan.device.bounds import blocks_read
from portwright.plan.device.function import DeviceFunction, Needs, Run, Use, falls_through, own_calls
from portwright.plan.device.hosting import Insertable, Setting, UnboundedError
from portwright.plan.device.kernels import KernelChooser, Objection
from portwright.plan.device.model import Block, DataPlan, Scope, UnplannableError, Update
from portwright.plan.device.residency import Residency
from portwright.source.files import Language

Declared = Callable[[DeviceFunction, Run, str], t.Expr | None]
Named = tuple[t.Function, Block]


@dataclass
class _Lessons:
    """About a function's blocks: some caller cannot keep the `unshared` ones resident, and one may keep the `held`
    ones, of which the host's copy may be `stale`. The `alone` ones must never be resident at a call. The `joined`
    ones are only used on the host, but may be memory that is resident. The rest are as in `Setting`."""

    refused: dict[str, str]
    unshared: set[Named] = field(default_factory=set)
    held: set[Named] = field(default_factory=set)
    stale: set[Named] = field(default_factory=set)
    alone: set[Named] = field(default_factory=set)
    joined: dict[Named, None] = field(default_factory=dict)
    falling_back: set[str] = field(default_factory=set)
    steering: dict[tuple[t.Stmt, Block], None] = field(default_factory=dict)

    def __len__(self) -> int:
        return sum(map(len, vars(self).values()))


class _RestartError(Exception):
    """A callee will fetch its own data, which may undo what was learnt without that."""


class Planner:
    """`objection` and `insertable` say what the target can write."""

    def __init__(
        self,
        analysis: Analysis,
        objection: Objection,
        insertable: Insertable,
        declared: Declared,
        *,
        merges: bool = False,
        repeats: bool = False,
    ) -> None:
        self._merges = merges
        self._analysis, self._insertable, self._declared = analysis, cache(insertable), declared
        self._stacks = Stacks(analysis.program)
        self._chooser = KernelChooser(analysis, objection, self._stacks, repeats)
        self._owners: dict[t.Function, DeviceFunction] = {}
        self._reach = {f: self._stacks.reachable(f.body) for f in analysis.program.functions if not f.library}
        self._called = {callee for called in self._reach.values() for callee in called}
        self._instances = instances.instances_by_text(analysis.program)
        self._fetching: dict[Named, None] = {}

    def plan(self, refused: dict[str, str]) -> DataPlan:
        """`refused` has the loops that must not become kernels, and why."""
        self._learnt = _Lessons(dict(refused))
        while True:
            before, refusals = len(self._learnt), self._learnt.refused
            self._plan = DataPlan(self._chooser.choose(refusals), refused=refusals)
            self._needs: dict[t.Function, Needs] = {}
            try:
                for function in self._callees_first():
                    self._plan_function(self._owner(function))
            except _RestartError:
                self._learnt = _Lessons(dict(refused))
                continue
            for alike in self._instances if len(self._learnt) == before else ():
                if not instances.agree(self._plan, alike):
                    self._settle(alike)
            if len(self._learnt) == before:
                for alike in self._instances:
                    instances.keep_first(self._plan, alike)
                return self._plan

    def _settle(self, alike: Sequence[t.Function]) -> None:
        """First each instantiation moves its own arrays, then its callees do, and at last it has no kernels."""
        learnt, before = self._learnt, len(self._learnt)
        for functions in (alike, [callee for function in alike for callee in self._reach[function]]):
            asked = [(one, block) for one in functions if one in self._needs for block in self._needs[one].resident]
            learnt.unshared.update(asked)
            learnt.alone.update(asked)
            if len(learnt) > before:
                return
        reached = {one for function in alike for one in (function, *self._reach[function])}
        kernels = (kernel for kernel in self._plan.kernels if kernel.facts.function in reached)
        learnt.refused |= {
            kernel.loop.id: "the instantiations of a template need different copies" for kernel in kernels
        }

    def _owner(self, function: t.Function) -> DeviceFunction:
        if function not in self._owners:
            self._owners[function] = DeviceFunction(self._analysis, function, self._stacks)
        return self._owners[function]

    def _callees_first(self) -> list[t.Function]:
        """The functions that use the device, or call one that does."""
        users = {kernel.facts.function for kernel in self._plan.kernels} | {function for function, _ in self._fetching}
        involved = [f for f, called in self._reach.items() if f in users or users.intersection(called)]
        return sorted(involved, key=lambda function: len({function, *self._reach[function]}))

    def _uses(self, owner: DeviceFunction) -> Iterator[Use]:
        for kernel in (kernel for kernel in self._plan.kernels if kernel.facts.function is owner.function):
            yield from (Use(kernel.statement, block, block in kernel.written, kernel) for block in kernel.arrays)
        for statement in (node for node in walk(*owner.function.body) if isinstance(node, t.Stmt)):
            for call in own_calls(statement):
                if (callee := owner.callees.get(call.key)) is not None and callee in self._needs:
                    yield from self._uses_at(owner, statement, call, callee)

    def _uses_at(self, owner: DeviceFunction, statement: t.Stmt, call: t.Call, callee: t.Function) -> Iterator[Use]:
        needs, program = self._needs[callee], owner.program
        named = {block: at_call(program, block, callee, call) for block in needs.resident}
        for block, here in named.items():
            optional = block in needs.optional
            if here is None:
                (self._learnt.alone if optional else self._learnt.unshared).add((callee, block))
            elif here.root.constant and owner.function.language is Language.FORTRAN:
                self._learnt.unshared.add((callee, block))
            else:
                flags = optional, block in needs.passive, block in needs.tight
                yield Use(statement, here, needs.resident[block], None, call, (callee, block), *flags)
        # The callee would use on the host, under another name, what is resident for it.
        for block in needs.hosted:
            if (here := at_call(program, block, callee, call)) and any(
                other and owner.may_alias(here, other) for other in named.values()
            ):
                self._learnt.joined[callee, block] = None

    def _groups(self, owner: DeviceFunction, blocks: Sequence[Block]) -> list[list[Block]]:
        """Blocks that may be the same memory, and rows with the pointers to them, move together."""
        flows = owner.flows(owner.function.body)

        def related(left: Block, right: Block) -> bool:
            if is_many(right) and leads_to(left, right):
                return True
            return any(a == b or owner.may_alias(a, b) for a in flows.closure(left) for b in flows.closure(right))

        groups: list[list[Block]] = []
        for block in dict.fromkeys(blocks):
            near = [group for group in groups if any(related(block, one) or related(one, block) for one in group)]
            groups = [group for group in groups if group not in near] + [[*(b for g in near for b in g), block]]
        return groups

    def _plan_function(self, owner: DeviceFunction) -> None:
        function, uses, needs, learnt = owner.function, list(self._uses(owner)), Needs(), self._learnt
        changing = [use.block for use in uses if use.written] + [block for f, block in learnt.stale if f is function]
        changing = [one for block in changing for one in owner.flows(function.body).closure(block)]
        hooks = self._needs, self._insertable, self._declared
        self._setting = Setting(*hooks, learnt.falling_back, set(changing), list(learnt.steering), self._merges)
        joined = [block for callee, block in (*learnt.joined, *self._fetching) if callee is function]
        for group in self._groups(owner, [*(use.block for use in uses), *joined]):
            own, also = [use for use in uses if use.block in group], [block for block in joined if block in group]
            active = not all(use.passive for use in own)
            if active and self._inherit(owner, own, also, needs):
                continue
            scopes, updates = len(self._plan.scopes), len(self._plan.updates)
            self._place(owner, function.body, own)
            only_fetches = not own and not any((function, block) in learnt.joined for block in also)
            if not (self._offer(owner, own, also, needs, scopes, updates) or only_fetches):
                needs.moved += self._outliving(owner, group)
        needs.moved += self._outliving(owner, owner.moved_by_calls(function.body, self._needs))
        used = by_block(owner.program, self._analysis.summary(function).accesses)
        needs.hosted = [block for block in used if block not in needs.resident and block not in needs.moved]
        self._needs[function] = needs
        if insisted := [block for block in needs.resident if block not in needs.optional]:
            self._plan.inherited[function] = insisted

    def _outliving(self, owner: DeviceFunction, blocks: Sequence[Block]) -> list[Block]:
        flows = owner.flows(owner.function.body)
        return [one for block in blocks for one in flows.closure(block) if not owner.owns(one.root)]

    def _has_visible_callers(self, owner: DeviceFunction) -> bool:
        function = owner.function
        internal = function.language is Language.FORTRAN and function.host and not function.address_taken
        return bool(internal) or not owner.region(function.body).aliases.points_to.has_unseen_callers(function)

    def _throughout(
        self, owner: DeviceFunction, uses: Sequence[Use], also: Sequence[Block], unless: set[Named]
    ) -> tuple[Residency, list[Update], bool] | None:
        """The copies for arrays that are resident during a whole call, and whether the host's may be stale."""
        function = owner.function
        if function not in self._called or function in self._reach[function]:
            return None
        try:
            residency = Residency(owner, function.body, uses, self._setting, also)
            if any(owner.owns(block.root) or (function, block) in unless for block in residency.origins):
                return None
            stale = residency.written or any((function, block) in self._learnt.stale for block in residency.origins)
            return residency, residency.updates(stale=stale, known={}), stale
        except UnboundedError as error:
            self._have_callees_fetch(owner, error)
        except UnplannableError:
            pass
        return None

    def _have_callees_fetch(self, owner: DeviceFunction, error: UnboundedError) -> None:
        """Not from inside a host loop, where that would be many small copies."""
        before = len(self._fetching)
        for access in (access for access in error.accesses if access.callee):
            if any(isinstance(statement, t.Loop | t.While) for statement in access.statements):
                return
        for access in (access for access in error.accesses if access.callee):
            for call in (call for call in own_calls(access.statements[-1]) if call.span == access.span):
                if (callee := owner.callees.get(call.key)) is None or callee.library or callee.pure:
                    continue
                for block in by_block(owner.program, self._analysis.summary(callee).accesses):
                    if at_call(owner.program, block, callee, call) == error.block:
                        self._fetching[callee, block] = None
        if len(self._fetching) > before:
            raise _RestartError

    def _ask(self, residency: Residency, owner: DeviceFunction, needs: Needs) -> None:
        flows = owner.flows(owner.function.body)
        for origin in residency.origins:
            needs.resident[origin] = any(use.written and origin in flows.closure(use.block) for use in residency.uses)

    def _hold_for_callees(self, uses: Sequence[Use], *, stale: bool) -> None:
        self._learnt.held.update(use.needed for use in uses if use.needed)
        self._learnt.stale.update(use.needed for use in uses if use.needed and stale)

    def _inherit(self, owner: DeviceFunction, uses: Sequence[Use], also: Sequence[Block], needs: Needs) -> bool:
        visible = self._has_visible_callers(owner)
        if not (found := visible and self._throughout(owner, uses, also, self._learnt.unshared)):
            return False
        residency, updates, stale = found
        self._plan.updates += updates
        self._ask(residency, owner, needs)
        needs.tight.update(residency.origins if all(use.tight for use in uses) else ())
        self._hold_for_callees(uses, stale=stale)
        return True

    def _offer(
        self, owner: DeviceFunction, uses: Sequence[Use], also: Sequence[Block], needs: Needs, scopes: int, mark: int
    ) -> bool:
        """Lets callers keep resident what the function's scopes, from number `scopes` on, would otherwise move.
        The updates from number `mark` on then give way to those for the whole call."""
        if not (found := self._throughout(owner, uses, also, self._learnt.alone)):
            return False
        residency, updates, stale = found
        if any((owner.function, origin) in self._learnt.held for origin in residency.origins):
            self._plan.updates[mark:] = updates
            self._plan.nested += self._plan.scopes[scopes:]
            self._hold_for_callees(uses, stale=stale)
        self._ask(residency, owner, needs)
        needs.optional.update(residency.origins)
        needs.passive.update(residency.origins if all(use.passive for use in uses) else ())
        tight = all(use.tight for use in uses) and all(self._is_tight(owner, s) for s in self._plan.scopes[scopes:])
        needs.tight.update(residency.origins if tight else ())
        return True

    def _is_tight(self, owner: DeviceFunction, scope: Scope) -> bool:
        """A caller leaves out of its own section the accesses that its arguments rule out."""
        for section in (resident.section for resident in scope.residents):
            accesses = owner.accesses(scope.statements, section.block)
            conditions = {frozenset(c for c in access.when.conditions if not c.level) for access in accesses}
            stated = self._declared(owner, scope.statements, display_name(section.block))
            if Owned() not in section.block.steps and (section.entire or stated or len(conditions) > 1):
                return False
        return True

    def _place(self, owner: DeviceFunction, statements: Run, uses: Sequence[Use]) -> None:
        """Covers the uses with scopes that are as long as they can be."""
        active = [use for use in uses if not use.passive]
        holders = [number for number, statement in enumerate(statements) if owner.inside((statement,), active)]
        while holders:
            for end in reversed(range(1, len(holders))):
                with suppress(UnplannableError):
                    self._add_scope(owner, statements[holders[0] : holders[end] + 1], uses)
                    del holders[: end + 1]
                    break
            else:
                self._place_one(owner, statements[holders.pop(0)], uses)

    def _place_one(self, owner: DeviceFunction, statement: t.Stmt, uses: Sequence[Use]) -> None:
        direct = [use for use in uses if use.statement is statement and not use.optional]
        try:
            if direct or isinstance(statement, t.Loop | t.While):
                return self._add_scope(owner, (statement,), uses)
        except UnplannableError as error:
            self._learnt.refused.update({use.kernel.loop.id: str(error) for use in direct if use.kernel})
            self._learnt.unshared.update(use.needed for use in direct if use.needed)
        singly = ((one,) for block in blocks_of(statement) for one in block)
        for block in dict.fromkeys(singly if falls_through(statement) else blocks_of(statement)):
            self._place(owner, block, uses)
        if not blocks_of(statement):  # the call is in a lambda's body or the like
            self._learnt.unshared.update(use.needed for use in owner.inside((statement,), uses) if use.needed)
        return None

    def _add_scope(self, owner: DeviceFunction, run: Run, uses: Sequence[Use]) -> None:
        own, plan = owner.inside(run, uses), self._plan
        residency = Residency(owner, run, own, self._setting)
        scope, updates = residency.scope()
        sections = {resident.section.block: resident.section for resident in scope.residents}
        for use in own:
            section = sections.get(use.block)
            offset = section and (section.ends[0].constant != 0 if section.ends else section.measure)
            if use.kernel and section and section.first and offset:
                plan.anchors[use.kernel, use.block] = section.first
        plan.scopes.append(scope)
        plan.updates += updates
        for kernel in dict.fromkeys(use.kernel for use in own if use.kernel and scope.is_guarded):
            plan.guards.setdefault(kernel, []).append(scope)
            self._learnt.falling_back.add(kernel.loop.id)
        self._hold_for_callees(own, stale=residency.written)
        self._setting.taken.update(one.measure.last.name for one in sections.values() if one.measure)
        bounds = [*scope.conditions, *(expr for section in sections.values() for expr in section.expressions)]
        for block in blocks_read(owner.program, bounds):
            if any(owner.may_alias(block, other) for other in self._setting.changing):
                self._learnt.steering[run[0], block] = None
