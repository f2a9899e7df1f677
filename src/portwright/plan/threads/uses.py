"""Which variables a function changes or takes the address of, and which of its expressions touch memory."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Literal

from portwright.ir.device import LOOPS, Node, Variable
from portwright.plan.threads import names
from portwright.plan.threads.reach import Reach, is_tile

Use = Literal["read", "write", "expose"]

_TOUCH_NOTHING = frozenset({"literal", "name", "member", "subscript", "unary", "binary", "select", "cast"})
_READERS = frozenset({"binary", "subscript", "member", "evaluate", "return", "if", "while", "do", "switch", "literal"})


def is_own(variable: Variable) -> bool:
    """Whether each thread has its own."""
    return variable.storage in ("local", "parameter")


def container(node: Node) -> Node | None:
    """The object that `node` is a part of, unless a pointer leads to it."""
    if node.kind == "member" and not node.name.startswith("->"):
        return node.children[0]
    if node.kind in ("subscript", "member") or (node.kind == "unary" and node.name == "*"):
        base = node.children[0]
        return (
            base if base.shape in ("array", "object") or (base.shape == "dependent" and not _is_loaded(base)) else None
        )
    return None


def _is_loaded(node: Node) -> bool:
    return node.kind not in ("name", "member", "subscript")


def root(node: Node) -> Variable | None:
    """The variable that holds this place."""
    while inner := container(node):
        node = inner
    return node.variable if node.kind == "name" else None


def is_memory(node: Node) -> bool:
    """Whether this is a place that other threads may change."""
    if node.kind not in ("name", "member", "subscript") and not (node.kind == "unary" and node.name == "*"):
        return False
    variable = root(node)
    if variable is None or variable.reference:
        return True
    if may_lie_elsewhere(node):
        return True
    return variable.storage in ("shared", "static") and not (variable.constant and node.kind == "name")


def may_lie_elsewhere(node: Node) -> bool:
    """Whether a template's arguments may put a pointer between this place and its `root`."""
    return any(each.shape == "dependent" and _is_followed(each) for each in _path(node))


def _path(node: Node) -> Iterator[Node]:
    while inner := container(node):
        yield inner
        node = inner


def _is_followed(node: Node) -> bool:
    return node.parent is not None and not (node.parent.kind == "member" and not node.parent.name.startswith("->"))


def is_load(node: Node) -> bool:
    parent = node.parent
    addressed = parent is not None and (container(parent) is node or (parent.kind == "unary" and parent.name == "&"))
    return node.shape != "array" and not addressed and is_memory(node)


def jumps_out_of(statement: Node) -> Iterator[tuple[Node, Node | None]]:
    """Each `break`, `continue` and `return` that leaves the statement, with its loop; a `return` has none."""
    for node in statement.walk():
        if node.kind in ("break", "continue", "return"):
            ends = {"break": {*LOOPS, "switch"}, "continue": LOOPS, "return": {"lambda"}}[node.kind]
            target = next((each for each in node.ancestors() if each.kind in ends), None)
            if target is None or not statement.holds(target):
                yield node, target


def _is_captured(name: Node) -> bool:
    """Whether it stands in a lambda, which may run at any later time, and names a variable from outside it."""
    declarator = name.variable.declarator if name.variable else None
    return any(each.kind == "lambda" and not (declarator and each.holds(declarator)) for each in name.ancestors())


