"""How a region's loop over threads may run."""

import re

from portwright.ir.device import LOOPS, Function, Node
from portwright.plan.threads import names
from portwright.plan.threads.cutting import DIRECTIVE
from portwright.plan.threads.reach import Reach
from portwright.plan.threads.steps import Region, Split
from portwright.plan.threads.uses import Uses, container, is_load, is_own, jumps_out_of, root

_GLOBAL_THREAD = re.compile(r"::\s*threadIdx\b")


def settle_regions(split: Split, reach: Reach, uses: Uses) -> None:
    function = split.function
    unnamed = reach.unnamed(function)
    header = reach.written(function.file, function.start, function.body.start) - {function.name, *function.own_names}
    volatile = "volatile" in reach.written(function.file, function.start, function.body.end) | reach.through(header)
    for region in split.regions:
        nodes = [*region.nodes, *(each.value for each in region.needs if each in split.recomputed and each.value)]
        written = {word for node in nodes for word in reach.written(function.file, node.start, node.end, split.hoisted)}
        written -= function.own_names
        typed = {word for each in region.needs for word in re.findall(r"\w+", each.type_text)}
        reached = reach.through(written | typed | header) | unnamed
        region.publishes = bool(names.READS_THREAD & (reached | (written - {"threadIdx"})))
        region.publishes |= any(_GLOBAL_THREAD.search(function.file.text, node.start, node.end) for node in nodes)
        ordered = volatile or region.publishes or any(map(names.ORDERED.fullmatch, written | reached))
        bodies = [*nodes, *(callee.body for callee in reach.callees(written | reached))]
        leaves = any(any(jumps_out_of(node)) for node in region.nodes) and not region.last
        region.guard = _guard(region, split, uses)
        if region.guard and is_exit(region.guard):
            leaves = (
                any(any(jumps_out_of(node)) for node in region.nodes if node is not region.guard) and not region.last
            )
        scratch = any(_uses_own_memory(node, split) for body in bodies for node in body.walk())
        scatters = any(_scatters(each, split) for node in region.nodes for each in node.walk())
        region.independent = not (ordered or scratch or leaves or scatters)
        region.across = split.whole and not ordered and _is_flat_tile(function, bodies, written | reached, reached)


def _scatters(node: Node, split: Split) -> bool:
    """Whether it stores at an index that comes from memory. Vectors are slower at that than plain code."""
    if node.kind != "assign" or node.children[0].kind != "subscript":
        return False
    index = node.children[0].children[1]
    return bool(index.variables() & split.stored) or any(
        is_load(each) and each.kind != "member" for each in index.walk()
    )


def _is_flat_tile(function: Function, bodies: list[Node], words: set[str], reached: set[str]) -> bool:
    """Whether blocks have several rows, and gain nothing from keeping them together. A loop may reuse a tile's data."""
    nodes = [node for body in bodies for node in body.walk()]
    rows = any(node.name in ("y", "z") and node.children and node.children[0].name == "threadIdx" for node in nodes)
    alone = {"__shared__", "dynamic_shared", "this_thread_block"}.isdisjoint(words) and "blockIdx" not in reached
    alone &= not any(each.storage == "shared" for body in bodies for each in body.variables())
    text = function.file.text[function.body.start : function.body.end]
    return rows and alone and "::blockIdx" not in text and not any(node.kind in LOOPS for node in nodes)


def _uses_own_memory(node: Node, split: Split) -> bool:
    """Threads that run side by side in a vector would share the one copy of such memory that the loop has."""
    if (node.kind == "unary" and node.name == "&") or (node.kind == "cast" and node.name == "&"):
        variable = root(node.children[-1])
        return variable is not None and is_own(variable) and not variable.reference and variable not in split.stored
    if node.shape != "array" or node.kind == "literal":
        return False
    while inner := container(node):
        node = inner
    variable = node.variable
    if variable is None:
        return bool(node.children) and node.children[0].kind == "this"
    constant_argument = (
        variable.storage == "parameter" and variable not in split.varying and variable in split.function.parameters
    )
    return is_own(variable) and variable not in split.stored and not constant_argument


def is_exit(statement: Node) -> bool:
    """Whether this is `if (...) return;`."""
    body = statement.parts["body"]
    only = body.children[0] if body.kind == "block" and len(body.children) == 1 else body
    return only.kind == "return" and not only.children and only.exact


def _guard(region: Region, split: Split, uses: Uses) -> Node | None:
    """All before it is run twice for each thread, and so may only declare values."""
    if split.whole and _has_conditional_text(split.function):
        return None
    for rank, node in enumerate(region.nodes):
        if node.kind == "if" and node.parts and "otherwise" not in node.parts:
            condition = node.parts["condition"]
            if not (
                condition.exact and uses.is_arithmetic(condition) and condition.variables() & _varying(split, node)
            ):
                return None
            if "constexpr" in split.function.file.text[node.start : condition.start]:
                return None
            return node if is_exit(node) or rank == len(region.nodes) - 1 else None
        declarators = node.children if node.kind == "declaration" else [node]
        for each in declarators:
            if each.kind != "declarator" or not each.variable or (each.variable.shape == "object" and each.children):
                return None
            if is_own(each.variable) and not all(map(uses.is_arithmetic, each.children)):
                return None
    return None


def _varying(split: Split, statement: Node) -> set[object]:
    return {
        each
        for each in statement.variables()
        if each.name == "threadIdx" or each in split.varying or (split.whole and each.storage == "local")
    }


def _has_conditional_text(function: Function) -> bool:
    """Whether other settings may add statements: through `#if`, or a macro that now expands to nothing."""
    body, file = function.body, function.file
    edges = [body.start, *(edge for each in body.children for edge in (each.start, each.end)), body.end]
    between = [at for gap in zip(edges[::2], edges[1::2], strict=True) for at, _ in file.words_in(*gap)]
    stray = any("pragma" not in file.text[file.text.rfind("\n", 0, at) : at + len("pragma")] for at in between)
    return stray or bool(DIRECTIVE.search(file.text, body.start, body.end))
