"""The loops over threads: their bodies, the threads' variables, and their ways out."""

import re

from portwright.emit.cpu.comments import Comments
from portwright.emit.cpu.text import Lines, Text, indented, trimmed
from portwright.ir.device import Node, Variable
from portwright.plan.threads.steps import Region, Split
from portwright.plan.threads.uses import jumps_out_of
from portwright.plan.threads.vectors import is_exit

THREAD = "(pw::Thread threadIdx)"
_NOT_OF_TYPE = re.compile(r"\b(register|__restrict__|__restrict)\b ?|\b(__align__|alignas)\s*\([^()]*\) ?")


class Names:
    """Names that the user's code does not have."""

    def __init__(self, taken: set[str]) -> None:
        self._taken = taken
        self._given: dict[tuple[object, str], str] = {}

    def of(self, owner: object, wanted: str) -> str:
        if (owner, wanted) not in self._given:
            name = next(n for k in range(1, 9999) if (n := f"{wanted}{k if k > 1 else ''}") not in self._taken)
            self._taken.add(name)
            self._given[owner, wanted] = name
        return self._given[owner, wanted]

    def was_given(self, owner: object, wanted: str) -> bool:
        return (owner, wanted) in self._given

    def array(self, variable: Variable) -> str:
        return self.of(variable, f"{variable.name.rstrip('_')}_of")


def stored_type(variable: Variable) -> str:
    """Without `const` on the variable itself."""
    text = " ".join(_NOT_OF_TYPE.sub("", variable.type_text).split())
    if variable.reference:
        base = text.rpartition("&")[0].strip()
        return re.sub(r"\bconst\b ?", "", base).strip() if variable.constant and "*" not in base else base
    if "*" in text:
        return re.sub(r"\*\s*const$", "*", text)
    if variable.storage == "parameter" and "[" in text:
        return f"std::decay_t<{text}>"
    return re.sub(r"\bconst(expr)?\b ?", "", text).strip().replace(" [", "[")


def by_address(variable: Variable) -> bool:
    return variable.reference and not (variable.constant and variable.storage == "parameter")


class Regions:
    def __init__(self, split: Split, text: Text, names: Names, step: str) -> None:
        self._split, self._text, self._names, self._step = split, text, names, step
        self.comments = Comments(text)
        self.block = names.of(None, "block")
        self.masked: set[Node] = set()

    def statement(self, node: Node) -> Lines:
        text = self._text.of(node)
        if node.kind == "declarator":
            text = f"{node.specifiers}{text};"
        elif node.parent and node is not node.parent.parts.get("body") and node in node.parent.parts.values():
            text += ";" * (node.parent.kind == "for" and not text.endswith(";"))
        return self._text.lines(text, node.start)

    def loop(self, region: Region) -> Lines:
        runner, guard = self.block, region.guard
        exits = guard is not None and is_exit(guard)
        if guard:
            self._text.wrap(guard.parts["condition"], f"threadIdx.{'skipped' if exits else 'selected'}(", ")")
            if exits and not region.last:
                runner = self._names.of(None, "running")
                self.masked.update(jump for jump, _ in jumps_out_of(guard))
        arrays, body = [], []
        defines = self.comments.definitions_above(region.nodes[0]) if region.nodes else []
        for node in region.nodes:
            for jump, target in jumps_out_of(node) if not (node is guard and exits) else ():
                self._rewrite_jump(jump, target, region)
            variable = node.variable if node.kind == "declarator" else None
            if variable and variable in self._split.stored:
                arrays.append(f"pw::PerThread<{stored_type(variable)}> {self._names.array(variable)};")
                body += self.comments.around(node, self._initialise(variable, node, region))
            else:
                body += self.comments.around(node, self.statement(node))
        if not body:
            return []
        spacing = [""] if not body[0].strip() else []
        return [*defines, *spacing, *arrays, *self.run(runner, region, body, guarded=guard is not None)]

    def run(self, runner: str, region: Region, body: Lines, *, guarded: bool, head: str = f"[&]{THREAD}") -> Lines:
        how = " | ".join(["pw::simd"] * region.independent + ["pw::guarded"] * guarded + ["pw::across"] * region.across)
        inner = indented([*self._opening(region), *trimmed(body)], self._step)
        return [f"{runner}.for_each_thread{f'<{how}>' if how else ''}({head} {{", *inner, "});"]

    def expression(self, region: Region, before: str, after: str, *, address: bool = False) -> Lines:
        """A function from a thread to the value, between `before` and `after`."""
        node = region.nodes[0]
        value = f"&({self._text.of(node)})" if address else self._text.of(node)
        opening = self._opening(region)
        if node.kind == "name" and node.variable in self._split.stored and node.variable and not address:
            value, opening = self._element(node.variable), []
        lines = [*opening, *self._text.lines(f"return {value};", node.start)]
        if len(lines) == 1:
            return [f"{before}[&]{THREAD} {{ {lines[0]} }}{after}"]
        return [f"{before}[&]{THREAD} {{", *indented(lines, self._step), f"}}{after}"]

    def _opening(self, region: Region) -> Lines:
        lines = ["threadIdx.publish();"] * region.publishes
        for variable in region.needs:
            if variable in self._split.stored:
                lines.append(f"{self._reference(variable)} = {self._element(variable)};")
            elif variable.declarator:
                lines += trimmed(self.comments.around(variable.declarator, self.statement(variable.declarator)))
        return lines

    def _element(self, variable: Variable) -> str:
        return f"{'*' * by_address(variable)}{self._names.array(variable)}[threadIdx]"

    @staticmethod
    def _reference(variable: Variable) -> str:
        return f"{'const ' * variable.constant}auto &{variable.name}"

    def _initialise(self, variable: Variable, declarator: Node, region: Region) -> Lines:
        value = self._text.between(declarator.header_end, declarator.end).strip() if variable.value else ""
        method = "init_text" if variable.shape == "array" and value.startswith('"') else "init"
        used = any(each.variable is variable and each.kind == "name" for node in region.nodes for each in node.walk())
        call = f"{self._names.array(variable)}.{method}(threadIdx{', ' * bool(value)}{value});"
        return self._text.lines(f"{self._reference(variable)} = {call}" if used else call, declarator.start)

    def _rewrite_jump(self, jump: Node, target: Node | None, region: Region) -> None:
        text, names = self._text, self._names
        actions = []
        if jump.children:
            value = text.between(jump.start + len("return"), jump.end - 1).strip()
            keeps = self._split.function.returns_value
            actions.append(f"{names.of(None, 'result')}.init(threadIdx, {value});" if keeps else f"{value};")
        if target or not region.last:
            self.masked.add(jump)
            scope = names.of(target, {"break": "loop", "continue": "trip", "return": "running"}[jump.kind])
            actions.append(f"return {scope}.leave(threadIdx);")
        elif jump is not region.nodes[-1] or not actions:
            actions.append("return;")
        text.replace(jump.start, jump.end, actions[0] if len(actions) == 1 else f"{{ {' '.join(actions)} }}")
