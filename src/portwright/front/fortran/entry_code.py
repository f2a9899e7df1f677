"""What declarations make happen on the way into and out of a procedure or BLOCK."""

from portwright.front.fortran.scope import Scope
from portwright.front.fortran.types import element, placed_at
from portwright.front.fortran.typing_rules import runs_code
from portwright.front.fortran.variables import variable
from portwright.ir import tree as t
from portwright.ir.walk import walk
from portwright.source.files import Span


def entry_code(scope: Scope, span: Span) -> list[t.Stmt]:
    effects: list[t.Expr] = [t.Opaque(t.VOID, span, doubt)] if (doubt := scope.first_doubt()) else []
    seen: set[t.Var] = set()
    for entity in list(scope.entities.values()):
        if not entity.is_variable or entity.is_procedure or not (entity.type_spec or entity.dims):
            continue
        var = variable(entity)
        of, place = element(var.type), t.Ref(var.type, span, var)
        for size in _sizes(var.type):
            if isinstance(size, t.Ref) and size.var in seen:
                continue
            if any(isinstance(node, t.Ref | t.Opaque | t.Call) for node in walk(size)):
                seen.update([size.var] if isinstance(size, t.Ref) else [])
                effects.append(placed_at(size, span))
        is_reset = var.intent == "out"
        if (is_reset or var.storage is t.Storage.LOCAL) and isinstance(of, t.Record) and runs_code(of, scope):
            effects.append(t.Opaque(t.VOID, span, f"a finalizer that may run for `{var.name}`", writes=(place,)))
        elif is_reset and ("allocatable" in entity.attributes or isinstance(of, t.Record)):
            allocates = "allocatable" in entity.attributes or (isinstance(of, t.Record) and not of.plain)
            effect = t.Effect.ALLOCATES if allocates else t.Effect.LISTED
            effects.append(t.Opaque(t.VOID, span, f"the reset of `{var.name}` by INTENT(OUT)", effect, (), (place,)))
    return [t.Eval(span, effect) for effect in effects]


def _sizes(of: t.Type) -> list[t.Expr]:
    if isinstance(of, t.Array):
        return [bound for dim in of.dims for bound in (dim.lower, dim.upper) if bound] + _sizes(of.element)
    return [of.length] if isinstance(of, t.Text) and of.length else []
