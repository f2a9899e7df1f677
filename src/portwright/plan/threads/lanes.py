"""Which loops of a thread run faster with the loop over threads inside them. Only speed depends on these answers."""

from collections.abc import Iterator

from portwright.ir.device import LOOPS, Function, Node, Variable
from portwright.plan.threads import names
from portwright.plan.threads.uses import Uses, container, is_load, is_memory, is_own, jumps_out_of

_STRAIGHT = frozenset(
    {"block", "declaration", "declarator", "evaluate", "assign", "step", "literal", "name", "member", "subscript"}
    | {"unary", "binary", "select", "cast"}
)
_FAR = 64
"""Elements; from this step on, one thread's accesses share no cache line with its next."""
_UNROLLED = 16
"""Up to this many trips gcc unrolls a loop, and then vectorizes the loop over threads around it."""


def is_lane(node: Node) -> bool:
    """Whether this is `threadIdx.x`."""
    variable = node.children[0].variable if node.kind == "member" and node.name == "x" else None
    return variable is not None and variable.storage == "builtin" and variable.name == "threadIdx"


def counter_of(loop: Node) -> tuple[Variable, Node | None] | None:
    """The variable that a loop ends each trip by raising, and the step unless that is `++`."""
    last = loop.parts.get("increment")
    if loop.kind == "while" and loop.parts and loop.parts["body"].kind == "block":
        last = next(reversed(loop.parts["body"].children), None)
    change = last.children[0] if last and last.kind == "evaluate" else None
    if change is None or change.name not in ("+=", "++", "=") or not (variable := change.children[0].variable):
        return None
    if change.name != "=":
        return variable, change.children[1] if change.kind == "assign" else None
    total = change.children[1]
    return (variable, total.children[1]) if total.name == "+" and total.children[0].variable is variable else None


class Lanes:
    def __init__(self, uses: Uses) -> None:
        self._uses = uses

    def stride(self, node: Node) -> int | None:
        """By how much the value grows from one thread of a row to the next: 0, 1, or None for anything else."""
        if is_lane(node):
            return 1
        if node.kind == "name":
            assert node.variable
            return self._variable_stride(node.variable)
        if is_load(node):
            return 0 if self.address_stride(node) == 0 else None
        if node.kind == "unary" and node.name == "&":
            return self.address_stride(node.children[0])
        if node.kind not in ("literal", "member", "subscript", "unary", "binary", "select", "cast", "call"):
            return None
        strides = [self.stride(child) for child in node.children]
        if all(stride == 0 for stride in strides):
            return 0
        passes = (node.name == "+" and strides == [0, 1]) or (node.name in ("+", "-") and strides == [1, 0])
        return 1 if passes or (node.kind == "cast" and strides == [1]) else None

    def _variable_stride(self, variable: Variable) -> int | None:
        if not is_own(variable):
            return 0
        writes = self._uses.writes.get(variable, [])
        if variable.value is None:
            if variable.storage == "parameter":
                return None if writes else 0
            return None
        if variable in variable.value.variables():
            return None
        for write in writes:
            change = write.parent
            assert change
            stepped = change.name in ("++", "--") or (
                change.name in ("+=", "-=") and self._is_steady(change.children[1])
            )
            if not stepped:
                return None
        return self.stride(variable.value)

    def _is_steady(self, node: Node) -> bool:
        return all(self._uses.is_fixed(each) for each in node.variables()) and self.stride(node) == 0

    def address_stride(self, place: Node) -> int | None:
        if place.kind == "name":
            return 0
        base = place.children[0] if place.children else None
        if base is None or place.kind not in ("subscript", "member", "unary"):
            return None
        outer = self.address_stride(base) if container(place) else self.stride(base)
        if place.kind == "subscript":
            inner = self.stride(place.children[1])
            return inner if outer == 0 else 1 if (outer, inner) == (1, 0) and not container(place) else None
        return outer if place.kind == "unary" or outer == 0 else None

    def _sources(self, node: Node) -> Iterator[Node]:
        """The nodes of an expression, and of the first values of the variables that it reads."""
        seen: set[Variable] = set()
        pending = [node]
        while pending:
            for each in pending.pop().walk():
                yield each
                if each.variable and each.variable.value and each.variable not in seen:
                    seen.add(each.variable)
                    pending.append(each.variable.value)

    def mentions(self, node: Node, *builtins: str) -> bool:
        variables = filter(None, (each.variable for each in self._sources(node)))
        return any(variable.storage == "builtin" and variable.name in builtins for variable in variables)

    def is_strided(self, loop: Node) -> bool:
        """Whether neighbouring threads take neighbouring elements, and each then skips a block's or a grid's worth."""
        counter, step = counter_of(loop) or (None, None)
        if (
            counter is None
            or step is None
            or counter.value is None
            or not any(map(is_lane, self._sources(counter.value)))
        ):
            return False
        constant = self._number(step)
        return self.mentions(step, "blockDim", "gridDim") if constant is None else constant >= _FAR

    def _number(self, node: Node) -> int | None:
        variable = node.variable
        return self._number(variable.value) if variable and variable.constant and variable.value else node.number

    def is_crosswise(self, loop: Node, function: Function) -> bool:
        """Whether all threads make the same trips, with plain arithmetic on consecutive or common elements."""
        counter, _ = counter_of(loop) or (None, None)
        condition, body = loop.parts.get("condition"), loop.parts.get("body")
        if not (
            counter and counter.value and condition and body and loop.kind == "for" and len(condition.children) == 2
        ):
            return False
        trips = self._number(condition.children[1])
        if (trips or _UNROLLED + 1) <= _UNROLLED or not self._is_common(loop):
            return False
        nodes = list(body.walk())
        if not all(n.kind in _STRAIGHT or (n.kind == "call" and names.VECTOR_MATHS.fullmatch(n.name)) for n in nodes):
            return False
        places = [node for node in nodes if is_load(node) and is_memory(node)]
        owned = any(each.shape in ("array", "object") and each.storage == "local" for each in body.variables())
        if owned or None in map(self.address_stride, places) or not self.mentions(body, "threadIdx"):
            return False
        exits = [jump for jump, _ in jumps_out_of(function.body) if jump.start < loop.start]
        return all(self._is_common(each) for node in (loop, *exits) for each in node.ancestors())

    def _is_common(self, statement: Node) -> bool:
        """Whether, away from the edges of the grid, all threads of a block take the same way through it."""
        condition = statement.parts.get("condition")
        if statement.kind == "block" or condition is None:
            return statement.kind == "block"
        if not self.mentions(condition, "threadIdx"):
            return True
        tests = {node.name for node in condition.walk()} & {"==", "!=", "%", "&"}
        return statement.kind not in LOOPS and not tests and self.mentions(condition, "blockIdx")
