"""Small changes to expressions, for speed."""

import re

from portwright.emit.cpu.text import Text
from portwright.ir.device import Function, Node
from portwright.plan.threads import names
from portwright.plan.threads.lanes import Lanes
from portwright.plan.threads.uses import Uses, may_lie_elsewhere, root

_LARGEST_SIZE = 2**16


def sign_indices(function: Function, uses: Uses, text: Text) -> None:
    """`int i = a * b + threadIdx.x` becomes `int i = int(a * b) + int(threadIdx.x)`.

    An unsigned sum may wrap round, and so gcc would not take `x[i]` for consecutive elements.
    """
    lanes = Lanes(uses)
    for node in function.body.walk():
        variable, value = (
            (node.variable, node.variable.value) if node.kind == "declarator" and node.variable else (None, None)
        )
        if node.kind == "assign" and node.name == "=":
            variable, value = node.children[0].variable, node.children[1]
        if not (variable and value and re.fullmatch(r"(const )?int( const)?", variable.type_text)):
            continue
        terms = _terms(value)
        if value.shape != "unsigned" or len(terms) == 1 or not any(lanes.stride(term) == 1 for term in terms):
            continue
        small = all((each.number or 0) <= _LARGEST_SIZE for each in value.walk())
        if small and uses.is_arithmetic(value) and all(t.exact and t.shape in ("int", "unsigned") for t in terms):
            for term in terms:
                if term.shape == "unsigned":
                    text.wrap(term, "int(", ")")


def _terms(node: Node) -> list[Node]:
    if node.kind == "binary" and node.name in ("+", "-") and node.exact and node.shape == "unsigned":
        return [term for child in node.children for term in _terms(child)]
    return [node]


def relax_shared_atomics(function: Function, uses: Uses, text: Text) -> None:
    """Not where a loop may be waiting for the result to change: on fibers, a true atomic lets other threads run."""
    for call in function.body.walk():
        if call.kind != "call" or call.name not in names.ATOMICS or not call.exact or not call.children:
            continue
        polls = (
            any(each.kind in ("while", "do") for each in call.ancestors())
            and call.parent
            and call.parent.kind != "evaluate"
        )
        spelled = text.file.text[call.start : call.header_end] == call.name
        if spelled and not polls and not uses.is_overloaded(call.name) and _is_shared(call.children[0], uses):
            text.replace(call.start, call.header_end, f"pw::in_block::{call.name}")


def _is_shared(address: Node, uses: Uses) -> bool:
    if address.kind == "cast" and address.children:
        return _is_shared(address.children[-1], uses)
    if address.kind == "binary" and address.name in ("+", "-"):
        return _is_shared(address.children[0], uses)
    place = address.children[0] if address.kind == "unary" and address.name == "&" else address
    if place is not address or place.shape == "array":
        if variable := root(place):
            return variable.storage == "shared" and not may_lie_elsewhere(place)
        return place.kind == "subscript" and _is_shared(place.children[0], uses)
    variable = place.variable
    local = variable is not None and variable.storage == "local" and not variable.reference
    return bool(local and variable and variable.value and uses.is_fixed(variable) and _is_shared(variable.value, uses))
