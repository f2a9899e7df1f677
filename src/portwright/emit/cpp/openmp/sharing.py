"""Data-sharing clauses.

A clause can name a C++ variable that holds its value. An array that is only a view, and a reduction that C++ lacks,
get a copy that each thread declares for itself.
"""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace

from portwright.emit.cpp.context import Context, UncoveredError, is_plain
from portwright.emit.cpp.flow import lowering, paths
from portwright.emit.cpp.openmp.extents import Construct, construct_at
from portwright.ir.directives import OPERATORS, Clause
from portwright.ir.fortran import tree as f
from portwright.ir.fortran.constants import fold
from portwright.ir.fortran.walk import family, mentioned, var, walk

CLAUSES = {"private", "firstprivate", "lastprivate", "shared", "reduction", "copyin", "copyprivate", "default"}
CLAUSES |= {"linear", "aligned"}
_FORKS = {"parallel", "task", "taskloop"}
_COMBINERS = {
    "+": "Sum", "*": "Product", "max": "Greatest", "min": "Least", "&&": "All", "||": "Any",
    "&": "CommonBits", "|": "AnyBits", "^": "OddBits", ".eqv.": "Even", ".neqv.": "Odd",
}  # fmt: skip


def with_implied_clauses(cx: Context, construct: Construct) -> Construct:
    """With what Fortran makes private unasked, and with DEFAULT spelled out."""
    listed = set(construct.listed(*CLAUSES))
    local = {node.variable for node in walk(construct.body) if isinstance(node, f.Declare)}
    local |= {node.index for node in walk(construct.body) if isinstance(node, f.Range)}
    local |= {one.index for made in walk(construct.body) if isinstance(made, f.ArrayOf) for one in _implied(made)}
    loops = list(construct.loops())
    # C++ makes these private too, unless the loop is rewritten to count its trips.
    implied = {"private": [loop.index for loop in loops if loop.step and not fold(loop.step)]}
    local |= {loop.index for loop in loops} - set(implied["private"]) | cx.loop_indexes
    if _FORKS & set(construct.names):
        implied["private"] += _sequential_indexes(construct.body)
        implied["private"] += [one for one in mentioned(construct.body) if one.owner == lowering.OWNER]
        default = next((clause.value for clause in construct.clauses if clause.name == "default"), "")
        if default.endswith("private"):
            used = (one for one in mentioned(construct.body) if one not in implied["private"])
            implied[default] = implied.get(default, []) + [one for one in used if _follows_default(one)]
        if not default and "parallel" not in construct.names:
            implied["shared"] = list(_shared_by_reference(cx, construct.body))
    # An array that C++ makes private takes its bounds from the original, by copying it.
    sized = [
        one for one in construct.listed("lastprivate") if _is_array(one) and one not in construct.listed("firstprivate")
    ]
    implied.setdefault("firstprivate", [])
    clauses, names = list(construct.clauses), dict(construct.stmt.names)
    for kind, variables in implied.items():
        wanted = [one for one in variables if one not in listed | local and not one.has("threadprivate")]
        if wanted := wanted + sized * (kind == "firstprivate"):
            names[f"{kind}_by_rule"] = tuple(dict.fromkeys(wanted))
            at = next((at for at, clause in enumerate(clauses) if clause.name == kind), None)
            written = "" if at is None else f"{clauses.pop(at).argument}, "
            clauses.insert(len(clauses) if at is None else at, Clause(kind, f"{written}{kind}_by_rule"))
    return replace(construct, stmt=replace(construct.stmt, names=names), clauses=tuple(clauses))


def _is_array(variable: f.Variable) -> bool:
    return variable.rank > 0 and not variable.has("pointer")


def _is_view(variable: f.Variable) -> bool:
    is_borrowed = variable.has("dummy", "associate") and not variable.has("allocatable")
    return _is_array(variable) and (is_borrowed or variable.place is not None)


@contextmanager
def lasting_arrays(cx: Context, construct: Construct) -> Iterator[None]:
    """Meanwhile a view in LASTPRIVATE is an array of its own, which the clause can name."""
    views = [one for one in construct.listed("lastprivate") if _is_view(one)] * (construct.names[0] == "parallel")
    names = {view: cx.fresh(f"last_{view.name}") for view in views}
    for view, name in names.items():
        cx.declare(f"auto {name} = pw::copy_of({cx.expr(var(view))});")
    with cx.replacing(names):
        yield
    for view, name in names.items():
        cx.line(f"pw::copy_elements({cx.expr(var(view))}, {name});")


