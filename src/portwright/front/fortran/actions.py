"""Statements that only change data: assignments, calls and allocation."""

from portwright.front.fortran import syntax as s
from portwright.front.fortran.calls import Caller, note_taken, unknown_call
from portwright.front.fortran.clauses import INSIDE, NAME, Clause, NotUnderstoodError
from portwright.front.fortran.expressions import Site
from portwright.front.fortran.intrinsics import Argument
from portwright.front.fortran.types import (
    PROCEDURE,
    TYPELESS,
    category,
    convert,
    element,
    is_numeric,
    is_writable,
    placed_at,
    pointer_itself,
    rank,
    with_rank,
)
from portwright.front.fortran.typing_rules import runs_code
from portwright.ir import tree as t


def assignment(site: Site, rest: Clause, mask: t.Expr | None = None) -> list[t.Expr]:
    """Under a WHERE `mask`, the elements that are left alone are stored back, so no write counts as whole."""
    left, right = rest.expect(r"([^=]*)=(.*)")
    target = site.value(s.parse(left))
    value = site.lenient(right, element(target.type))
    if not is_writable(target):
        raise NotUnderstoodError("an assignment to something that is not a variable")
    if not _is_intrinsic_assignment(target, value):
        if call := Caller(site.scope, site.span, for_value=False).operator("assignment(=)", [target, value]):
            if mask is None:
                return [call]
            raise NotUnderstoodError("a defined assignment under WHERE")
        if category(target.type) == "other" and (runs_code(target.type, site.scope) or site.scope.missing_module()):
            raise NotUnderstoodError("an assignment that may run a finalizer or a defined assignment")
        if (category(target.type) == "other") != (category(value.type) == "other") and value.type != TYPELESS:
            raise NotUnderstoodError("an assignment between these types")
    value = convert(value, target.type, site.span)
    if mask:
        of = with_rank(element(target.type), rank(target.type))
        value = t.Intrinsic(of, site.span, "merge", (value, placed_at(target, site.span), placed_at(mask, site.span)))
    store = t.Assign(target.type, site.span, target, value)
    if not mask and isinstance(target.type, t.Array) and target.type.shape == "allocatable" and rank(value.type):
        if _conforms(value, target):
            return [store]
        reason = "an assignment to a whole allocatable array, which may reallocate it"
        return [t.Opaque(t.VOID, site.span, reason, t.Effect.ALLOCATES, (), (placed_at(target, site.span),)), store]
    return [store]


def _conforms(value: t.Expr, target: t.Expr) -> bool:
    """Whether `value` is arithmetic on the numeric array `target` itself, and so has its shape."""
    match value, target:
        case t.Ref(), t.Ref():
            return value.var == target.var and is_numeric(target.type)
        case t.Binary(), _:
            return _conforms(value.left, target) or _conforms(value.right, target)
        case t.Unary() | t.Convert(), _:
            return _conforms(value.operand, target)
    return False


def _is_intrinsic_assignment(target: t.Expr, value: t.Expr) -> bool:
    same = category(target.type) == category(value.type) != "other"
    numeric = is_numeric(target.type) and is_numeric(value.type)
    return (same or numeric) and rank(value.type) in (0, rank(target.type))


def pointing(site: Site, rest: Clause) -> list[t.Expr]:
    left, right = rest.expect(r"(.*?)=>(.*)")
    target, value = site.value(s.parse(left)), site.value(s.parse(right))
    bounds = target.subscripts if isinstance(target, t.Index) else ()
    pointer = pointer_itself(target.base if isinstance(target, t.Index) else target)
    if not isinstance(pointer.type, t.Pointer):
        raise NotUnderstoodError("a pointer assignment to something that is not a pointer")
    value = pointer_itself(value)
    if not isinstance(value.type, t.Pointer) and value.type != PROCEDURE:
        value = t.AddressOf(t.Pointer(value.type), site.span, value)
    if bounds:  # the pointer's subscripts no longer are the target's
        value = t.Opaque(pointer.type, site.span, "a pointer given new bounds", t.Effect.LISTED, (*bounds, value))
    return [t.Assign(pointer.type, site.span, pointer, value)]


def nullify(site: Site, rest: Clause) -> list[t.Expr]:
    pointers = [pointer_itself(site.value(s.parse(item))) for item in rest.expect(INSIDE)[0].split()]
    return [t.Assign(pointer.type, site.span, pointer, t.Const(pointer.type, site.span, 0)) for pointer in pointers]


def allocation(site: Site, rest: Clause, word: str) -> list[t.Expr]:
    spec, items = rest.expect(INSIDE)[0].expect(r"(?:(.*)::)?(.*)")
    reads, writes = site.mentioned(spec), []
    effect = t.Effect.ALLOCATES
    for name, item in map(Clause.keyword, items.split()):
        place = site.value(s.parse(item))
        if name in ("source", "mold"):
            reads.append(place)
            continue
        if not name and isinstance(place, t.Index):
            reads += place.subscripts
            place = place.base
        if word == "a DEALLOCATE" and runs_code(place.type, site.scope):
            effect = t.Effect.UNKNOWN
        writes.append(place if name else pointer_itself(place))
    return [t.Opaque(t.VOID, site.span, f"{word} statement", effect, tuple(reads), tuple(writes))]


def _callee_and_arguments(rest: Clause) -> tuple[Clause, Clause, list[Clause]]:
    owner, name, arguments = rest.expect(rf"(?:(.*)%)?({NAME})(?:{INSIDE})?")
    return owner, name, arguments.split()


def alternate_returns(rest: Clause) -> list[str]:
    groups = rest.match(rf".*{INSIDE}")
    return [item.text[1:] for item in groups[0].split() if item.match(r"[*&]\d+")] if groups else []


def call(site: Site, rest: Clause) -> list[t.Expr]:
    owner, name, items = _callee_and_arguments(rest)
    arguments: list[Argument] = []
    understood = True
    for keyword, item in (item.keyword() for item in items if not item.match(r"[*&]\d+")):
        try:
            arguments.append((keyword, site.value(s.parse(item))))
        except NotUnderstoodError as error:
            arguments.append((keyword, site.opaque(item, str(error))))
            understood = False
    if owner:
        return [site.call_binding(site.value(s.parse(owner)), name, arguments, False)]
    if not understood:
        note_taken(site.scope.find(name.text), site.scope)
        site.scope.context.taken.add(name.text)
        return [unknown_call(f"a call to `{name.spelled}`", t.VOID, [value for _, value in arguments], site.span)]
    return [Caller(site.scope, site.span, for_value=False).named(name.text, arguments)]
