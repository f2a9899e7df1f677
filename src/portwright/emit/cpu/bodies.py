"""The body of a function that runs once for a whole block."""

import re

from portwright.emit.cpu.regions import THREAD, Names, Regions, by_address
from portwright.emit.cpu.text import Lines, Text, indented, trimmed
from portwright.ir.device import Node
from portwright.plan.threads import names as cuda
from portwright.plan.threads import steps as s
from portwright.plan.threads.reach import Reach
from portwright.plan.threads.steps import Region, Split, Step
from portwright.plan.threads.uses import jumps_out_of, may_fault
from portwright.plan.threads.vectors import is_exit

_ELSE = re.compile(r"(?:\s|//[^\n]*|/\*.*?\*/)*else\b", re.DOTALL)


class Body:
    def __init__(self, split: Split, reach: Reach, text: Text, names: Names, step: str) -> None:
        self._split, self._reach, self._text, self._names, self._step = split, reach, text, names, step
        self._regions = Regions(split, text, names, step)
        self._comments = self._regions.comments
        self._block = self._regions.block

    def lines(self) -> Lines:
        body = self._split.function.body
        if self._split.whole:
            return self._whole(self._split.regions[0])
        return self._body(body, body.start, self._split.steps, top=True)

    def _whole(self, region: Region) -> Lines:
        function, text = self._split.function, self._text
        if guard := region.guard:
            text.wrap(guard.parts["condition"], f"threadIdx.{'skipped' if is_exit(guard) else 'selected'}(", ")")
        first = function.body.children[0].start if function.body.children else function.body.start
        lines = text.lines(text.between(function.body.start + 1, function.body.end - 1).rstrip(" \t"), first)
        own = [
            each.name + "..." * ("..." in each.type_text) for each in function.parameters if each in self._split.varying
        ]
        head = f"[{', '.join(['&', *own])}]{THREAD}{' mutable' * bool(own)}"
        return self._regions.run(self._block, region, [lines[0].strip(), *lines[1:]], guarded=bool(guard), head=head)

    def _body(self, body: Node, start: int, steps: list[Step], *, top: bool = False) -> Lines:
        closing = self._comments.read(body, start)
        return trimmed([*self._steps(steps, top=top), *closing])

    def _braces(self, head: str, lines: Lines, tail: str = "") -> Lines:
        return [*f"{head} {{".lstrip().split("\n"), *indented(lines, self._step), f"}}{tail}"]

    def _steps(self, steps: list[Step], *, top: bool = False) -> Lines:
        lines: Lines = []
        for rank, step in enumerate(steps):
            lines += self._one(step)
            rest = steps[rank + 1 :]
            # With no thread left, the original would run none of what the block does once.
            if self._loses_threads(step) and any(map(_acts_for_block, rest)):
                if top and not self._split.function.returns_value:
                    lines.append(f"if ({self._block}.idle()) return;")
                else:
                    return [*lines, *self._braces(f"if ({self._block}.busy())", trimmed(self._steps(rest)))]
        return lines

    def _loses_threads(self, step: Step) -> bool:
        if isinstance(step, s.Collective | s.Deduced):
            return False
        nodes = step.nodes if isinstance(step, Region) else [step.statement]
        return any(jump in self._regions.masked for node in nodes for jump, _ in jumps_out_of(node))

    def _one(self, step: Step) -> Lines:
        match step:
            case Region():
                return self._regions.loop(step)
            case s.Once(statement):
                return self._comments.around(statement, self._regions.statement(statement))
            case s.Barrier(statement):
                return self._comments.around(statement, [f"// {' '.join(self._text.of(statement).split())}"])
            case s.Collective():
                return [*self._comments.above_statement_of(step.call), *self._collective(step)]
            case s.Deduced(declarator, value):
                assert declarator.variable
                before = f"auto {self._names.array(declarator.variable)} = {self._block}.values("
                lines = self._regions.expression(value, before, ");", address=declarator.variable.reference)
                return self._comments.around(declarator, lines)
        above = self._comments.above(step.statement, keep_pragma=False)
        match step:
            case s.Scope(statement, steps):
                lines = self._braces("", self._body(statement, statement.start, steps))
            case s.Branch():
                lines = self._branch(step)
            case s.Loop():
                lines = self._loop(step)
            case s.Sweep():
                lines = self._sweep(step)
        return [*above, *self._comments.around(step.statement, lines)]

    def _header(self, statement: Node) -> str:
        return "\n".join(self._text.lines(self._text.between(statement.start, statement.header_end), statement.start))

    def _divergence(self, owner: Node, wanted: str) -> tuple[str, str]:
        name = self._names.of(owner, wanted)
        return name, f"pw::Divergence {name}({self._block});"

    def _keep(self, test: s.Test, scope: str) -> tuple[Lines, str]:
        before = self._steps(test.before)
        return before, "\n".join(self._regions.expression(test.value, f"{scope}.keep(", ")"))

    def _branch(self, branch: s.Branch) -> Lines:
        statement, parts = branch.statement, branch.statement.parts
        name, declaration = self._divergence(statement, "branch") if branch.test else ("", "")
        before, test = self._keep(branch.test, name) if branch.test else ([], "")
        body = self._body(parts["body"], statement.header_end, branch.body)
        if branch.otherwise is None:
            return [*before, *self._braces(f"if ({declaration} {test})" if test else self._header(statement), body)]
        word = _ELSE.match(self._text.file.text, parts["body"].end)
        start = word.end() if word else parts["otherwise"].start
        between = trimmed(self._text.lines(word[0].removesuffix("else").strip() if word else "", statement.start))
        otherwise = [*between, *self._body(parts["otherwise"], start, branch.otherwise)]
        if not test:
            return [*self._braces(self._header(statement), body)[:-1], *self._braces("} else", otherwise)]
        sides = [*self._braces(f"if ({test})", body), *self._braces(f"if ({name}.swap())", otherwise)]
        return [*before, *self._braces("", [declaration, *sides])]

    def _loop(self, loop: s.Loop) -> Lines:
        statement, parts, text = loop.statement, loop.statement.parts, self._text
        name, declaration = self._divergence(statement, "loop") if loop.divergent else ("", "")
        init = self._steps(loop.init)
        body = self._body(parts["body"], statement.header_end, loop.body)
        if loop.continued:
            body = self._braces("", [self._divergence(statement, "trip")[1], *body])
        elif not loop.plain and _shadows(statement):
            body = self._braces("", body)
        if any(jump in self._regions.masked for jump, _ in jumps_out_of(parts["body"])):
            body.append(f"if ({self._block}.idle()) break;")
        body += self._steps(loop.increment)
        if loop.plain:
            tail = text.between(parts["body"].end, statement.end).strip() if statement.kind == "do" else ""
            return self._braces(self._header(statement), body, f" {tail}" if tail else "")
        common = text.of(parts["condition"]) if "condition" in parts else "true"
        before, test = self._keep(loop.test, name) if loop.test else ([], common)
        if before or statement.kind == "do":
            leave = [*before, *f"if (!{test}) break;".split("\n")]
            lines = self._braces("for (;;)", [*body, *leave] if statement.kind == "do" else [*leave, *body])
        else:
            lines = self._braces(f"while ({test})", body)
        return self._braces("", [*filter(None, [declaration]), *init, *lines])

    def _sweep(self, sweep: s.Sweep) -> Lines:
        statement, text, counter = sweep.statement, self._text, sweep.counter
        declarator, condition, body = sweep.region.nodes
        name, declaration = self._divergence(statement, "loop")
        offset = self._names.of(counter, f"{counter.name}_offset")
        for jump, _ in jumps_out_of(body):
            text.replace(jump.start, jump.end, "return;")
        inner = f"if (threadIdx.selected({text.of(condition)})){text.between(statement.header_end, statement.end)}"
        lines = [
            *self._regions.statement(declarator),
            f"{counter.name} += {offset};",
            *text.lines(inner, statement.start),
        ]
        header = f"for ({counter.type_text} {offset} = 0; {self._block}.busy(); {offset} += {text.of(sweep.step)})"
        trip = self._regions.run(name, sweep.region, lines, guarded=True)
        return self._braces("", [declaration, *header.split("\n"), *indented(trip, self._step)])

    def _is_builtin(self, call: Node) -> bool:
        return call.name in cuda.COLLECTIVES or self._reach.is_tile_operation(call)

    def _collective(self, collective: s.Collective) -> Lines:
        call, text = collective.call, self._text
        if not self._is_builtin(call):
            return self._call(collective)
        others = [text.of(argument) for rank, argument in enumerate(call.children) if rank not in collective.operands]
        kind, method, arguments = _reading(call.name, others, of_tile=self._reach.is_tile_operation(call))
        name = self._names.of(call, "lanes" if kind == "Exchange" else "votes")
        start = f"const pw::{kind} {name}({self._block}"
        operand = next(iter(collective.operands.values()), None)
        lines = self._regions.expression(operand, f"{start}, ", ");") if operand else [f"{start});"]
        text.replace(call.start, call.end, f"{name}.{method}({', '.join(arguments)})")
        return lines

    def _call(self, collective: s.Collective) -> Lines:
        call, text, block = collective.call, self._text, self._block
        arguments = [block]
        for rank, argument in enumerate(call.children):
            if region := collective.operands.get(rank):
                callee = next(each for each in self._reach.functions[call.name] if rank < len(each.parameters))
                address = by_address(callee.parameters[rank])
                variable = argument.variable if argument.variable in self._split.stored else None
                if variable and not (variable.reference or address or argument.shape == "array"):
                    arguments.append(self._names.array(variable))
                else:
                    values = self._regions.expression(region, f"{block}.values(", ")", address=address)
                    arguments.append("\n".join(values))
            else:
                arguments.append(text.of(argument))
        line = f"{text.between(call.start, call.header_end)}({', '.join(arguments)});"
        if call.parent and call.parent.kind == "evaluate":
            return self._comments.around(call.parent, line.split("\n"))
        name = self._names.of(call, f"{call.name.strip('_')}_of")
        text.replace(call.start, call.end, f"{name}[threadIdx]")
        return f"const auto {name} = {line}".split("\n")


