"""Recognises statements that fold a value into an accumulator."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, cast

from portwright.ir import tree as t
from portwright.ir.walk import walk

Operator = Literal["+", "*", "min", "max", "&&", "||", "&", "|", "^"]

_FAMILY = {"+": "+", "-": "+", "*": "*", "&": "&", "|": "|", "^": "^", "&&": "&&", "||": "||"}
_LIBRARY = {f"f{name}{suffix}": name for name in ("min", "max") for suffix in ("", "f", "l")}
_FUNCTIONS = {"min": "min", "max": "max", "iand": "&", "ior": "|", "ieor": "^"} | _LIBRARY


@dataclass(frozen=True, slots=True, eq=False)
class Update:
    """`statement` does `target = target op something`; `sites` are the expressions that name the target."""

    op: Operator
    target: t.Expr
    sites: tuple[t.Expr, ...]
    statement: t.Stmt


def structure(expr: t.Expr | None) -> str:
    """Equal for expressions that are written alike and have no side effect."""
    match expr:
        case None:
            return ""
        case t.Ref():
            return expr.var.key
        case t.Const():
            return repr(expr.value)
        case t.Symbol():
            return f"#{expr.name}"
        case t.Index():
            return f"{structure(expr.base)}[{','.join(map(structure, expr.subscripts))}]"
        case t.Range():
            return ":".join(map(structure, (expr.lower, expr.upper, expr.step)))
        case t.Member():
            return f"{structure(expr.base)}.{expr.name}"
        case t.Deref():
            return f"*({structure(expr.pointer)})"
        case t.AddressOf():
            return f"&({structure(expr.place)})"
        case t.Unary():
            return f"{expr.op}({structure(expr.operand)})"
        case t.Convert() if isinstance(expr.type, t.Scalar):
            return f"{expr.type.kind}{expr.type.bits}{expr.type.signed}({structure(expr.operand)})"
        case t.Binary():
            return f"({structure(expr.left)}{expr.op}{structure(expr.right)})"
        case t.Select():
            return f"({structure(expr.condition)}?{structure(expr.then)}:{structure(expr.otherwise)})"
        case t.Call() | t.Intrinsic() if any(expr.args):
            return f"{expr.name}({','.join(map(structure, expr.args))})"
    return f"@{id(expr)}"


def update_in(statement: t.Stmt, callee: Callable[[str], t.Function | None]) -> Update | None:
    """`callee` finds a function by its key, since one that is named `max` need not be a maximum."""
    match statement:
        case t.Eval(expr=t.Assign() as assign):
            found = _assignment(assign)
        case t.If(otherwise=()) if (only := _only_assignment(statement.then)) is not None:
            assign = only
            found = _extremum(assign.target, statement.condition, assign.value)
        case _:
            return None
    if found is None or not _foldable(assign.target, found[0]):
        return None
    for call in (node for node in walk(assign.value) if isinstance(node, t.Call) and found[1]):
        function = callee(call.key)
        if found[1][0] in walk(call) and (_chosen_by(function) if function else _LIBRARY.get(call.name)) != found[0]:
            return None
    return Update(cast(Operator, found[0]), assign.target, (assign.target, *found[1]), statement)


def element_type(type_: t.Type) -> t.Type:
    while isinstance(type_, t.Array):
        type_ = type_.element
    return type_


def _foldable(target: t.Expr, op: str) -> bool:
    scalar = element_type(target.type)
    if not isinstance(scalar, t.Scalar) or any(isinstance(node, t.Assign) for node in walk(target)):
        return False
    if scalar.kind == "bool":
        return op in ("&&", "||", "&", "|")
    return scalar.kind == "int" or op in ("+", "*") or (scalar.kind == "real" and op in ("min", "max"))


def _unbraced(body: tuple[t.Stmt, ...]) -> tuple[t.Stmt, ...]:
    return _unbraced(body[0].body) if len(body) == 1 and isinstance(body[0], t.Block) else body


def _only_assignment(body: tuple[t.Stmt, ...]) -> t.Assign | None:
    match _unbraced(body):
        case (t.Eval(expr=t.Assign(op="") as assign),):
            return assign
    return None


def _kind(expr: t.Expr) -> str:
    scalar = element_type(expr.type)
    return ("int" if scalar.kind == "bool" else scalar.kind) if isinstance(scalar, t.Scalar) else ""


def _bare(expr: t.Expr) -> t.Expr:
    """Without parentheses and conversions that stay within integers or within reals."""
    while (isinstance(expr, t.Convert) and _kind(expr) == _kind(expr.operand)) or (
        isinstance(expr, t.Unary) and expr.op == "()"
    ):
        expr = expr.operand
    return expr


def _widened(expr: t.Expr) -> t.Expr:
    """Like `_bare`, but an integer conversion that can change the value stays."""
    while (isinstance(expr, t.Unary) and expr.op == "()") or (isinstance(expr, t.Convert) and _keeps_order(expr)):
        expr = expr.operand
    return expr


def _keeps_order(convert: t.Convert) -> bool:
    to, source = convert.type, convert.operand.type
    if not (isinstance(to, t.Scalar) and isinstance(source, t.Scalar) and _kind(convert) == _kind(convert.operand)):
        return False
    return to.kind == "real" or (to.bits > source.bits and to.signed >= source.signed) or to == source


def _effect_free(expr: t.Expr) -> bool:
    return not any(isinstance(node, t.Assign | t.Opaque) for node in walk(expr))


def _assignment(assign: t.Assign) -> tuple[str, tuple[t.Expr, ...]] | None:
    target, value = assign.target, _bare(assign.value)
    if assign.op:
        same_kind = _kind(assign.value) == _kind(target) or _kind(target) == "complex"
        return (_FAMILY[assign.op], ()) if assign.op in _FAMILY and same_kind else None
    if isinstance(value, t.Const) and _is_flag(target, value):
        return "||" if value.value else "&&", ()
    if isinstance(value, t.Select):
        return _selection(target, _widened(assign.value))
    op = _operator(value)
    if op in ("min", "max") and value is not _widened(assign.value):
        return None
    # A short circuit makes the other operand's effects depend on the accumulator.
    if op in ("&&", "||") and any(isinstance(node, t.Assign | t.Opaque | t.Call) for node in walk(value)):
        return None
    site = _operand(value, structure(target), op) if op else None
    return (op, (site,)) if site else None


def _is_flag(target: t.Expr, value: t.Const) -> bool:
    kind = target.type.kind if isinstance(target.type, t.Scalar) else ""
    return kind == "bool" or (kind == "int" and isinstance(target, t.Ref) and value.value in (0, 1))


def _operator(expr: t.Expr) -> str:
    if isinstance(expr, t.Binary):
        return _FAMILY.get(expr.op, "")
    return _FUNCTIONS.get(expr.name, "") if isinstance(expr, t.Call | t.Intrinsic) else ""


def _operand(expr: t.Expr, target: str, op: str) -> t.Expr | None:
    """Where `target` enters a chain of `op`, unless it is subtracted or narrowed on the way."""
    expr = _widened(expr)
    if structure(expr) == target:
        return expr
    if _operator(expr) != op:
        return None
    operands: tuple[t.Expr | None, ...] = ()
    if isinstance(expr, t.Binary):
        operands = (expr.left,) if expr.op == "-" else (expr.left, expr.right)
    elif isinstance(expr, t.Call | t.Intrinsic):
        operands = expr.args
    return next((site for part in operands if part and (site := _operand(part, target, op))), None)


def _chosen_by(function: t.Function) -> str:
    """`min` or `max`, if all that the function does is to return that one of its two parameters."""
    match _unbraced(function.body):
        case (t.Jump(value=t.Select() as select),):
            condition, taken, kept = select.condition, select.then, select.otherwise
        case (t.If() as choice, *rest):
            match _unbraced(choice.then), _unbraced((*choice.otherwise, *rest)):
                case (t.Jump(value=t.Expr() as taken),), (t.Jump(value=t.Expr() as kept),):
                    condition = choice.condition
                case _:
                    return ""
        case _:
            return ""
    chooses = sorted(map(structure, (taken, kept))) == sorted(parameter.key for parameter in function.parameters)
    found = _extremum(kept, condition, taken) if chooses else None
    return found[0] if found else ""


def _selection(target: t.Expr, select: t.Expr) -> tuple[str, tuple[t.Expr, ...]] | None:
    if not isinstance(select, t.Select):
        return None
    then, otherwise = _widened(select.then), _widened(select.otherwise)
    for kept, taken, flip in ((otherwise, then, False), (then, otherwise, True)):
        if structure(kept) == structure(target) and (found := _extremum(target, select.condition, taken)):
            return ({"min": "max", "max": "min"}[found[0]] if flip else found[0]), (*found[1], kept)
    return None


def _extremum(target: t.Expr, condition: t.Expr, value: t.Expr) -> tuple[str, tuple[t.Expr, ...]] | None:
    """`if (condition) target = value`, as a minimum or maximum."""
    test = _bare(condition)
    if not (isinstance(test, t.Binary) and test.op in ("<", "<=", ">", ">=") and _effect_free(value)):
        return None
    left, right = _widened(test.left), _widened(test.right)
    smaller, larger = (left, right) if test.op[0] == "<" else (right, left)
    for op, old, new in (("max", smaller, larger), ("min", larger, smaller)):
        if structure(old) == structure(target) and structure(new) == structure(_widened(value)):
            return op, (old,)
    return None
