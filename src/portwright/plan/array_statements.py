"""Fortran array assignments whose elements can be computed on threads."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

from portwright.analysis.marks import why_untouchable
from portwright.analysis.program import Analysis
from portwright.analysis.trace import common_subscripts
from portwright.analysis.updates import structure
from portwright.analysis.values import is_place
from portwright.ir import tree as t
from portwright.ir.sizes import constant_bounds
from portwright.ir.walk import children, walk
from portwright.plan.regions import bodies
from portwright.source.files import Language

LEAST_ELEMENTS = 8000
# gfortran runs an assignment with any other function on one thread, or evaluates that function on every thread.
_ELEMENTAL = frozenset({
    "abs", "min", "max", "merge", "sign", "mod", "modulo", "dim", "sqrt", "exp", "log", "log10", "sin", "cos", "tan",
    "asin", "acos", "atan", "atan2", "sinh", "cosh", "tanh", "hypot", "erf", "erfc", "gamma", "conjg", "aimag", "real",
    "dble", "cmplx", "int", "nint", "floor", "ceiling", "iand", "ior", "ieor", "ishft",
})  # fmt: skip
_INQUIRIES = frozenset({"size", "lbound", "ubound", "epsilon", "huge", "tiny", "kind"})


def shareable_assignments(analysis: Analysis, function: t.Function) -> Iterator[t.Eval]:
    if function.language is not Language.FORTRAN or function.library or analysis.options.only:
        return
    for statement in _outer_statements(analysis, function.body, 0):
        if (
            isinstance(statement, t.Eval)
            and isinstance(statement.expr, t.Assign)
            and statement.span.exact
            and _is_large_arithmetic(statement.expr)
            and why_untouchable(function, statement) is None
            and _reads_only_its_own_element(analysis, function, statement, statement.expr)
        ):
            yield statement


def _outer_statements(analysis: Analysis, statements: Sequence[t.Stmt], depth: int) -> Iterator[t.Stmt]:
    """Those in at most one loop: deeper ones work on small arrays, and are left to the loops around them."""
    for statement in statements:
        yield statement
        if isinstance(statement, t.Loop | t.While):
            concurrent = isinstance(statement, t.Loop) and statement.form == "concurrent"
            if not (depth or concurrent or statement.id in analysis.options.exclude):
                yield from _outer_statements(analysis, statement.body, 1)
        else:
            for body in bodies(statement):
                yield from _outer_statements(analysis, body, depth)


def _is_large_arithmetic(assign: t.Assign) -> bool:
    array = assign.target.type
    if not (isinstance(array, t.Array) and isinstance(array.element, t.Scalar)):
        return False
    extents = [high - low + 1 for low, high in constant_bounds(array) if low is not None and high is not None]
    if len(extents) == len(array.dims) and math.prod(extents) <= LEAST_ELEMENTS:
        return False
    computes = any(isinstance(n, t.Binary | t.Intrinsic) and isinstance(n.type, t.Array) for n in walk(assign.value))
    return computes and all(map(_is_elementwise, walk(assign.target, assign.value)))


def _is_elementwise(node: object) -> bool:
    match node:
        case t.Intrinsic():
            return node.name in _ELEMENTAL or (node.name in _INQUIRIES and not isinstance(node.type, t.Array))
        case t.Index():
            return all(isinstance(one, t.Range) or not isinstance(one.type, t.Array) for one in node.subscripts)
        case t.Ref():
            return node.var.storage is not t.Storage.THREAD and not node.var.volatile
    return not isinstance(node, t.Call | t.Opaque | t.Aggregate)


def _operands(expr: t.Expr) -> Iterator[t.Expr]:
    if is_place(expr):
        yield expr
    else:
        yield from (place for child in children(expr) if isinstance(child, t.Expr) for place in _operands(child))


def _reads_only_its_own_element(analysis: Analysis, function: t.Function, statement: t.Eval, assign: t.Assign) -> bool:
    """gfortran shares out `a(1:n-1) = a(2:n) + 1` too, without the temporary that threads would need."""
    others = tuple(place for place in _operands(assign.value) if structure(place) != structure(assign.target))
    effects = t.Opaque(t.VOID, assign.span, "an array assignment", t.Effect.LISTED, others, (assign.target,))
    accesses = analysis.trace(function, [replace(statement, expr=effects)]).accesses
    region = analysis.region(function, [statement])
    return not any(
        common_subscripts(write.place, read.place) is not None
        if write.place.base == read.place.base
        else region.may_alias(write, read)
        for write in accesses
        for read in accesses
        if write.write and not read.write
    )
