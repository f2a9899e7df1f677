"""ATOMIC. What C++ has no form for, such as MAX, is a loop of compare-and-swap."""

from dataclasses import replace

from portwright.emit.cpp.context import Context, UncoveredError
from portwright.emit.cpp.flow import paths
from portwright.emit.cpp.openmp.extents import Construct
from portwright.ir.fortran import tree as f
from portwright.ir.fortran.constants import size_in_bytes
from portwright.ir.fortran.walk import family, rebuilt, walk


def write(cx: Context, construct: Construct) -> None:
    steps = [stmt for stmt in paths.acting(construct.body) if isinstance(stmt, f.Assign) and not stmt.target.rank]
    if len(steps) != 1 + construct.has("capture"):
        raise UncoveredError("an OpenMP ATOMIC without its scalar assignment")
    cx.statements(tuple(replace(one, trailing=False) for one in construct.body if isinstance(one, f.Comment)))
    pragma = " ".join(["#pragma omp atomic", *(clause.name for clause in construct.clauses if clause.name != "hint")])
    if construct.has("read"):
        cx.line(f"{cx.expr(steps[0].target)} = pw::atomic_read({cx.expr(_unconverted(steps[0].value))});")
    elif construct.has("write"):
        cx.line(f"pw::atomic_write({cx.expr(steps[0].target)}, {cx.expr(steps[0].value)});")
    elif len(steps) == 1 and (plain := _plain(cx, steps[0])):
        cx.line(pragma)
        cx.line(plain)
    elif len(steps) == 1:
        cx.line(f"{_swapping(cx, steps[0])};")
    else:
        reads_first = _unconverted(steps[0].value) == steps[1].target
        update, capture = steps[::-1] if reads_first else steps
        cx.line(f"{cx.expr(capture.target)} = {_swapping(cx, update)}.{'before' if reads_first else 'after'};")


def _unconverted(value: f.Expr) -> f.Expr:
    return value.operand if isinstance(value, f.Convert) else value


def _plain(cx: Context, stmt: f.Assign) -> str:
    target, value = stmt.target, stmt.value
    if not isinstance(value, f.Binary) or value.op not in ("+", "-", "*", "/") or family(target.type) == "complex":
        return ""
    if (size_in_bytes(target.type) or 0) > 8:  # the runtime guards these with its own lock
        return ""
    other = value.right if value.left == target else value.left if value.right == target and value.op in "+*" else None
    return f"{cx.expr(target)} {value.op}= {cx.expr(other)};" if other else ""


def _swapping(cx: Context, stmt: f.Assign) -> str:
    old = f.Verbatim(stmt.target.type, 0, cx.fresh("old"))

    # The swap may be tried many times, but a function is called once.
    def settle(node: object) -> object:
        if isinstance(node, f.Call) and not node.rank and old not in walk(node):
            name = cx.fresh("value")
            cx.declare(f"const auto {name} = {cx.expr(node)};")
            return f.Verbatim(node.type, 0, name)
        return node

    value = rebuilt(rebuilt(stmt.value, lambda node: old if node == stmt.target else node), settle)
    return f"pw::atomic_update({cx.expr(stmt.target)}, [&](auto {old.text}) {{ return {cx.expr(value)}; }})"
