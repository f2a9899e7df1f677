"""Updates of an array that threads share."""

from portwright.analysis.updates import structure
from portwright.emit.cuda.copies import OPERATIONS
from portwright.emit.cuda.site import KernelSite
from portwright.ir import tree as t
from portwright.ir.printer import UnprintableError
from portwright.ir.walk import walk
from portwright.source.edits import Edit

_EXTREMES = {"min": "min", "fmin": "min", "fminf": "min", "max": "max", "fmax": "max", "fmaxf": "max"}
_BUILT_IN = {
    "+": "atomicAdd",
    "&": "atomicAnd",
    "|": "atomicOr",
    "^": "atomicXor",
    "min": "atomicMin",
    "max": "atomicMax",
}
_NO_FORM = "an update that CUDA cannot make atomic"


def _bare(expr: t.Expr) -> t.Expr:
    while isinstance(expr, t.Convert):
        expr = expr.operand
    return expr


def _parts(statement: t.Stmt) -> tuple[t.Expr, str, t.Expr]:
    """The target, the operator and the operand."""
    match statement:
        case t.Eval(expr=t.Assign() as update) if update.op:
            return update.target, update.op, update.value
        case t.Eval(expr=t.Assign(target=target, value=value)):
            match _bare(value):
                case t.Binary(op=op, left=left, right=right):
                    pass
                case (
                    t.Call(name=name, args=(t.Expr() as left, t.Expr() as right))
                    | t.Intrinsic(name=name, args=(t.Expr() as left, t.Expr() as right))
                ) if name in _EXTREMES:
                    op = _EXTREMES[name]
                case _:
                    raise UnprintableError(_NO_FORM)
            if structure(_bare(left)) == structure(target):
                return target, op, right
            if structure(_bare(right)) == structure(target) and op != "-":
                return target, op, left
        case t.If(
            condition=t.Binary(op="<" | "<=" | ">" | ">=") as test,
            then=(t.Eval(expr=t.Assign(op="", target=target, value=value)),),
            otherwise=(),
        ):
            sides = [structure(_bare(side)) for side in (test.left, test.right)]
            if sorted(sides) == sorted([structure(target), structure(_bare(value))]):
                return target, "max" if (sides[0] == structure(target)) == (test.op[0] == "<") else "min", value
    raise UnprintableError(_NO_FORM)


def atomic_update(site: KernelSite, statement: t.Stmt, edits: list[Edit]) -> Edit:
    target, op, operand = _parts(statement)
    kind, span = target.type, statement.span
    effects = any(isinstance(node, t.Assign) for node in walk(target))
    if not span.exact or effects or op not in OPERATIONS or op in ("&&", "||") or not isinstance(kind, t.Scalar):
        raise UnprintableError(_NO_FORM)
    if kind.bits not in (32, 64) or kind.kind == "complex":
        raise UnprintableError(f"{_NO_FORM}, since its type has neither 4 nor 8 bytes")
    place = site.part(target.span, edits)
    steps = isinstance(operand, t.Const) and site.file.text(span).replace(site.file.text(target.span), "").strip(
        "; "
    ) in ("++", "--")
    value = "1" if steps else site.part(operand.span, edits)
    negated = op == "-" and (kind.kind == "real" or getattr(operand.type, "signed", False))
    native = kind.bits == 32 >= getattr(operand.type, "bits", 64) if kind.kind == "int" else op in "+-"
    if native and (op in _BUILT_IN or negated) and getattr(operand.type, "kind", "") == kind.kind:
        call = f"{_BUILT_IN['+' if negated else op]}(&{place}, {f'-({value})' if negated else value});"
    else:
        call = f"pw_atomic({place}, {OPERATIONS[op]}(), {value});"
    return Edit(span.file, span.start, span.end, call)
