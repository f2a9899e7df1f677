"""Makes the data plan: each array stays on the device for as long as it can, also across calls.

A function first asks its callers to keep its arrays resident. Where one of them cannot, the function moves that
array itself, and where it cannot either, the kernel stays on the host. Planning repeats until nothing changes.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress

from portwright.analysis.program import Analysis
from portwright.analysis.stack import Stacks
from portwright.analysis.usage import blocks_of
from portwright.ir import tree as t
from portwright.ir.walk import walk
from portwright.plan.device.blocks import at_call, by_block, is_many, leads_to
from portwright.plan.device.function import DeviceFunction, Needs, Run, Use, own_calls
from portwright.plan.device.hosting import Insertable, Setting
from portwright.plan.device.kernels import Objection, choose_kernels
from portwright.plan.device.model import Block, DataPlan, Kernel, UnplannableError
from portwright.plan.device.residency import Residency
from portwright.source.files import Language

Declared = Callable[[DeviceFunction, Run, str], t.Expr | None]


class Planner:
    """`objection` and `insertable` say what the target can write."""

    def __init__(self, analysis: Analysis, objection: Objection, insertable: Insertable, declared: Declared) -> None:
        self._analysis, self._objection = analysis, objection
        self._insertable, self._declared = insertable, declared
        self._stacks = Stacks(analysis.program)
        self._owners: dict[t.Function, DeviceFunction] = {}

    def plan(self, refused: dict[str, str]) -> DataPlan:
        """`refused` has the loops that must not become kernels, and why."""
        self._refused = dict(refused)
        self._unshared: set[tuple[t.Function, Block]] = set()
        self._stale: set[tuple[t.Function, Block]] = set()
        self._joined: dict[tuple[t.Function, Block], None] = {}
        self._falling_back: set[str] = set()
        while True:
            before = self._lessons()
            self._plan = DataPlan(choose_kernels(self._analysis, self._objection, self._refused), refused=self._refused)
            self._needs: dict[t.Function, Needs] = {}
            self._setting = Setting(self._needs, self._insertable, self._declared, self._falling_back)
            for function in self._callees_first():
                self._plan_function(self._owner(function))
            if self._lessons() == before:
                return self._plan

    def _lessons(self) -> tuple[int, ...]:
        return tuple(map(len, (self._refused, self._unshared, self._stale, self._joined, self._falling_back)))

    def _owner(self, function: t.Function) -> DeviceFunction:
        if function not in self._owners:
            self._owners[function] = DeviceFunction(self._analysis, function)
        return self._owners[function]

    def _callees_first(self) -> list[t.Function]:
        """The functions that launch kernels, or call one that does."""
        launchers = {kernel.facts.function for kernel in self._plan.kernels}
        reach = {f: self._stacks.reachable(f.body) for f in self._analysis.program.functions if not f.library}
        involved = [f for f, called in reach.items() if f in launchers or launchers.intersection(called)]
        return sorted(involved, key=lambda function: len({function, *reach[function]}))

    def _uses(self, owner: DeviceFunction) -> Iterator[Use]:
        program = owner.program
        for kernel in (kernel for kernel in self._plan.kernels if kernel.facts.function is owner.function):
            yield from (Use(kernel.loop, block, block in kernel.written, kernel) for block in kernel.arrays)
        for statement in (node for node in walk(*owner.function.body) if isinstance(node, t.Stmt)):
            for call in own_calls(statement):
                if (callee := owner.callees.get(call.key)) is None or callee not in self._needs:
                    continue
                needs = self._needs[callee]
                named = {block: at_call(program, block, callee, call) for block in needs.resident}
                for block, here in named.items():
                    if here is None or (here.root.constant and owner.function.language is Language.FORTRAN):
                        self._unshared.add((callee, block))
                    else:
                        yield Use(statement, here, needs.resident[block], None, call, (callee, block))
                # The callee would use on the host, under another name, what is resident for it.
                for block in needs.hosted:
                    if (here := at_call(program, block, callee, call)) and any(
                        other and owner.may_alias(here, other) for other in named.values()
                    ):
                        self._joined[callee, block] = None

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
        function, uses, needs = owner.function, list(self._uses(owner)), Needs()
        joined = [block for callee, block in self._joined if callee is function]
        for group in self._groups(owner, [*(use.block for use in uses), *joined]):
            own = [use for use in uses if use.block in group]
            if not self._inherit(owner, own, [block for block in joined if block in group], needs):
                self._place(owner, function.body, own)
                needs.moved += self._outliving(owner, group)
        needs.moved += self._outliving(owner, owner.at_calls(function.body, self._needs, lambda one: one.moved))
        used = by_block(owner.program, self._analysis.summary(function).accesses)
        needs.hosted = [block for block in used if block not in needs.resident and block not in needs.moved]
        self._needs[function] = needs
        if needs.resident:
            self._plan.inherited[function] = list(needs.resident)

    def _outliving(self, owner: DeviceFunction, blocks: Sequence[Block]) -> list[Block]:
        flows = owner.flows(owner.function.body)
        return [one for block in blocks for one in flows.closure(block) if not owner.owns(one.root)]

    def _has_visible_callers(self, owner: DeviceFunction) -> bool:
        function = owner.function
        internal = function.language is Language.FORTRAN and function.host and not function.address_taken
        unseen = owner.region(function.body).aliases.points_to.has_unseen_callers(function) and not internal
        called = any(function in self._stacks.reachable(f.body) for f in self._callees_first())
        return called and not unseen and function not in self._stacks.reachable(function.body)

    def _inherit(self, owner: DeviceFunction, uses: Sequence[Use], joined: Sequence[Block], needs: Needs) -> bool:
        function = owner.function
        if not self._has_visible_callers(owner):
            return False
        try:
            residency = Residency(owner, function.body, uses, self._setting, joined)
            if any(owner.owns(block.root) or (function, block) in self._unshared for block in residency.origins):
                return False
            stale = residency.written or any((function, block) in self._stale for block in residency.origins)
            self._plan.updates += residency.updates(stale=stale, known={})
        except UnplannableError:
            return False
        flows = owner.flows(function.body)
        for origin in residency.origins:
            needs.resident[origin] = any(use.written and origin in flows.closure(use.block) for use in uses)
        self._stale.update(use.needed for use in uses if use.needed and stale)
        return True

    def _place(self, owner: DeviceFunction, statements: Run, uses: Sequence[Use]) -> None:
        """Covers the uses with scopes that are as long as they can be."""
        holders = [number for number, statement in enumerate(statements) if owner.inside((statement,), uses)]
        while holders:
            for end in reversed(range(1, len(holders))):
                with suppress(UnplannableError):
                    self._add_scope(owner, statements[holders[0] : holders[end] + 1], uses)
                    del holders[: end + 1]
                    break
            else:
                self._place_one(owner, statements[holders.pop(0)], uses)

    def _place_one(self, owner: DeviceFunction, statement: t.Stmt, uses: Sequence[Use]) -> None:
        direct = [use for use in uses if use.statement is statement]
        try:
            if direct or isinstance(statement, t.Loop | t.While):
                return self._add_scope(owner, (statement,), uses)
        except UnplannableError as error:
            self._refused |= {use.kernel.loop.id: str(error) for use in direct if use.kernel}
            self._unshared.update(use.needed for use in direct if use.needed)
        for block in dict.fromkeys(blocks_of(statement)):
            self._place(owner, block, uses)
        if not blocks_of(statement):  # the call is in a lambda's body or the like
            self._unshared.update(use.needed for use in owner.inside((statement,), uses) if use.needed)
        return None

    def _add_scope(self, owner: DeviceFunction, run: Run, uses: Sequence[Use]) -> None:
        own = owner.inside(run, uses)
        residency = Residency(owner, run, own, self._setting)
        scope, updates = residency.scope()
        anchors: dict[tuple[Kernel, Block], t.Expr] = {}
        sections = {resident.section.block: resident.section for resident in scope.residents}
        for use in (use for use in own if use.kernel):
            section = sections.get(use.block)
            if use.kernel and section and section.first and section.ends and section.ends[0].constant != 0:
                anchors[use.kernel, use.block] = section.first
        self._plan.scopes.append(scope)
        self._plan.updates += updates
        self._plan.anchors |= anchors
        for kernel in dict.fromkeys(use.kernel for use in own if use.kernel and scope.is_guarded):
            self._plan.guards.setdefault(kernel, []).append(scope)
            self._falling_back.add(kernel.loop.id)
        self._stale.update(use.needed for use in own if use.needed and residency.written)
