"""What each variable of a target loop is to its kernel."""

from dataclasses import dataclass, replace

from portwright.emit.cpp.context import UncoveredError
from portwright.emit.cpp.flow import lowering
from portwright.emit.cpp.openmp.extents import Construct
from portwright.ir.directives import Clause
from portwright.ir.fortran import tree as f
from portwright.ir.fortran.walk import family, mentioned, rebuilt, root, var, walk

_CLAUSES = {"collapse", "private", "firstprivate", "lastprivate", "reduction", "map", "thread_limit"}


@dataclass(frozen=True)
class Roles:
    """`body` is the innermost loop's. In it a structure's components are variables, which `sources` leads back from.

    `used` leaves out what the body declares. Arrays are on the device already unless they are `sent` with the launch;
    an `anchor` is an element that is there. `results` are scalars that any thread may set.
    """

    body: f.Body
    used: list[f.Variable]
    sources: dict[f.Variable, f.Expr]
    private: list[f.Variable]
    first: list[f.Variable]
    last: list[f.Variable]
    reductions: dict[f.Variable, str]
    results: list[f.Variable]
    sent: list[f.Variable]
    anchors: dict[f.Variable, f.Expr]
    written: set[f.Variable | None]

    @property
    def own(self) -> set[f.Variable]:
        """Those that the kernel declares."""
        return {*self.private, *self.reductions}


def roles_of(construct: Construct) -> Roles:
    if odd := [clause.name for clause in construct.clauses if clause.name not in _CLAUSES]:
        raise UncoveredError(f"the clause `{odd[0]}` in CUDA")

    def clauses(name: str, how: str) -> list[Clause]:
        return [clause for clause in construct.clauses if clause.name == name and "".join(clause.modifiers) == how]

    def listed(name: str, how: str = "") -> list[f.Variable]:
        return [one for clause in clauses(name, how) for one in construct.variables(clause)]

    nest, first, last = list(construct.loops()), listed("firstprivate"), listed("lastprivate")
    sent = [*listed("map", "to"), *first]
    copies = {*listed("private"), *last, *sent, *(inner := _declared_in(nest[-1].body))}
    body, sources = _with_components_apart(nest[-1].body, copies)
    sums = [clause for clause in construct.clauses if clause.name == "reduction"]
    reductions = {one: "".join(c.modifiers).replace("-", "+") for c in sums for one in construct.variables(c)}
    used = [one for one in dict.fromkeys([*mentioned(body), *reductions, *last]) if one not in inner]
    counted = {node.index for node in walk(body) if isinstance(node, f.Do)} | {loop.index for loop in nest}
    wanted = {*listed("private"), *last, *counted} - set(first)
    private = [one for one in dict.fromkeys([*used, *(loop.index for loop in nest)]) if one in wanted or _is_flag(one)]
    results, written = listed("map", "tofrom"), _written(body)
    assigned = {root(node.target) for node in walk(body) if isinstance(node, f.Assign)}
    for one in (one for one in used if not one.rank and one not in {*private, *reductions, *results, *sent}):
        if one in assigned or family(one.type) == "record":
            raise UncoveredError(f"`{one.name}`, which stays on the device and is no array, in a CUDA kernel")
    named = (item.name + item.rest for clause in clauses("map", "alloc") for item in clause.items)
    sections = (one for one in map(construct.stmt.values.get, named) if isinstance(one, f.Index))
    anchors = {array: _start(one) for one in sections if isinstance(one.base, f.Var) and (array := root(one))}
    return Roles(body, used, sources, private, first, last, reductions, results, sent, anchors, written)


def _is_flag(one: f.Variable) -> bool:
    return one.owner == lowering.OWNER


def _declared_in(body: f.Body) -> set[f.Variable]:
    found = {node.variable for node in walk(body) if isinstance(node, f.Declare)}
    found |= {node.index for node in walk(body) if isinstance(node, f.Range | f.ImpliedDo)}
    return found | {name for node in walk(body) if isinstance(node, f.Associate) for name, _ in node.names}


def _written(body: f.Body) -> set[f.Variable | None]:
    """With all that a callee is given or another name stands for."""
    found = {root(node.target) for node in walk(body) if isinstance(node, f.Assign)}
    found |= {root(one) for node in walk(body) if isinstance(node, f.Call) for one in node.args}
    return found | {root(one) for node in walk(body) if isinstance(node, f.Associate) for _, one in node.names}


def _with_components_apart(body: f.Body, copies: set[f.Variable]) -> tuple[f.Body, dict[f.Variable, f.Expr]]:
    """Each array in a structure has a copy of its own on the device."""
    standing: dict[f.Expr, f.Variable] = {}

    def change(node: object) -> object:
        if not isinstance(node, f.Component) or root(node) in copies or not node.field.owner:
            return node
        is_path = all(isinstance(part, f.Var | f.Component) and not part.rank for part in walk(node.base))
        if not is_path or (family(node.type) == "record" and not node.rank):
            return node
        return var(standing.setdefault(node, replace(node.field, owner="(kernel)")))

    return rebuilt(body, change), {variable: path for path, variable in standing.items()}


def _start(section: f.Index) -> f.Expr:
    def lowest(dimension: int, subscript: f.Expr | f.Triplet) -> f.Expr:
        if not isinstance(subscript, f.Triplet):
            return subscript
        number = f.Constant(f.INTEGER, 0, dimension)
        return subscript.lower or f.Intrinsic(f.INTEGER, 0, "lbound", (section.base, number))

    return replace(section, rank=0, subscripts=tuple(lowest(d, one) for d, one in enumerate(section.subscripts, 1)))