class Uses:
    def __init__(self, reach: Reach) -> None:
        self._reach = reach
        self.writes: defaultdict[Variable, list[Node]] = defaultdict(list)
        self.exposed: set[Variable] = set()
        self._pure: dict[str, bool] = {}
        for function in reach.code.functions:
            for node in function.body.walk():
                variable = node.variable
                if node.kind == "name" and variable and is_own(variable) and not variable.reference:
                    use = "read" if is_tile(variable) else self._use(node)
                    if use == "expose" or (use == "write" and _is_captured(node)):
                        self.exposed.add(variable)
                    if use != "read" and not variable.constant:
                        self.writes[variable].append(node)

    def _use(self, node: Node) -> Use:
        parent = node.parent
        assert parent
        if container(parent) is node:
            return self._use(parent)
        if node.shape == "array":
            return "read" if parent.kind == "literal" else "expose"
        if parent.kind == "declarator":
            return "expose" if parent.variable and parent.variable.reference else "read"
        if node.read_only or (parent.kind == "list" and parent.shape == "array"):
            return "read"
        first = parent.children[0] is node
        if parent.kind in ("assign", "step"):
            return "read" if not first else "expose" if self._use(parent) == "expose" else "write"
        if (parent.kind == "select" and not first) or (parent.kind == "binary" and parent.name == "," and not first):
            return self._use(parent)
        if parent.kind in ("unary", "cast"):
            return "expose" if parent.name == "&" else "read"
        if self._reach.is_tile_operation(parent):
            return "read"
        if parent.kind == "call":
            return "expose" if self.takes_reference(parent, parent.children.index(node)) else "read"
        if parent.kind == "method" and first and parent.name.endswith("=") and parent.parent:
            return "write" if parent.parent.kind == "evaluate" else "expose"
        return "read" if parent.kind in _READERS or parent.kind == "select" or parent.parts else "expose"

    def takes_reference(self, call: Node, position: int) -> bool:
        callees = self._reach.functions.get(call.name)
        if not callees:
            known = names.PURE.fullmatch(call.name) or call.name.startswith(("__", "atomic", "make_", "printf"))
            return call.name in names.TAKES_REFERENCES or not known
        parameters = [each.parameters[min(position, len(each.parameters) - 1)] for each in callees if each.parameters]
        return any(parameter.reference and not parameter.constant for parameter in parameters)

    def is_overloaded(self, name: str) -> bool:
        """Whether the user has a function of this name."""
        return name in self._reach.functions

    def written_in(self, statement: Node) -> set[Variable]:
        """Declaring a variable counts."""
        return {
            node.variable
            for node in statement.walk()
            if node.variable and (node.kind == "declarator" or node in self.writes.get(node.variable, ()))
        }

    def is_fixed(self, variable: Variable) -> bool:
        return not self.writes.get(variable) and variable not in self.exposed

    def is_pure_call(self, call: Node) -> bool:
        """Whether its result depends on its arguments alone, and it does nothing else."""
        name = call.name
        if name not in self._pure:
            self._pure[name] = False  # while it calls itself
            callees = self._reach.functions.get(name)
            if callees:
                self._pure[name] = all(self._computes_only(node) for each in callees for node in each.body.walk())
            else:
                self._pure[name] = bool(names.PURE.fullmatch(name))
        return self._pure[name]

    def _computes_only(self, node: Node) -> bool:
        if node.kind == "call":
            return self.is_pure_call(node)
        unknown = node.kind in ("method", "indirect", "lambda", "expression", "statement", "this")
        return not (unknown or is_memory(node) or (node.variable and node.variable.storage == "builtin"))

    def has_no_effects(self, expression: Node) -> bool:
        return all(
            node.kind in _TOUCH_NOTHING or (node.kind == "call" and self.is_pure_call(node))
            for node in expression.walk()
        )

    def is_arithmetic(self, expression: Node) -> bool:
        """Whether it has no effects and reads no memory."""
        return self.has_no_effects(expression) and not any(map(is_load, expression.walk()))

    def may_store(self, statement: Node) -> bool:
        return any(
            (node.kind in ("assign", "step") and is_memory(node.children[0]))
            or (node.kind == "call" and not self.is_pure_call(node))
            or node.kind in ("method", "indirect", "expression", "statement")
            for node in statement.walk()
        )


def may_fault(node: Node) -> bool:
    """Whether running it when the original would not could crash or hang."""
    return any(is_load(each) or is_division(each) or each.kind in (*LOOPS, "call") for each in node.walk())


def is_division(node: Node) -> bool:
    """By anything but a number."""
    return node.name in ("/", "%", "/=", "%=") and not node.children[-1].number
