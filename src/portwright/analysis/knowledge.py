"""What is known about each function of a program, worked out when first asked for."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from functools import cached_property

from portwright.analysis.accessors import Accessors
from portwright.analysis.aliases import Aliases
from portwright.analysis.context import FunctionView
from portwright.analysis.liveness import Live, carried_between, live_after_statements
from portwright.analysis.summaries import is_unknown, outline_of, summarise
from portwright.analysis.trace import Place, Trace
from portwright.analysis.tracer import trace_statements
from portwright.analysis.usage import ChangesArgument, Usage, usage_of
from portwright.ir import tree as t
from portwright.ir.types import is_integer
from portwright.ir.walk import walk
from portwright.source.files import Language


class Knowledge:
    """A call with an obstacle keeps its loop serial whatever it touches, so unless `thorough` it is only sketched."""

    def __init__(self, program: t.Program, pure: Collection[str] = (), *, thorough: bool = True) -> None:
        self._thorough = thorough
        self.program = program
        self.aliases = Aliases(program)
        self.accessors = Accessors(program, self.summary_for_call)
        self._functions = {function.key: function for function in program.functions}
        self._changes = ChangesArgument(self._functions)
        self._pure = {*pure, *(f.name for f in program.functions if _marked_pure(f))}
        self._usages: dict[t.Function, Usage] = {}
        self._reassigned: dict[t.Function, frozenset[t.Var]] = {}
        self._summaries: dict[t.Function, Trace | None] = {}
        self._outlines: dict[t.Function, Trace | None] = {}
        self._views: dict[t.Function, FunctionView] = {}
        self._carried: dict[str, frozenset[t.Var] | None] = {}
        self._live: dict[t.Function, dict[t.Stmt, Live]] = {}

    def callee(self, key: str) -> t.Function | None:
        return self._functions.get(key)

    def declared_pure(self, name: str, key: str) -> bool:
        """Fortran's names arrive in lower case."""
        return name in self._pure or any(declared.lower() in (name, key) for declared in self._pure)

    def usage(self, function: t.Function) -> Usage:
        if function not in self._usages:
            usage = self._usages[function] = usage_of(function, self._changes)
            for inner in self._hosted.get(function.key, ()):
                usage.reassigned |= self.usage(inner).reassigned
            if function.host in self._functions:
                for relative in (self._functions[function.host], *self._hosted[function.host]):
                    usage.reassigned |= self._reassigned_by(relative)
        return self._usages[function]

    def _reassigned_by(self, function: t.Function) -> frozenset[t.Var]:
        if function not in self._reassigned:
            self._reassigned[function] = usage_of(function, self._changes).reassigned
        return self._reassigned[function]

    @cached_property
    def _hosted(self) -> dict[str, list[t.Function]]:
        hosted: dict[str, list[t.Function]] = {}
        for function in self.program.functions:
            if function.host:
                hosted.setdefault(function.host, []).append(function)
        return hosted

    def summary_for_call(self, function: t.Function) -> Trace | None:
        """None while the function's own summary is being made, that is, for a recursive call."""
        if function not in self._summaries:
            self._summaries[function] = None
            trace = trace_statements(self, function, function.body)
            self._summaries[function] = summarise(trace, self._own_variables(function, trace), thorough=self._thorough)
        return self._summaries[function]

    def overwritten_by(self, function: t.Function) -> Trace | None:
        if function not in self._outlines:
            summary = self.summary_for_call(function)
            self._outlines[function] = summary and outline_of(summary)
        return self._outlines[function]

    def _own_variables(self, function: t.Function, trace: Trace) -> frozenset[t.Var]:
        roots = {access.place.root for access in trace.accesses} | trace.defined
        host = self._functions.get(function.host)
        automatic = {var for var in roots if var.storage is t.Storage.LOCAL}
        if host is not None:
            automatic = {var for var in automatic if self._declared_in(var, function)}
        by_value = {parameter for parameter in function.parameters if not parameter.by_reference}
        return frozenset(automatic | by_value | trace.declared)

    def _declared_in(self, var: t.Var, inner: t.Function) -> bool:
        if var in self.usage(self._functions[inner.host]).references:
            return False
        return inner.span.contains(var.span) or var == inner.result_var

    def view(self, function: t.Function) -> FunctionView:
        if function not in self._views:
            outline = _Outline(self)
            trace = trace_statements(outline, function, function.body)
            distrust = _Distrust(self, trace)
            if any(distrust(a.place, a.type) for a in trace.accesses if is_integer(a.type) and not a.write):
                trace = trace_statements(outline, function, function.body, distrust)
            self._views[function] = FunctionView(trace, distrust)
        return self._views[function]

    def live_after(
        self, function: t.Function, statements: Sequence[t.Stmt], var: t.Var, *, by_others: bool = False
    ) -> bool:
        """Whether the value left in `var` may be read. With `by_others`, a later run of the same statements
        does not count, which is right when they write it before they read it."""
        references = self.usage(function).references.get(var, ())
        inside = {node for node in walk(*statements) if isinstance(node, t.Ref) and node.var == var}
        only_here = by_others and all(reference in inside for reference in references)
        if var.overlay or var.volatile or var.target or var.by_reference or var == function.result_var:
            return True
        if function.language is not Language.FORTRAN and self.aliases.points_to.escapes(var, function):
            return True
        if var.storage not in (t.Storage.LOCAL, t.Storage.PARAMETER):
            unseen = var.exported and not self.program.closed
            return unseen or not only_here or self._users(var) != [function]
        shared = (function.host or function.key in self._hosted) and self._users(var) not in ([], [function])
        inherited = function.host and not self._declared_in(var, function) and var not in function.parameters
        if (shared or inherited) and not self._is_scratch(function, var):
            return True
        if function not in self._live:
            self._live[function] = live_after_statements(function)
        return not only_here and var in self._live[function].get(statements[-1], (var,))

    def _is_scratch(self, function: t.Function, var: t.Var) -> bool:
        """Whether a Fortran host and its internal procedures each assign this scalar before they use it."""
        if function.language is not Language.FORTRAN or var.shared_only or not isinstance(var.type, t.Scalar):
            return False
        host = function.host or function.key
        if host not in self._carried:
            family = [one for one in self.program.functions if host in (one.key, one.host)]
            passed_on = any(one.address_taken for one in family if one.host)
            results = {one.result_var for one in family if one.result_var}
            self._carried[host] = None if passed_on else carried_between(family) | results
        return (carried := self._carried[host]) is not None and var not in carried

    def _users(self, var: t.Var) -> list[t.Function]:
        return self._users_of_variables.get(var, [])

    @cached_property
    def _users_of_variables(self) -> dict[t.Var, list[t.Function]]:
        users: dict[t.Var, list[t.Function]] = {}
        for function in self.program.functions:
            for var in self.usage(function).references:
                users.setdefault(var, []).append(function)
        return users


