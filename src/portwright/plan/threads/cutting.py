"""Cuts one function into regions, at the places where a thread waits for others."""

import re

from portwright.ir.device import LOOPS, Function, Node, Variable
from portwright.plan.threads import names
from portwright.plan.threads import steps as s
from portwright.plan.threads.lanes import Lanes, counter_of
from portwright.plan.threads.reach import Reach, is_tile
from portwright.plan.threads.steps import Region, Split, Step, UnsplittableError
from portwright.plan.threads.uniformity import Uniformity, pieces
from portwright.plan.threads.uses import Uses, is_load, is_memory, jumps_out_of, may_fault

DIRECTIVE = re.compile(r"^[ \t]*#(?![ \t]*pragma)", re.MULTILINE)
DEFINITION = re.compile(r"^[ \t]*#[ \t]*define", re.MULTILINE)


def can_open(statement: Node) -> bool:
    return bool(statement.header_end) and (statement.kind == "block" or bool(statement.parts))


def statements_to_open(function: Function, reach: Reach, lanes: Lanes | None) -> set[Node]:
    """Those around a wait, and with `lanes` also the loops that are faster outside the loop over threads."""
    opened: set[Node] = set()
    for node in function.body.walk():
        if reach.is_barrier(node) or reach.is_collective(node):
            around = [each for each in node.ancestors() if each.kind in ("block", "if", *LOOPS)]
            first = around[0]
            if first.kind == "if" and first.parts and first.parts["condition"].holds(node):
                around = around[1:]  # the vote is taken ahead of the statement
            for each in reversed(list(node.ancestors())):
                hidden = each in around and not can_open(each)
                if hidden or each.kind in ("switch", "statement", "label", "lambda", "macro"):
                    where = {"switch": "a switch", "lambda": "a lambda", "label": "a labelled statement"}
                    place = where.get(each.kind, "a macro or a range-based loop")
                    raise UnsplittableError(f"threads wait for each other inside {place}", function, node)
            opened.update(around)
    waiting = set(opened)
    if lanes and not DIRECTIVE.search(function.file.text, function.body.start, function.body.end):
        for loop in function.body.walk():
            chain = [loop, *loop.ancestors()]
            if loop.kind in LOOPS and all(map(can_open, chain)) and not (opened - waiting) & _strided(chain[1:], lanes):
                opened.update(chain if lanes.is_strided(loop) or lanes.is_crosswise(loop, function) else ())
    return opened


def _strided(statements: list[Node], lanes: Lanes) -> set[Node]:
    return {each for each in statements if each.kind in LOOPS and lanes.is_strided(each)}


