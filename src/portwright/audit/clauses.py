"""Data-sharing clauses that give wrong values without any race."""

from collections.abc import Iterator
from functools import cached_property

from portwright.analysis.copies import common_update
from portwright.analysis.updates import element_type
from portwright.audit.constructs import Construct
from portwright.audit.faults import Fault
from portwright.audit.fixes import Editor, Fix, operator_name
from portwright.audit.scenes import Scene, Subject
from portwright.audit.sharing import Copy
from portwright.audit.uses import Use, Uses
from portwright.ir import tree as t
from portwright.ir.directives import OPERATORS
from portwright.ir.walk import walk
from portwright.source.files import Span

_ARITHMETIC = frozenset({"+", "*", "min", "max"})


def clause_faults(subject: Subject) -> Iterator[Fault]:
    lowered = subject.lowered
    for construct in (each for each in lowered.constructs if each.is_innermost and not lowered.unclear):
        judge = _Clauses(subject, construct)
        for var, copy in lowered.copies.items():
            if copy.directive is construct.directive and _is_plain(var) and (fault := judge.fault(var, copy)):
                yield fault


def _is_plain(var: t.Var) -> bool:
    """Other types may give a private copy a value of their own."""
    shape = getattr(var.type, "shape", "explicit")
    return shape == "explicit" and isinstance(element_type(var.type), t.Scalar | t.Pointer)


