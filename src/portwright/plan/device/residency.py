"""Keeps a group of arrays on the device for a run of statements, or says why that cannot be."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import combinations

from portwright.analysis.points_to import is_null
from portwright.analysis.spelling import display_name, number
from portwright.analysis.trace import Access, Owned
from portwright.analysis.updates import structure
from portwright.ir import tree as t
from portwright.ir.walk import walk
from portwright.plan.device import lifetimes, sections
from portwright.plan.device.blocks import leads_to
from portwright.plan.device.bounds import stays_valid
from portwright.plan.device.function import DeviceFunction, Run, Use
from portwright.plan.device.hosting import Hosting, Setting
from portwright.plan.device.measures import measured
from portwright.plan.device.model import Block, Resident, Scope, Section, UnplannableError, Update
from portwright.source.files import NOWHERE, Language


class Residency:
    """`members` are all the names that the run may have for the arrays of `uses`, and `origins` those that name
    them on entry. Raises `UnplannableError` where the arrays cannot stay on the device throughout."""

    def __init__(
        self, owner: DeviceFunction, run: Run, uses: Sequence[Use], setting: Setting, also: Sequence[Block] = ()
    ) -> None:
        self._owner, self.run, self.uses, self._setting = owner, run, uses, setting
        self._region, self._flows = owner.region(run), owner.flows(run)
        self.written = any(use.written for use in uses)
        self.members = self._members([*(use.block for use in uses), *also])
        self.origins = sorted(filter(self._is_origin, self.members), key=lambda block: len(block.steps))
        self._check()

    def _members(self, blocks: Sequence[Block]) -> list[Block]:
        members = list(dict.fromkeys(one for block in blocks for one in self._flows.closure(block)))
        others = [block for block in self._owner.blocks_in(self.run) if block not in members]
        for member in members:
            for other in [other for other in others if self._is_related(other, member)]:
                others.remove(other)
                members += [one for one in self._flows.closure(other) if one not in members]
        return members

    def _is_related(self, other: Block, member: Block) -> bool:
        return member in self._flows.closure(other) or self._owner.may_alias(other, member)

    def _is_origin(self, block: Block) -> bool:
        """Not a pointer that the run assigns before it reads it."""
        if not self._flows.is_assigned(block):
            return True
        if block.root in self._flows.declared and block.base_length:
            return False
        reads = [a for a in self._region.trace.accesses if not a.write and leads_to(a.place, block)]
        return any(access.exposed for access in reads)

    def _check(self) -> None:
        names = ", ".join(f"`{display_name(block)}`" for block in self.origins or self.members)
        if not (self.origins and all(map(self._flows.is_traceable, self.members))):
            raise UnplannableError(f"a pointer to {names} is set to memory that cannot be followed")
        if any(block.root in self._flows.declared for block in self.origins):
            raise UnplannableError(f"{names} begins inside these statements")
        if obstacle := self._owner.unseen_code(self.run, self.origins):
            raise UnplannableError(f"{obstacle.what}, at line {obstacle.span.line}, may use {names}")
        for moved in self._owner.moved_by_calls(self.run, self._setting.needs):
            if any(moved == member or self._is_related(moved, member) for member in self.members):
                raise UnplannableError(f"a function that is called here moves {names} by itself")
        throws = (o for o in self._region.trace.obstacles if o.code == "early-exit" and "throw" in o.what)
        if not self._owner.function.is_main and (obstacle := next(throws, None)):
            raise UnplannableError(f"line {obstacle.span.line} may throw")

    def updates(self, *, stale: bool, known: Mapping[Block, Section]) -> list[Update]:
        """The host's copy is current at the first statement of a scope, which is when `known` is given."""
        for statement, block in self._setting.steering if stale else ():
            inside = any(one in self.run for one in (statement, *self._owner.usage.around(statement)))
            if (
                inside
                and not (known and statement is self.run[0])
                and any(self._is_related(block, m) for m in self.members)
            ):
                raise UnplannableError(f"line {statement.span.line} needs `{display_name(block)}` to find an extent")
        return Hosting(
            self._owner, self.run, self.members, self.origins, self.uses, stale, self._setting, known
        ).updates

    def scope(self) -> tuple[Scope, list[Update]]:
        run, function = self.run, self._owner.function
        exits = self._exits()
        if not (self._setting.insertable(function, run[0]) and self._setting.insertable(function, run[-1])):
            raise UnplannableError(f"no code can be put around line {run[0].span.line}")
        extents = {origin: self._extent(origin) for origin in self.origins}
        known = {origin: section for origin, (section, _) in extents.items()}
        conditions = {structure(test): test for _, tests in extents.values() for test in tests}
        apart, fortran = self._apart(known), function.language is Language.FORTRAN
        calls = [use for use in self.uses if use.call]
        if (apart and fortran) or ((conditions or apart) and not all(use.optional for use in calls)):
            raise UnplannableError(f"the extent of `{display_name(self.origins[0])}` would need a run-time test")
        for use in calls:
            reached = [known[one] for one in self._flows.closure(use.block) if one in known and not known[one].entire]
            if reached and not (use.tight and all(map(_holds_start, reached))):
                raise UnplannableError("a function may be given more than the part that is resident")
        # In C a measure's variables last for the whole scope.
        taken = known if fortran else {origin: replace(one, measure=None) for origin, one in known.items()}
        updates = self.updates(stale=self.written, known=taken)
        # The host has nothing to fetch at the first statement.
        updates = [
            one for one in updates if one.in_fallback or one.direction == "to-device" or one.statement is not run[0]
        ]
        residents = tuple(self._resident(section, apart) for section in known.values())
        return Scope(function, run, residents, tuple(conditions.values()), apart, exits), updates

    def _exits(self) -> tuple[t.Jump, ...]:
        owner, jumps = self._owner, tuple(self._owner.escapes(self.run))
        for jump in jumps:
            leaves = any(one in self.run for one in owner.usage.around(jump)) and not owner.inside((jump,), self.uses)
            if not (leaves and jump.kind != "goto" and self._setting.insertable(owner.function, jump)):
                raise UnplannableError(f"the jump at line {jump.span.line} enters or leaves these statements")
        return jumps

    def _twins(self, origin: Block) -> list[Block]:
        """The origins that swap names with this one, itself included."""
        return [other for other in self._flows.closure(origin) if other in self.origins]

    def _accesses(self, origin: Block) -> list[Access]:
        names = [member for member in self.members if origin in self._flows.closure(member)]
        return [access for name in names for access in self._owner.accesses(self.run, name)]

    def _extent(self, origin: Block) -> tuple[Section, list[t.Expr]]:
        """With the conditions under which it holds all that is used."""
        region, name, twins = self._region, display_name(origin), self._twins(origin)
        accesses = self._accesses(origin)
        wholes = [sections.entire(region, twin, accesses) for twin in twins]
        sizes = {structure(whole.count) for whole in wholes if whole}
        found: tuple[Section, list[t.Expr]] | None = None
        if wholes[0] and all(wholes) and (len(sizes) == 1 or origin.steps[-1:] == (Owned(),)):
            found = wholes[0], []
        elif stated := sections.declared(region, origin, self._setting.declared(self._owner, self.run, name)):
            found = stated, []
        elif all(self._keeps_subscripts(access, origin) for access in accesses):
            found = sections.reached(region, origin, accesses, resident=True)
            if found is None and (scanned := measured(region, origin, accesses, self._setting.taken)):
                found = scanned, []
        if found is None or not stays_valid(region, replace(found[0], when=(*found[0].when, *found[1]))):
            remedy = f"give its number of elements with --extent {name}=COUNT"
            raise UnplannableError(f"the extent of `{name}` cannot be derived; {remedy}")
        section, tests = found
        held = t.Binary(t.BOOL, NOWHERE, "!=", section.base, number(0))
        if _is_tested(section.base, self.run) and structure(held) not in map(structure, section.when):
            section = replace(section, when=(*section.when, held))
        kind = section.base.type.target if isinstance(section.base.type, t.Pointer) else section.base.type
        if isinstance(kind, t.Array) and kind.shape == "assumed-shape":
            tests = [*tests, t.Intrinsic(t.BOOL, NOWHERE, "is_contiguous", (section.base,))]
        return section, tests

    def _keeps_subscripts(self, access: Access, origin: Block) -> bool:
        """Whether the access counts its elements from where the origin points."""
        named = next((member for member in self.members if access in self._owner.accesses(self.run, member)), origin)
        return len(named.steps) == len(origin.steps) and self._flows.keeps_offsets(named)

    def _apart(self, known: Mapping[Block, Section]) -> tuple[tuple[Section, Section], ...]:
        """A device cannot hold two sections that overlap in part. Rows are taken to be the same or apart."""
        pairs = [(a, b) for a, b in combinations(known.values(), 2) if self._owner.may_alias(a.block, b.block)]
        if self._setting.merges:
            written = {one for use in self.uses if use.written for one in self._flows.closure(use.block)}
            pairs = [(a, b) for a, b in pairs if a.block in written or b.block in written]
        overlays = any(a.block.root.overlay and b.block.root.overlay for a, b in pairs)
        partial = [(a, b) for a, b in pairs if not ((a.entire or a.rows) and (b.entire or b.rows))]
        if overlays or any(a.rows or b.rows for a, b in partial):
            left, right = (display_name(section.block) for section in (partial or pairs)[0])
            raise UnplannableError(f"`{left}` may share memory with `{right}`")
        return tuple(pairs if partial and not any(a.rows or b.rows for a, b in pairs) else partial)

    def _resident(self, section: Section, apart: Sequence[tuple[Section, Section]]) -> Resident:
        owner, origin = self._owner, section.block
        same = self._twins(origin)
        tested = {one.block for pair in apart if section in pair for one in pair}
        same += [o for o in self.origins if o not in same and o not in tested and owner.may_alias(o, origin)]
        uses = [use for use in self.uses if any(one in same for one in self._flows.closure(use.block))]
        copied_in, why_in = True, "the device may read what the host left in it"
        if not uses:
            why_in = "it may share memory with an array that the device uses"
        if all(lifetimes.is_unset(owner, self.run, one) for one in same):
            copied_in, why_in = False, "it holds nothing yet"
        elif len(same) == 1 and (line := self._overwritten(section)):
            copied_in, why_in = False, f"the kernel at line {line} stores all of it before it is read"
        copied_out, why_out = True, "the device writes it, and the host may read it later"
        if not any(use.written for use in uses):
            copied_out, why_out = False, "the device only reads it"
        elif all(lifetimes.is_dead(owner, self.run, one) for one in same):
            copied_out, why_out = False, "nothing reads it afterwards"
        return Resident(
            section, copied_in, copied_out, why_in, why_out, not copied_out and any(use.written for use in uses)
        )

    def _overwritten(self, section: Section) -> int:
        """The line of the kernel that first uses the section, if that stores all of it."""
        derived = any(m != section.block and section.block in self._flows.closure(m) for m in self.members)
        first = next((one for one in self.run if self._owner.accesses((one,), section.block)), None)
        if derived or first is None or not any(use.kernel and use.statement is first for use in self.uses):
            return 0
        if any(any(self._owner.escapes((statement,))) for statement in self.run):
            return 0
        accesses = [a for a in self._owner.accesses(self.run, section.block) if a.statements[0] is first]
        return first.span.line if sections.overwrites(self._region, section, accesses) else 0


def _is_tested(pointer: t.Expr, run: Run) -> bool:
    """Whether the statements ask if it is null."""
    tested: list[t.Expr] = []
    for node in walk(*run) if isinstance(pointer.type, t.Pointer) else ():
        match node:
            case t.If(condition=one) | t.Select(condition=one) | t.Unary(op="!", operand=one):
                tested.append(one)
            case t.Binary(op="&&" | "||"):
                tested += node.left, node.right
            case t.Binary(op="==" | "!=") if is_null(node.left) or is_null(node.right):
                tested += node.left, node.right
    pointers = (one for test in tested if isinstance((one := _bare(test)).type, t.Pointer))
    return any(structure(one) == structure(pointer) for one in pointers)


def _bare(test: t.Expr) -> t.Expr:
    return _bare(test.operand) if isinstance(test, t.Convert) else test


def _holds_start(section: Section) -> bool:
    """Whether a device can find the section from the pointer itself."""
    return section.ends is None or not isinstance(section.base.type, t.Pointer) or section.ends[0].constant == 0
