"""The C and C++ functions that a loop calls, and of which it could call a copy instead."""

from collections.abc import Iterable, Iterator

from portwright.ir import tree as t
from portwright.ir.walk import Node, walk
from portwright.plan.maths import Functions
from portwright.source.files import Language


def copyable_calls(
    caller: t.Function, roots: Iterable[Node], functions: Functions
) -> Iterator[tuple[t.Call, t.Function]]:
    """A copy stands directly after its original, which must so precede the caller. That also rules recursion out."""
    for call in walk(*roots):
        if isinstance(call, t.Call) and (callee := functions.get(call.key)) and callee.language is not Language.FORTRAN:
            written = all(argument is not None and call.span.contains(argument.span) for argument in call.args)
            precedes = callee.span.file == caller.span.file and callee.span.end <= caller.span.start
            visible = callee.module == "::".join(callee.namespaces) and callee.module in ("", caller.module)
            if call.span.exact and written and precedes and visible and _has_no_identity(callee, functions):
                yield call, callee


def _has_no_identity(function: t.Function, functions: Functions) -> bool:
    """Whether a copy under another name would do the same: no state of its own, and no overload to lose to."""
    if not function.span.exact or function.template_arguments or function.host or function.marks:
        return False
    if sum(other.name == function.name for other in functions.values()) > 1:
        return False
    variables = (node.var for node in walk(*function.body) if isinstance(node, t.Ref | t.Declare))
    kept = (t.Storage.STATIC, t.Storage.THREAD)
    return not any(var.storage in kept and function.span.contains(var.span) for var in variables)


def copyable_helpers(caller: t.Function, roots: Iterable[Node], functions: Functions) -> list[t.Function]:
    """Those called from `roots`, directly or through each other."""
    found: dict[t.Function, None] = {}
    pending = [(caller, roots)]
    while pending:
        for _, callee in copyable_calls(*pending.pop(), functions):
            if callee not in found:
                found[callee] = None
                pending.append((callee, callee.body))
    return list(found)