class _Clauses:
    def __init__(self, subject: Subject, construct: Construct) -> None:
        self.subject, self.construct, self.directive = subject, construct, construct.directive
        self.function = subject.lowered.function
        self.file = subject.analysis.program.files[self.function.span.file]
        self.usage = subject.analysis.region(self.function, [construct]).usage

    @cached_property
    def _loop(self) -> Scene:
        return Scene(self.subject, self.construct.loops()[:1])

    def _fault(self, code: str, message: str, var: t.Var, span: Span, other: Use | None, fix: Fix) -> Fault:
        return Fault(
            code,
            message,
            self.function.key,
            var.name,
            span,
            other.span if other else None,
            self.directive.span,
            fix=fix,
        )

    def _moved(self, var: t.Var, copy: Copy, clause: str) -> Fix:
        editor = Editor(self.file, self.directive)
        for old in sorted(copy.clauses):
            editor.unlist(var.name, old)
        return editor.add(clause).fix()

    def fault(self, var: t.Var, copy: Copy) -> Fault | None:
        if copy.operator:
            return self._reduction(var, copy)
        if copy.clauses & {"linear"}:
            return None
        name, language = var.name, self.function.language
        uses = [use for use in Uses(var, language).all(self.construct.body) if use.span != self.directive.span]
        after = Uses(copy.original, language).after(self.construct, self.function, self.usage)
        after = after if after and after.kind == "read" and "lastprivate" not in copy.clauses else None
        if after and self.construct.loops() and not copy.is_index:
            accesses = [site.access for site in self._loop.sites if site.access.place.root == var]
            if accesses and (update := common_update(accesses)) is not None:
                clause = f"reduction({operator_name(update.op, self.function)}:{name})"
                message = (
                    f"each private copy of `{name}` accumulates a part, and line {after.span.line} sees none of them"
                )
                return self._fault(
                    "missing-reduction", message, var, accesses[0].span, after, self._moved(var, copy, clause)
                )
        first = Uses(var, language).first(self.construct.body)
        if copy.clauses and "firstprivate" not in copy.clauses and first and first.kind == "read":
            message = f"`{name}` is private, so it has no value when it is read here"
            keeps_last = "lastprivate" in copy.clauses
            fix = Editor(self.file, self.directive).add(f"firstprivate({name})").fix() if keeps_last else ()
            fix = fix or self._moved(var, copy, f"firstprivate({name})")
            if first.span != self.directive.span:
                return self._fault("missing-firstprivate", message, var, first.span, None, fix)
        return self._lost_value(var, copy, uses, after) if after else None

    def _lost_value(self, var: t.Var, copy: Copy, uses: list[Use], after: Use) -> Fault | None:
        name, names, line = var.name, self.directive.names, after.span.line
        writes = [use for use in uses if use.kind == "write"]
        editor = Editor(self.file, self.directive)
        if not writes or isinstance(var.type, t.Array):
            return None
        is_last_use = uses[-1].kind == "write"
        if not copy.clauses and not copy.is_index and is_last_use and names[0] in ("task", "target"):
            message = f"the {names[0]} assigns its own copy of `{name}`, and line {line} reads the original"
            if names[0] == "task":
                return self._fault(
                    "missing-shared", message, var, writes[-1].span, after, editor.add(f"shared({name})").fix()
                )
            fix = editor.add(f"map(tofrom:{name})").fix() if names == ("target",) else ()
            return self._fault("missing-map", message, var, writes[-1].span, after, fix)
        if self.construct.loops() and copy.clauses <= {"private"} and not writes[0].conditional:
            if self._has_own_value(copy) or (copy.is_index and names == ("simd",)):
                return None
            if not (copy.clauses or copy.is_index):
                return None
            message = f"the loop assigns private copies of `{name}`, so line {line} does not see its last value"
            fix = self._moved(var, copy, f"lastprivate({name})")
            return self._fault("missing-lastprivate", message, var, writes[0].span, after, fix)
        return None

    def _has_own_value(self, copy: Copy) -> bool:
        """A program may use a private copy as scratch while it keeps a computed value in the original."""
        original = copy.original
        if original.storage is not t.Storage.LOCAL:
            return True
        for node in walk(*self.function.body):
            if node is self.construct:
                break
            stored = (isinstance(node, t.Declare) and node.var == original and node.value) or (
                isinstance(node, t.Assign) and getattr(node.target, "var", None) == original and node.value
            )
            if stored and any(isinstance(part, t.Ref | t.Call | t.Opaque) for part in walk(stored)):
                return True
        return False

    def _reduction(self, var: t.Var, copy: Copy) -> Fault | None:
        declared = OPERATORS.get(copy.operator, copy.operator)
        scans = any("inscan" in clause.modifiers for clause in self.directive.all("reduction"))
        if not self.construct.loops() or declared not in _ARITHMETIC or scans or isinstance(var.type, t.Pointer):
            return None
        sites = [site for site in self._loop.sites if site.access.place.root == var]
        accesses, name = [site.access for site in sites], var.name
        writes = [access for access in accesses if access.write]
        if not writes or any(access.callee for access in accesses):
            return None
        update = common_update(writes)
        if update and update.op != declared and update.op in _ARITHMETIC:
            used = operator_name(update.op, self.function)
            message = f"the clause combines `{name}` with `{copy.operator}`, but the loop updates it with `{used}`"
            fix = self._moved(var, copy, f"reduction({used}:{name})")
            return self._fault("wrong-reduction", message, var, writes[0].span, None, fix)
        if declared not in ("+", "*") or isinstance(var.type, t.Array):
            return None
        if len(writes) == len(accesses) and not writes[0].when.conditions and _stores_data(writes[0].statements[-1]):
            message = f"each iteration overwrites `{name}` instead of updating it, so the result depends on the threads"
            return self._fault("wrong-reduction", message, var, writes[0].span, None, ())
        stored = (a for a in accesses if not a.write and not a.update and _stores_data(a.statements[-1], t.Index))
        if update and (read := next(stored, None)):
            message = f"`{name}` holds only one thread's part of the total when it is read here"
            return self._fault("wrong-reduction", message, var, read.span, None, ())
        return None


def _stores_data(statement: t.Stmt, target: type[t.Expr] = t.Ref) -> bool:
    match statement:
        case t.Eval(expr=t.Assign() as assign) if isinstance(assign.target, target):
            return any(isinstance(node, t.Ref) for node in walk(assign.value))
    return False