def _shared_by_reference(cx: Context, body: f.Body) -> Iterator[f.Variable]:
    """A task would copy the local reference that stands for a variable in COMMON."""
    directives = (one for one in paths.statements(cx.unit.body if cx.unit else ()) if isinstance(one, f.Directive))
    elsewhere = set(mentioned(tuple(one for one in directives if "private" in one.text)))
    elsewhere.update(_sequential_indexes(body))
    return (
        one
        for one in mentioned(body)
        if one.place and one not in elsewhere and not cx.program.blocks[one.place.block].owner
    )


def _implied(node: object) -> Iterator[f.ImpliedDo]:
    return (one for one in walk(node) if isinstance(one, f.ImpliedDo))


def _follows_default(variable: f.Variable) -> bool:
    is_fixed = variable.has("parameter", "associate") or variable.shape == "assumed-size"
    return not is_fixed and not isinstance(variable.type, f.Routine)


def _sequential_indexes(body: f.Body) -> Iterator[f.Variable]:
    """Of the loops that belong to no team or task inside this one."""
    at = 0
    while at < len(body):
        stmt, at = body[at], at + 1
        if isinstance(stmt, f.Directive):
            inner = construct_at(body, at - 1)
            own = {loop.index for loop in inner.loops()}
            if not _FORKS & set(inner.names):
                yield from (index for index in _sequential_indexes(inner.body) if index not in own)
            at = inner.end
            continue
        if isinstance(stmt, f.Do):
            yield stmt.index
        elif isinstance(stmt, f.Io):
            yield from (loop.index for loop in _implied(stmt.items))
        for part in paths.bodies(stmt):
            yield from _sequential_indexes(part)


def _operator(clause: Clause) -> str:
    written = "".join(clause.modifiers)
    if (operator := OPERATORS.get(written, written)) not in _COMBINERS:
        raise UncoveredError(f"the OpenMP reduction `{written}`")
    return operator


def _holds_its_value(variable: f.Variable) -> bool:
    """Whether a C++ object of its type, made without arguments, is a private copy of it."""
    is_text = isinstance(variable.type, f.Text)
    if is_text and (variable.has("dummy") or fold(variable.type.length) is None):  # type: ignore[union-attr]
        return variable.has("pointer")
    return (is_plain(variable) and not variable.has("optional")) or variable.has("pointer")


def _is_own_copy(cx: Context, construct: Construct, clause: Clause, variable: f.Variable) -> bool:
    if variable in construct.listed("lastprivate"):
        return False
    if clause.name == "reduction":
        is_native = family(variable.type) in ("integer", "real") or cx.number(_number(variable)) == "bool"
        return not (is_native and _holds_its_value(variable) and _operator(clause) not in (".eqv.", ".neqv."))
    if clause.name in ("private", "firstprivate"):
        # A private record has its allocatable parts allocated like the original's.
        needs_parts = clause.name == "private" and is_plain(variable) and _allocates(cx, variable.type)
        return needs_parts or not _holds_its_value(variable)
    return clause.name == "copyin"


def _allocates(cx: Context, of: f.Type) -> bool:
    record = cx.program.types.get(of.key) if isinstance(of, f.Record) else None
    if record is None:
        return False
    parts = (one.has("allocatable") or _allocates(cx, one.type) for one in record.fields if not one.has("pointer"))
    return any(parts) or _allocates(cx, f.Record(record.parent))


def _number(variable: f.Variable) -> f.Number:
    if not isinstance(variable.type, f.Number):
        raise UncoveredError(f"the OpenMP reduction of `{variable.name}`, which is not a number")
    return variable.type


def needs_own_copies(cx: Context, construct: Construct) -> bool:
    return any(
        _is_own_copy(cx, construct, clause, one) for clause in construct.clauses for one in construct.variables(clause)
    )


