"""Names the mistake behind a conflict, and mends it where the way is clear."""

from __future__ import annotations

import re

from portwright.analysis.copies import can_be_atomic, common_update
from portwright.analysis.spelling import display_name
from portwright.analysis.trace import Place
from portwright.analysis.updates import element_type
from portwright.audit.conflicts import Conflict
from portwright.audit.constructs import RUN_ONCE, Construct
from portwright.audit.faults import Fault
from portwright.audit.fixes import Editor, Fix, line_before, operator_name, without_lines
from portwright.audit.meetings import Certainty
from portwright.audit.scenes import Site
from portwright.audit.uses import Uses
from portwright.ir import tree as t
from portwright.ir.sizes import size_in_bytes
from portwright.ir.walk import loops_in
from portwright.source.files import Language

_LARGEST_COPY = 2**16
_WORKERS = {"teams": "teams", "simd": "vector lanes", "taskloop": "tasks", "task": "tasks"}
_Verdict = tuple[str, str, Fix]


def diagnose(conflict: Conflict) -> Fault:
    return _Diagnosis(conflict).fault()


class _Diagnosis:
    def __init__(self, conflict: Conflict) -> None:
        self.conflict, self.scene = conflict, conflict.scene
        self.serial = serial = conflict.scene.subject.analysis
        overlap = conflict.overlap
        self.first, self.second, self.cause, self.source = overlap.first, overlap.second, overlap.cause, conflict.source
        self.writer, self.other = (self.first, self.second)[:: 1 if self.first.access.write else -1]
        self.function = self.scene.subject.lowered.written
        self.file = serial.program.files[self.function.span.file]
        self.place = self.writer.access.place
        self.name = display_name(self.place)
        self.workers = _WORKERS.get(self.source.kind, "threads")
        self.inside = [site for site in conflict.sites if self._within(site, self.cause)]
        self.together = self._within(self.first, self.cause) and self._within(self.second, self.cause)
        self.in_one_loop = self.together and bool(self.cause.loops()) and not overlap.nowait

    def _within(self, site: Site, construct: Construct) -> bool:
        return construct not in self.scene.start or construct in site.constructs

    def fault(self) -> Fault:
        conflict = self.conflict
        code, message, fix = self._locks() or self._task() or self._order() or self._sharing() or self._race()
        shown, values = conflict.overlap.question.shown, conflict.meeting.example
        example = ""
        if values and shown and isinstance(shown.expr, t.Ref) and shown.expr.var.name.isidentifier():
            example = "{0} = {1} and {0} = {2}".format(shown.expr.var.name, *sorted(values))
        certain = conflict.meeting.certainty is Certainty.CERTAIN or code in ("missing-private", "missing-reduction")
        sites = (self.first, self.second, *(self.inside if certain else ()))
        directive = (self.cause.nowait if code == "unsafe-nowait" else None) or self.cause.directive
        return Fault(
            code, message, self.function.key, self.name, self.writer.access.span, self.other.access.span,
            directive.span, conflict.meeting.certainty, tuple(site.access.span for site in sites), example, fix,
        )  # fmt: skip

    def _spelled(self, site: Site) -> str:
        access = site.access
        if access.callee:
            return f"`{self.name}` (in the call to `{access.callee}`)"
        if any(access.span == each.directive.span for each in site.constructs):
            return f"`{self.name}` (for a clause of the directive on line {access.span.line})"
        text = self.scene.region.text(access.span)
        return f"`{text if 0 < len(text) <= 60 else self.name}`"

    def _does(self, site: Site) -> str:
        verb = "writes" if site.access.write else "reads"
        spelled = self._spelled(site)
        return f"{verb} {spelled}" + ("" if "on line" in spelled else f" on line {site.access.span.line}")

    def _locks(self) -> _Verdict | None:
        first, second = self.first.locks, self.second.locks
        if not (first and second):
            return None
        if both := first & second:
            message = f"{min(both)} protects `{self.name}` only within one team, but several teams touch it"
            return "wrong-lock", message, ()
        message = f"`{self.name}` is protected by {min(first)} in one place and by {min(second)} in another"
        return "wrong-lock", f"{message}, and those do not exclude each other", ()

    def _task(self) -> _Verdict | None:
        if self.source.kind != "task":
            return None
        later = self.second.innermost("task")
        who = (
            "the code after it"
            if later is None or (not self.together and later in self.first.constructs)
            else "another"
        )
        message = f"a task {self._does(self.first)} while {who} {self._does(self.second)}"
        fix: Fix = ()
        if who != "another" and self.first.innermost("task") is self.cause and self.first.order < self.second.order:
            fix = self._line_before_second("taskwait", self.scene.region.usage.parents[self.cause])
        return "task-race", message, fix or self._atomic()

    def _line_before_second(self, directive: str, parent: t.Stmt | None) -> Fix:
        """Before the statement of `parent`'s block that holds the second access, if the first is in an earlier one."""
        holders = [site.access.statements for site in (self.first, self.second)]
        found = [next((s for s in each if self.scene.region.usage.parents[s] is parent), None) for each in holders]
        if not (found[0] and found[1]) or self.scene.start[found[0]] >= self.scene.start[found[1]]:
            return ()
        if isinstance(parent, t.If | t.Switch) and not (isinstance(parent, t.If) and not parent.otherwise):
            return ()
        return line_before(self.file, found[1].span, directive)

    def _order(self) -> _Verdict | None:
        """The two accesses belong to different steps of a region."""
        first, second, nowait = self.first, self.second, self.conflict.overlap.nowait
        steps = f"one thread still {self._does(first)} while another {self._does(second)}"
        if (
            nowait
            and nowait.nowait
            and (nowait in first.constructs or self._is_divided(first) or self._is_divided(second))
        ):
            line = nowait.nowait.span.line
            return (
                "unsafe-nowait",
                f"after the `nowait` on line {line}, {steps}",
                self._edit(nowait, end=True).drop("nowait").fix(),
            )
        if self.together or self.source.kind not in ("parallel", "teams", "orphans"):
            return None
        if not self._is_divided(self.writer):
            return None
        if self.source.kind == "teams":
            return "missing-barrier", f"teams do not wait for each other, so {steps.replace('thread', 'team')}", ()
        shared = [x for x, y in zip(first.access.statements, second.access.statements, strict=False) if x is y]
        uniform = all(isinstance(s, t.Loop | t.Block) and not isinstance(s, Construct) for s in shared)
        return "missing-barrier", steps, self._line_before_second("barrier", shared[-1]) if uniform else ()

    def _is_divided(self, site: Site) -> bool:
        by_number = site.access.when.conditions and site.access.when.loops[0].index in {
            atom for condition in site.access.when.conditions for atom in condition.parts()
        }
        by_index = any(sub and sub.level for sub in site.access.place.subscripts)
        return bool(site.innermost("for", "distribute", "master", *RUN_ONCE) or by_number or by_index)

    def _edit(self, construct: Construct, *, end: bool = False) -> Editor:
        return Editor(self.file, construct.nowait or construct.directive if end else construct.directive)

    def _with_clause(self, clause: str) -> Fix:
        """On the construct at fault, if the clause can name the variable there."""
        var, directive = self.place.root, self.cause.directive
        size = size_in_bytes(var.type, self.serial.program)
        if (
            self.place.base_length
            or any(site.access.hidden or site.innermost("task") for site in self.inside)
            or not any(map(self._is_named, self.inside))
            or (self.function.language is not Language.FORTRAN and self.cause.span.contains(var.span))
            or self.cause.kind == "orphans"
            or var.shared_only
            or not (size and size <= _LARGEST_COPY)
            or (self.cause.kind == "distribute" and directive.names[0] == "distribute" and "reduction" in clause)
        ):
            return ()
        editor = self._edit(self.cause)
        name = var.name.lower() if self.function.language is Language.FORTRAN else var.name
        if name in directive.listed("shared"):
            editor.unlist(var.name, "shared")
        if name in directive.listed("map") and clause.startswith("private"):
            editor.unlist(var.name, "map")
        return editor.add(clause).fix()

    def _is_named(self, site: Site) -> bool:
        """By its bare name, unlike a static member reached through an object."""
        text = self.file.text(site.access.span).lower()
        return bool(re.search(rf"(?<![\w.>:%]){re.escape(self.place.root.name.lower())}\b", text))

    def _sharing(self) -> _Verdict | None:
        if not self.together or self.cause.kind in ("single", "master", "workshare"):
            return None
        name, var = self.name, self.place.root
        accesses = [site.access for site in self.inside if not site.innermost("write-back")]
        if all(site.innermost("write-back") for site in (self.first, self.second)) and self.writer.access.update:
            accesses = [self.writer.access]
        if accesses and (update := common_update(accesses)) is not None:
            clause = f"reduction({operator_name(update.op, self.function)}:{var.name})"
            message = f"{self.workers} update `{name}` at once, so some updates are lost"
            whole = isinstance(element_type(var.type), t.Scalar)
            return "missing-reduction", message, (whole and self._with_clause(clause)) or self._atomic()
        if not self._is_temporary():
            return None
        region = self.scene.subject.analysis.region(self.scene.function, [self.cause])
        as_written = self.serial.region(self.function, self._written_loops()) if self.cause.loops() else region
        is_copy = var in self.scene.subject.lowered.copies
        needed = (region if is_copy else as_written).is_needed_after(Place(var), read_again=False)
        always = any(
            a.must and not a.place.steps and not a.when.conditions and self._is_outermost(a.when.loops)
            for a in accesses
        )
        after = Uses(var, self.function.language).after(self.cause, self.scene.function, region.usage)
        last = self._with_clause(f"lastprivate({var.name})") if always and self.in_one_loop else ()
        if after and after.kind == "read":
            if not (always and self.in_one_loop):
                return None
            message = f"{self.workers} all write `{name}`, and line {after.span.line} reads whichever value came last"
            return "missing-lastprivate", message, last
        if not any(not access.write for access in accesses) and not self._is_index():
            return None
        message = f"`{name}` is a temporary, but {self.workers} share it and overwrite each other's values"
        return "missing-private", message, last if needed else self._with_clause(f"private({var.name})")

    def _is_index(self) -> bool:
        return any(isinstance(loop, t.Loop) and loop.index == self.place.root for loop in loops_in(self.cause))

    def _is_outermost(self, loops: tuple[object, ...]) -> bool:
        return bool(loops) and getattr(loops[-1], "node", None) in self.cause.loops()

    def _is_temporary(self) -> bool:
        """Whether each iteration, or each thread, writes all that it reads of this object."""
        if not self.place.steps:
            accesses = [site.access for site in self.inside]
            steps = {(site.innermost(*RUN_ONCE, "task"), site.locks) for site in self.inside}
            return (
                len(steps) == 1
                and not self.first.locks
                and accesses[0].write
                and not any(access.exposed and not access.write for access in accesses)
            )
        if (
            self.scene.subject.is_out_of_time()
            or not self.in_one_loop
            or self.conflict.meeting.certainty is Certainty.INPUT
        ):
            return False
        private = [each for loop in self._written_loops() for each in self.serial.facts(loop).private if not each.first]
        return any(each.var.name == self.place.root.name for each in private)

    def _written_loops(self) -> list[t.Loop | t.While]:
        """The outermost of the loops at fault, as it is in the function as written."""
        return [loop for loop in loops_in(*self.function.body) if loop.id == self.cause.loops()[0].id]

    def _atomic(self) -> Fix:
        """Where every access to the object that can race is a simple update."""
        sites = self.conflict.sites if self.source.kind == "task" else self.inside
        sites = [site for site in sites if self.source.kind != "task" or site.innermost("task")]
        updates = {site.access.update for site in sites}
        edits: list[Fix] = []
        for update in updates:
            if update is None or not can_be_atomic(update):
                return ()
            edits.append(
                line_before(self.serial.program.files[update.statement.span.file], update.statement.span, "atomic")
            )
        usable = all(edits) and self.first in sites and self.second in sites and self.source.kind != "simd"
        return tuple(edit for fix in edits for edit in fix) if usable and not any(s.locks for s in sites) else ()

    def _race(self) -> _Verdict:
        wrote, other = self._spelled(self.writer), self._spelled(self.other)
        verb = "writes" if self.other.access.write else "reads"
        same_place = "it" if other == wrote and not self.place.level else f"the same element as {other}"
        if self.source.kind == "simd":
            message = (
                f"one iteration writes {wrote} and another {verb} {same_place}, in an order that vector code reverses"
            )
            return "unsafe-simd", message, self._slower_simd()
        if self.in_one_loop and not (self.first.locks or self.second.locks):
            message = (
                f"one iteration writes {wrote} and another {verb} {same_place}, and {self.workers} run them at once"
            )
            return "loop-dependence", message, ()
        one = self.workers.removesuffix("s")
        return "unprotected-access", f"one {one} {self._does(self.writer)} while another {self._does(self.other)}", ()

    def _slower_simd(self) -> Fix:
        directive, end = self.cause.directive, self.cause.end
        if directive.names == ("simd",):
            return without_lines(self.file, directive, end)
        if any(directive.all(name) for name in ("safelen", "simdlen")):
            return ()
        return self._edit(self.cause).add("safelen(1)").fix()