class Cutter:
    def __init__(self, function: Function, opened: set[Node], reach: Reach, uses: Uses, uniform: Uniformity) -> None:
        self._function, self._opened = function, opened
        self._reach, self._uses, self._uniform = reach, uses, uniform
        self._regions: list[Region] = []
        self._callees: set[Function] = set()
        self._handled: list[tuple[int, int]] = []

    def cut(self) -> Split:
        function = self._function
        steps = self._steps(function.body)
        if steps and isinstance(steps[-1], Region):
            steps[-1].last = True
        self._check_nothing_hidden()
        for region in self._regions:
            for jump, loop in (found for node in region.nodes for found in jumps_out_of(node)):
                if not jump.exact and (loop or jump.children or not region.last):
                    raise self._refuse(f"a macro holds a `{jump.kind}` that passes a barrier", jump)
        return Split(
            function, steps, self._regions, self._uniform.varying, callees=self._callees, hoisted=self._handled
        )

    def _refuse(self, reason: str, node: Node) -> UnsplittableError:
        return UnsplittableError(reason, self._function, node)

    def _check_nothing_hidden(self) -> None:
        function, reach = self._function, self._reach
        file, body = function.file, function.body
        inactive = [(start, end) for start, end in file.skipped if body.start < start < body.end]
        known = [*self._handled, *inactive]
        for node in body.walk():
            if is_tile(node.variable) and node.parent:
                if node.kind == "declarator":
                    known.append((node.parent.start, node.end))
                elif not self._is_understood(node.parent):
                    raise self._refuse(f"it uses the tile `{node.name}` in a way that loops cannot express", node)
        for at, word in file.words_in(body.start, body.end):
            if not any(start <= at < end for start, end in known):
                words = reach.written(file, at, at + 1) - function.own_names
                if waits := reach.waits_in(words | reach.through(words)):
                    place = "" if waits[0] == word else f" through `{word}`"
                    reason = f"it uses `{waits[0]}`{place} in a way that loops cannot express"
                    raise self._refuse(reason, Node("name", at, at, False))
        if jump := next((node for node in body.walk() if node.kind == "goto"), None):
            raise self._refuse("it has a `goto`", jump)

    def _is_understood(self, use: Node) -> bool:
        barrier = use.parent is not None and self._reach.is_barrier(use.parent)
        return barrier or self._reach.is_tile_operation(use) or use.name in names.TILE_QUERIES

    def _region(self, *nodes: Node) -> Region:
        self._regions.append(Region(list(nodes)))
        return self._regions[-1]

    def _steps(self, body: Node) -> list[Step]:
        steps: list[Step] = []
        position, defined = body.start, False
        for statement in pieces(body):
            # The arrays of a region are declared ahead of it, and their sizes may be macros from here.
            defines = bool(DEFINITION.search(self._function.file.text, position, statement.start))
            current = steps[-1] if steps and isinstance(steps[-1], Region) and not defines else None
            position, defined = statement.end, defines or (defined and current is not None)
            if self._reach.is_barrier(statement):
                self._handled.append((statement.start, statement.end))
                steps.append(s.Barrier(statement))
            elif statement in self._opened:
                steps.append(self._open(statement))
            elif statement in self._uniform.for_block:
                ahead = current is not None and not defined and self._can_go_ahead(statement, current)
                steps.insert(len(steps) - ahead, s.Once(statement))
            elif before := self._collectives(statement):
                only_call = statement.kind == "evaluate" and before[-1].call is statement.children[0]
                steps += [*before, *([] if only_call else [self._region(statement)])]
            elif current:
                current.nodes.append(statement)
            else:
                steps.append(self._region(statement))
        return steps

    def _can_go_ahead(self, statement: Node, region: Region) -> bool:
        """Whether a statement for the block may run before the region that it follows, and so not end it."""
        file, uses, earlier = self._function.file, self._uses, region.nodes
        if any(jumps_out_of(statement)) or DIRECTIVE.search(file.text, earlier[0].start, statement.end):
            return False
        words = {word for node in earlier for word in self._reach.written(file, node.start, node.end)}
        changed = {variable.name for variable in uses.written_in(statement)}
        if statement.kind == "declaration" and not changed:  # a type or an alias
            changed = {word for _, word in file.words_in(statement.start, statement.end)} - {"float", "int", "double"}
        if changed & words or (may_fault(statement) and any(any(jumps_out_of(node)) for node in earlier)):
            return False
        return not (any(map(is_load, statement.walk())) and any(map(uses.may_store, earlier)))

    def _collectives(self, node: Node) -> list[s.Collective]:
        """Inner ones first."""
        found = [each for child in node.children for each in self._collectives(child)]
        return [*found, self._collective(node)] if self._reach.is_collective(node) else found

    def _collective(self, call: Node) -> s.Collective:
        if not call.exact or not all(argument.exact for argument in call.children):
            raise self._refuse(f"`{call.name}` is called inside a macro", call)
        self._check_unconditional(call)
        if self._reach.is_tile_operation(call):
            return s.Collective(call, {1: self._region(call.children[1])})
        self._handled.append((call.start, call.header_end))
        if call.name in names.COLLECTIVES:
            position = int(call.name.endswith("_sync"))
            if position and not all(
                self._uses.has_no_effects(each) or each.name == "__activemask" for each in call.children[:1]
            ):
                raise self._refuse(f"the mask of `{call.name}` has side effects", call)
            positions = [position] if call.children else []
        else:
            positions = self._varying_arguments(call)
        return s.Collective(call, {position: self._region(call.children[position]) for position in positions})

    def _check_unconditional(self, call: Node) -> None:
        """It is made ahead of its statement, by all threads. That is harmless for a shuffle of plain values."""
        harmless = call.name in names.SHUFFLES and all(
            self._uses.is_arithmetic(each) and not may_fault(each) for each in call.children
        )
        inner = call
        for outer in call.ancestors():
            if outer in self._opened:
                break
            later = inner is not outer.children[0]
            ordered = later and (outer.kind == "select" or outer.name in ("&&", "||", ","))
            if ordered and not (harmless and self._uses.has_no_effects(outer.children[0])):
                raise self._refuse(f"`{call.name}` is called on one side of `&&`, `||`, `?:` or a comma", call)
            if later and outer.kind in ("list", "declaration") and not (outer.kind == "declaration" and inner.exact):
                raise self._refuse(f"`{call.name}` is called inside a list", call)
            inner = outer

    def _varying_arguments(self, call: Node) -> list[int]:
        callees = self._reach.functions[call.name]
        self._callees.update(callees)
        positions = []
        for position, argument in enumerate(call.children):
            parameters = [each.parameters[position] for each in callees if position < len(each.parameters)]
            if len({(each.reference, each.constant and each.reference) for each in parameters}) != 1:
                raise self._refuse(f"the overloads of `{call.name}` take their arguments in different ways", call)
            if parameters[0] in self._uniform.varying:
                positions.append(position)
                if parameters[0].reference and parameters[0].constant and self._may_change(argument, callees):
                    raise self._refuse(f"`{call.name}` takes a reference to a value that may change meanwhile", call)
        return positions

    def _may_change(self, argument: Node, callees: list[Function]) -> bool:
        return is_memory(argument) or any(variable in self._uses.exposed for variable in argument.variables())

    def _test(self, statement: Node) -> s.Test | None:
        condition = statement.parts.get("condition")
        if condition is None or statement not in self._uniform.divergent:
            return None
        if not condition.exact:
            raise self._refuse("a macro holds part of a condition around a barrier", condition)
        return s.Test(list(self._collectives(condition)), self._region(condition))

    def _open(self, statement: Node) -> Step:
        parts = statement.parts
        if statement.kind == "block":
            return s.Scope(statement, self._steps(statement))
        if statement.kind == "if":
            test, body = self._test(statement), self._steps(parts["body"])
            sides = [parts[name] for name in ("body", "otherwise") if name in parts]
            if test and len(sides) == 2 and all(any(map(self._is_exchange, side.walk())) for side in sides):
                # The two sides would run one after the other, so threads on one could not meet those on the other.
                raise self._refuse("threads wait for each other on both sides of a branch that parts them", statement)
            return s.Branch(statement, test, body, self._steps(parts["otherwise"]) if "otherwise" in parts else None)
        if sweep := self._sweep(statement):
            return sweep
        divergent = statement in self._uniform.divergent
        header = [piece for name in ("init", "increment") if name in parts for piece in pieces(parts[name])]
        plain = not divergent and all(piece in self._uniform.for_block for piece in header)
        continues = any(jump.kind == "continue" for jump, _ in jumps_out_of(parts["body"]))
        if continues and not plain and statement not in self._uniform.continued:
            raise self._refuse("`continue` would skip the increment of each thread's own variable", statement)
        if not plain and not all(piece.exact for piece in header):
            raise self._refuse("a macro holds part of the header of a loop around a barrier", statement)
        init = self._steps(parts["init"]) if "init" in parts and not plain else []
        test, body = self._test(statement), self._steps(parts["body"])
        increment = self._steps(parts["increment"]) if "increment" in parts and not plain else []
        return s.Loop(statement, divergent, statement in self._uniform.continued, plain, init, test, body, increment)

    def _is_exchange(self, node: Node) -> bool:
        return self._reach.is_collective(node) or self._reach.is_barrier(node)

    def _sweep(self, loop: Node) -> s.Sweep | None:
        counter, step = counter_of(loop) or (None, None)
        parts, uses = loop.parts, self._uses
        if counter is None or step is None or loop.kind != "for" or not {"init", "condition"} <= parts.keys():
            return None
        declarator, condition, body = counter.declarator, parts["condition"], parts["body"]
        if not (declarator and counter.value and pieces(parts["init"]) == [declarator] and self._is_number(counter)):
            return None
        if any(node in self._opened or self._is_exchange(node) for part in parts.values() for node in part.walk()):
            return None
        changed = uses.written_in(body)
        steady = all(uses.is_arithmetic(each) and each.exact for each in (counter.value, condition, step))
        if not steady or changed & (counter.value.variables() | step.variables() | {counter}):
            return None
        if any(each in uses.exposed for each in counter.value.variables()) or not self._uniform.is_uniform(step):
            return None
        if loop not in self._uniform.divergent or any(jump.kind != "continue" for jump, _ in jumps_out_of(body)):
            return None
        return s.Sweep(loop, counter, step, self._region(declarator, condition, body))

    @staticmethod
    def _is_number(variable: Variable) -> bool:
        spelled = variable.type_text
        return variable.shape != "pointer" and bool(spelled) and not re.search(r"\b(auto|float|double)\b", spelled)