@dataclass(slots=True)
class Copies:
    """Each clause is given to `clause` before the pragma. `make` and `merge` stand where every thread runs them."""

    cx: Context
    construct: Construct
    scope: ExitStack
    own: list[tuple[Clause, f.Variable]] = field(default_factory=list)
    merges: list[str] = field(default_factory=list)
    masters: dict[f.Variable, str] = field(default_factory=dict)

    def clause(self, clause: Clause) -> str:
        """Its C++ text, with the variables that it can name."""
        if clause.name in ("default", "aligned"):
            is_task = self.construct.names[0].startswith("task")
            return "default(shared)" if is_task and clause.name == "default" else ""
        used = set(mentioned(self.construct.body))
        names = []
        for variable in self.construct.variables(clause):
            # A copy of what nothing changes serves no one, unless a task outlives the original.
            is_constant = variable.has("dummy") and not self.cx.is_written(variable)
            is_idle = variable not in used or (is_constant and self.construct.names != ("task",))
            if is_idle and clause.name in ("private", "firstprivate", "shared"):
                continue
            if _is_own_copy(self.cx, self.construct, clause, variable):
                self._note(clause, variable)
            elif clause.name != "shared":
                names.append(self._nameable(clause, variable))
            elif not variable.has("parameter") and (name := self.cx.name(variable)).isidentifier():
                names += [name] if self.cx.expr(var(variable)).strip("*()") == name else []
        head = f"{_operator(clause)}: " if clause.name == "reduction" else ""
        tail = f": {clause.modifiers[0]}" if clause.name == "linear" and clause.modifiers else ""
        if tail and not clause.modifiers[0].isdecimal():
            raise UncoveredError("an OpenMP LINEAR clause whose step is not a literal")
        return f"{clause.name}({head}{', '.join(names)}{tail})" if names else ""

    def _note(self, clause: Clause, variable: f.Variable) -> None:
        kind = self.construct.names[0]
        if kind in ("simd", "taskloop"):
            raise UncoveredError(f"`{variable.name}` in {clause.name.upper()} on OpenMP's {kind.upper()}")
        if variable.rank and isinstance(variable.type, f.Text) and fold(variable.type.length) is None:
            raise UncoveredError(f"`{variable.name}`, strings of run-time length, in OpenMP's {clause.name.upper()}")
        if not (variable.rank or isinstance(variable.type, f.Text) or clause.name == "copyin") and not _holds_its_value(
            variable
        ):
            raise UncoveredError(
                f"the optional, allocatable or polymorphic scalar `{variable.name}` in OpenMP's {clause.name.upper()}"
            )
        self.own.append((clause, variable))
        # Named before the threads part: the master's own variable, or the value when a task is made.
        if clause.name == "copyin" or (kind == "task" and clause.name == "firstprivate"):
            name = self.masters[variable] = self.cx.fresh(f"{variable.name}_first")
            value = self.cx.expr(var(variable))
            is_copy = clause.name != "copyin"
            self.cx.declare(f"auto {name} = pw::copy_of({value});" if is_copy else f"auto& {name} = {value};")
            if is_copy and self.construct.has("default"):
                raise UncoveredError(f"the array `{variable.name}` in FIRSTPRIVATE on an OpenMP task with DEFAULT")

    def _nameable(self, clause: Clause, variable: f.Variable) -> str:
        cx = self.cx
        is_text = isinstance(variable.type, f.Text) and not _holds_its_value(variable) and not variable.rank
        if is_text or (_is_view(variable) and variable not in cx.replaced):
            raise UncoveredError(
                f"`{variable.name}`, whose storage is another's, in OpenMP's {clause.name.upper()} here"
            )
        text = cx.name(variable) if variable.has("pointer") else cx.expr(var(variable))
        if text.isidentifier():
            return text
        if variable.has("pointer"):
            raise UncoveredError(f"the pointer `{variable.name}`, from elsewhere, in OpenMP's {clause.name.upper()}")
        name = cx.fresh(variable.name)
        cx.declare(f"auto& {name} = {text};")
        self.scope.enter_context(cx.replacing({variable: name}))
        return name

    def make(self) -> None:
        cx, names = self.cx, {}
        for clause, variable in self.own:
            shared = self.masters.get(variable) or cx.expr(var(variable))
            if clause.name == "copyin":
                cx.line(f"pw::copy_in({cx.expr(var(variable))}, {shared});")
                continue
            name = names[variable] = cx.fresh(f"my_{variable.name}")
            if clause.name == "reduction":
                combiner = f"pw::{_COMBINERS[_operator(clause)]}"
                cx.declare(f"auto {name} = pw::start_reduction<{combiner}>({shared});")
                self.merges.append(f"pw::finish_reduction<{combiner}>({shared}, {name});")
            else:
                cx.declare(f"auto {name} = pw::{'shaped_like' if clause.name == 'private' else 'copy_of'}({shared});")
        # No thread may change an original until all have their copies.
        if self.construct.names[0] == "parallel" and any(clause.name == "copyin" for clause, _ in self.own):
            cx.line("#pragma omp barrier")
        self.scope.enter_context(cx.replacing(names))

    def merge(self) -> bool:
        """Whether there was anything to merge."""
        for line in self.merges:
            self.cx.line(line)
        return bool(self.merges)
