"""Edits that make a profile build count its floating-point operations, as the source writes them.

The count errs low: it takes the cheaper branch of a condition, and leaves out what a loop need not repeat.
"""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress

from portwright.analysis.stack import Stacks
from portwright.analysis.updates import element_type
from portwright.emit import fortran_text
from portwright.emit.candidate import Region
from portwright.emit.writer import writer_at
from portwright.ir import tree as t
from portwright.ir.printer import UnprintableError, print_expr
from portwright.ir.walk import Node, children, walk
from portwright.source.edits import Edit
from portwright.source.files import Language

_COMPLEX_COSTS = {"+": 2, "-": 2, "*": 6, "/": 6}
_FREE_INTRINSICS = frozenset({"real", "aimag", "cmplx", "dble", "conjg", "epsilon", "huge", "tiny"})
_FOLDED_TRIPS = 16


def counting_edits(program: t.Program, regions: Sequence[Region]) -> list[Edit]:
    """For the regions and what they call. None in a program with threads of its own, which would race to count."""
    if any(mark.kind == "openmp" for function in program.functions for mark in function.marks):
        return []
    called = Stacks(program).reachable([statement for region in regions for statement in region.statements])
    bodies = [(region.function, region.statements) for region in regions]
    bodies += [(function, function.body) for function in called if not (function.library or function.pure)]
    costs = _Costs(program)
    edits: dict[tuple[str, int], Edit] = {}
    for function, statements in bodies:
        count = _fortran_edits if function.language is Language.FORTRAN else _c_edits
        edits |= {(edit.file, edit.start): edit for edit in count(program, costs, statements)}
    return list(edits.values())


def _c_edits(program: t.Program, costs: "_Costs", statements: Sequence[t.Stmt]) -> Iterator[Edit]:
    for loop in walk(*statements):
        if not isinstance(loop, t.Loop | t.While) or _folded_trips(loop) or not (cost := costs.of_trip(loop)):
            continue
        first = loop.body[0] if loop.body else None
        if first and first.span.exact and loop.span.exact and first.span.file in program.files:
            count = f"pw_operations += {cost}"
            # Only a body in braces can begin with a declaration.
            text = f"{count}; " if isinstance(first, t.Declare) else f"if ({count}, 0) ; else "
            yield Edit(first.span.file, first.span.start, first.span.start, text)


def _fortran_edits(program: t.Program, costs: "_Costs", statements: Sequence[t.Stmt]) -> Iterator[Edit]:
    """A call before each loop and array statement, since one inside would keep it from being vectorized."""
    for statement in statements:
        with suppress(UnprintableError):
            if (trips := _fortran_trips(statement, costs)) and statement.span.file in program.files:
                file, span = program.files[statement.span.file], statement.span
                found = fortran_text.statements(file.data[span.start : span.end], file)
                if found and (span.exact or (isinstance(statement, t.Loop) and found[0].do)):
                    writer = writer_at(file, span, Language.FORTRAN)
                    writer.line(f"call pw_count({trips})")
                    yield Edit(span.file, span.start, span.start, writer.text())
        if not (isinstance(statement, t.Loop) and statement.form == "concurrent"):
            yield from _fortran_edits(program, costs, [s for s in children(statement) if isinstance(s, t.Stmt)])


def _fortran_trips(statement: t.Stmt, costs: "_Costs") -> str:
    """The arguments of `pw_count`: the first, last and step of the repetitions, and the cost of each."""
    if isinstance(statement, t.Loop) and statement.form != "concurrent" and not _folded_trips(statement):
        bounds = (statement.start, statement.stop, statement.step)
        if (cost := costs.of_trip(statement)) and _is_harmless(*bounds):
            return ", ".join([*(f"0_8 + ({print_expr(one, Language.FORTRAN)})" for one in bounds), f"{cost}_8"])
    elif isinstance(statement, t.Eval) and isinstance(statement.expr, t.Assign) and _is_harmless(statement.expr):
        operands = (node for node in _operands(statement.expr.value) if isinstance(node.type, t.Array))
        if (array := next(operands, None)) and (cost := costs.of(statement)):
            return f"1_8, 0_8 + size({print_expr(array, Language.FORTRAN)}), 1_8, {cost}_8"
    return ""