def _reading(name: str, others: list[str], *, of_tile: bool) -> tuple[str, str, list[str]]:
    """The class that collects the operands, and the method and arguments that give a thread its result."""
    if of_tile and name in cuda.TILE_SHUFFLES:
        return "Exchange", cuda.TILE_SHUFFLES[name], ["threadIdx", *others[1:], f"{others[0]}.size()"]
    if of_tile:
        return "Votes", cuda.TILE_VOTES[name], ["threadIdx", f"{others[0]}.lanes()"]
    if name in cuda.SHUFFLES:
        return "Exchange", cuda.SHUFFLES[name], ["threadIdx", *others[name.endswith("_sync") :]]
    if name in cuda.WARP_VOTES:
        return "Votes", cuda.WARP_VOTES[name], ["threadIdx", *others]
    return "Votes", cuda.BLOCK_VOTES[name], []


def _acts_for_block(step: Step) -> bool:
    if isinstance(step, s.Once):
        return may_fault(step.statement)
    if isinstance(step, s.Collective):
        return step.call.name not in cuda.COLLECTIVES
    return not isinstance(step, Region | s.Barrier | s.Deduced)


def _shadows(loop: Node) -> bool:
    """Whether the body declares a name that the header uses."""
    header = {each.name for name, part in loop.parts.items() if name != "body" for each in part.variables()}
    return any(n.kind == "declarator" and n.variable and n.variable.name in header for n in loop.parts["body"].walk())
