"""What has to be known about a procedure's loops and labels before its statements are lowered."""

import re
from dataclasses import dataclass, field

from portwright.front.fortran.actions import alternate_returns
from portwright.front.fortran.clauses import GROUP, INSIDE, NAME, Clause
from portwright.front.fortran.structure import Node, classify, descend
from portwright.front.fortran.transfers import branch_labels
from portwright.ir.loop_ids import loop_ids

CONCURRENT = rf"\d*,?concurrent{INSIDE}(.*)"


@dataclass(slots=True)
class Flow:
    """`ids` holds one id for each loop that a DO makes; `targets` are the labels that a `goto` will name."""

    ids: dict[Node, list[str]] = field(default_factory=dict)
    targets: set[str] = field(default_factory=set)
    assigned: list[str] = field(default_factory=list)


def survey(code: list[Node], file: str, function: str) -> Flow:
    flow = Flow()
    loops: list[tuple[Node, list[str]]] = []
    for node in descend(code):
        if node.kind == "do":
            words = [word for inner in descend([node]) for word in _words(inner)]
            header = node.rest.match(CONCURRENT)
            loops += [(node, [*words, index.text]) for index, _ in index_ranges(header[0])[0]] if header else []
            loops += [] if header else [(node, words)]
        flow.assigned += re.findall(r"(?:^|\))assign0*(\d+)to", node.statement.text)
    for (node, _), name in zip(loops, loop_ids(file, function, [words for _, words in loops]), strict=True):
        flow.ids.setdefault(node, []).append(name)
    _collect_targets(code, [], flow)
    return flow


def _words(node: Node) -> list[str]:
    return [node.statement.label, node.statement.text, *node.statement.strings.values()]


def index_ranges(header: Clause) -> tuple[list[tuple[Clause, list[Clause]]], Clause | None]:
    """The indices of a FORALL or DO CONCURRENT, each with its bounds, and the mask."""
    ranges, mask = [], None
    for item in header.expect(r"(?:[^=]*::)?(.*)")[0].split():
        if groups := item.match(rf"({NAME})=(?!=)(.*)"):
            ranges.append((groups[0], groups[1].split(":")))
        else:
            mask = item
    return ranges, mask


def cycled_loop(label: str, loops: list[Node]) -> Node | None:
    """The enclosing loop of which nothing is left to run from `label` on."""
    for loop in reversed(loops):
        if loop.end is None:
            continue
        closes_itself = not loop.body or (loop.body[-1].end or loop.body[-1].statement) is not loop.end
        if closes_itself and loop.end.label == label:
            return loop
        for node in reversed(loop.body):
            if node.kind != "continue":
                break
            if node.statement.label == label:
                return loop
    return None


def jump_labels(node: Node, flow: Flow) -> list[str]:
    labels: list[str] = []
    if node.kind == "one-line if" and (groups := node.rest.match(rf"{GROUP}(.+)")):
        if not groups[0].match(r"\d+,\d+,\d+"):
            return jump_labels(classify(groups[0]), flow)
        labels = groups[0].text.split(",")
    elif node.kind == "goto":
        listed = node.rest.match(r"(\d+)") or node.rest.match(rf"{INSIDE}.*") or node.rest.match(rf".*{INSIDE}")
        labels = listed[0].text.split(",") if listed else flow.assigned
    elif node.kind == "call" and ("*" in node.rest.text or "&" in node.rest.text):
        labels = alternate_returns(node.rest)
    elif node.kind == "transfer" and "=" in node.rest.text:
        labels = branch_labels(node.rest)
    return [label.lstrip("0") for label in labels]


def _collect_targets(nodes: list[Node], loops: list[Node], flow: Flow) -> None:
    for node in nodes:
        flow.targets.update(label for label in jump_labels(node, flow) if not cycled_loop(label, loops))
        for part in (node, *node.arms) if node.end else ():
            _collect_targets(part.body, [*loops, node] if node.kind == "do" else loops, flow)