def _operands(expr: Node) -> Iterator[t.Expr]:
    if isinstance(expr, t.Ref | t.Index | t.Member):
        yield expr
    else:
        for child in children(expr):
            yield from _operands(child)


def _is_harmless(*exprs: t.Expr) -> bool:
    return not any(isinstance(node, t.Call | t.Opaque) for node in walk(*exprs))


def _folded_trips(loop: t.Loop | t.While) -> int:
    """The trips of a short loop with literal bounds, which counts as part of the one around it."""
    match loop:
        case t.Loop(start=t.Const(value=int(start)), stop=t.Const(value=int(stop)), step=t.Const(value=1)):
            trips = stop - start + (loop.test == "<=")
            return trips if 0 < trips <= _FOLDED_TRIPS else 0
    return 0


def _cost_of_operation(op: str, kind: t.Type) -> int:
    scalar = element_type(kind)
    if not isinstance(scalar, t.Scalar) or scalar.kind not in ("real", "complex"):
        return 0
    return _COMPLEX_COSTS.get(op, 1) if scalar.kind == "complex" else 1


class _Costs:
    def __init__(self, program: t.Program) -> None:
        self._functions = {function.key: function for function in program.functions}
        self._calls: dict[str, int] = {}

    def of_trip(self, loop: t.Loop | t.While) -> int:
        """One iteration, without the loops inside it that count for themselves."""
        varying = {loop.index} if isinstance(loop, t.Loop) else set()
        for node in walk(*children(loop)):
            if isinstance(node, t.Declare):
                varying.add(node.var)
            elif isinstance(node, t.Loop):
                varying.add(node.index)
            elif isinstance(node, t.Assign) and isinstance(node.target, t.Ref):
                varying.add(node.target.var)
        return self._sum(loop.body, varying)

    def of(self, node: Node, varying: set[t.Var] | None = None) -> int:
        match node:
            case t.Loop() | t.While():
                return _folded_trips(node) * self._sum(node.body, varying)
            case t.If():
                branches = (self._sum(branch, varying) for branch in (node.then, node.otherwise))
                return self.of(node.condition, varying) + min(branches)
            case t.Select():
                branches = (self.of(branch, varying) for branch in (node.then, node.otherwise))
                return self.of(node.condition, varying) + min(branches)
            case t.Switch():
                return min((self._sum(arm, varying) for arm in node.arms), default=0)
            case t.Binary() if varying is not None and not _varies(node, varying):
                return 0
        return self._own(node) + self._sum(children(node), varying)

    def _sum(self, nodes: Iterable[Node], varying: set[t.Var] | None) -> int:
        return sum(self.of(node, varying) for node in nodes)

    def _own(self, node: Node) -> int:
        match node:
            case t.Binary():
                return _cost_of_operation(node.op, node.left.type)
            case t.Assign() if node.op:
                return _cost_of_operation(node.op, node.value.type)
            case t.Intrinsic() if node.name not in _FREE_INTRINSICS:
                return _cost_of_operation(node.name, node.type)
            case t.Call() if node.key in self._functions:
                if node.key not in self._calls:
                    self._calls[node.key] = 0  # should it call itself
                    self._calls[node.key] = self._sum(self._functions[node.key].body, None)
                return self._calls[node.key]
            case t.Call():
                return _cost_of_operation(node.name, node.type)
        return 0


def _varies(expr: t.Expr, varying: set[t.Var]) -> bool:
    return any(
        isinstance(node, t.Call | t.Assign) or (isinstance(node, t.Ref) and node.var in varying) for node in walk(expr)
    )