class _Outline:
    """Sees only what calls may overwrite, which is all that values before a loop depend on, and much quicker."""

    def __init__(self, knowledge: Knowledge) -> None:
        self.callee, self.declared_pure, self.usage = knowledge.callee, knowledge.declared_pure, knowledge.usage
        self.program, self.summary_for_call = knowledge.program, knowledge.overwritten_by


def _marked_pure(function: t.Function) -> bool:
    return any(mark.kind == "portwright" and mark.text.split()[:1] == ["pure"] for mark in function.marks)


class _Distrust:
    """The places that a function may change without naming them: through an alias, or in code not seen."""

    def __init__(self, knowledge: Knowledge, trace: Trace) -> None:
        self._knowledge, self._trace = knowledge, trace
        self._unseen_code = any(map(is_unknown, trace.obstacles))
        self._writes = list({(a.place.base, a.type): a for a in trace.accesses if a.write}.values())
        self._answers: dict[Place, bool] = {}

    def __call__(self, place: Place, type_: t.Type) -> bool:
        if place.shape not in self._answers:
            self._answers[place.shape] = self._may_change(place, type_)
        return self._answers[place.shape]

    def _may_change(self, place: Place, type_: t.Type) -> bool:
        knowledge, function, var = self._knowledge, self._trace.function, place.root
        aliases, usage = knowledge.aliases, knowledge.usage(function)
        automatic = var.storage in (t.Storage.LOCAL, t.Storage.PARAMETER) and not place.base_length
        if automatic and not (var in usage.reassigned or var.overlay or var.target):
            return False
        fortran = function.language is Language.FORTRAN
        if self._unseen_code and (not automatic or fortran or function.host or var in aliases.points_to.address_taken):
            return True
        return any(
            write.place.base != place.base
            and aliases.places_may_alias(place, type_, write.place, write.type, function, usage)
            for write in self._writes
        )
