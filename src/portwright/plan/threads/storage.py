"""What becomes of each thread's variables that more than one region uses."""

import re
from collections import defaultdict
from collections.abc import Iterator

from portwright.ir.device import Node, Variable
from portwright.plan.threads import steps as s
from portwright.plan.threads.cutting import DIRECTIVE
from portwright.plan.threads.reach import is_tile
from portwright.plan.threads.steps import Region, Split, Step, UnsplittableError
from portwright.plan.threads.uses import Uses, is_division, is_own

_DEDUCED = re.compile(r"\b(auto|decltype)\b")


def place_variables(split: Split, uses: Uses) -> None:
    """Fills in `stored`, `recomputed` and each region's `needs`."""
    _Placer(split, uses).place()


def is_deduced(variable: Variable) -> bool:
    return variable.storage == "local" and (variable.reference or bool(_DEDUCED.search(variable.type_text)))


class _Placer:
    def __init__(self, split: Split, uses: Uses) -> None:
        self._split, self._uses = split, uses
        self._names: defaultdict[str, list[Variable]] = defaultdict(list)
        for variable in {*split.function.parameters, *split.function.body.variables()}:
            self._names[variable.name].append(variable)

    def place(self) -> None:
        split = self._split
        while True:
            users = self._users()
            crossing = sorted((v for v, regions in users.items() if self._crosses(v, regions)), key=_position)
            split.recomputed.clear()
            split.stored.clear()
            for variable in crossing:
                if self._is_cheap(variable):
                    split.recomputed.add(variable)
                elif not self._is_scratch(variable, users[variable]):
                    self._check_storable(variable)
                    split.stored.add(variable)
            # Giving a declaration a region of its own may make further variables cross.
            if not self._separate_deduced(split.steps):
                break
        for region in split.regions:
            region.needs = sorted(self._needs(region), key=_position)

    def _used(self, region: Region, nodes: list[Node] | None = None) -> set[Variable]:
        """Operands of collectives belong to regions of their own."""
        others = {each.nodes[0] for each in self._split.regions if each is not region and each.nodes}
        found, pending = set(), list(region.nodes if nodes is None else nodes)
        while pending:
            node = pending.pop()
            if node.variable and node.variable in self._split.varying and is_own(node.variable):
                found.add(node.variable)
            pending += (child for child in node.children if child not in others)
        return found

    def _users(self) -> dict[Variable, list[Region]]:
        users: defaultdict[Variable, list[Region]] = defaultdict(list)
        for region in self._split.regions:
            for variable in self._used(region):
                users[variable].append(region)
        # A value that is recomputed elsewhere takes its ingredients along.
        for variable in sorted(users, key=_position, reverse=True):
            if variable.value and self._is_cheap(variable):
                for ingredient in variable.value.variables() & users.keys():
                    users[ingredient] += [region for region in users[variable] if region not in users[ingredient]]
        return users

    def _crosses(self, variable: Variable, regions: list[Region]) -> bool:
        if not all(_declares(region, variable) for region in regions):
            return True
        declarator = variable.declarator
        if variable not in self._uses.exposed or (
            declarator not in regions[0].nodes and not _is_loose(regions[0], variable)
        ):
            return False
        assert declarator
        scope = next(each for each in declarator.ancestors() if each.kind in ("block", "for"))
        later = (each for each in self._split.regions if each is not regions[0] and each.nodes)
        return any(declarator.start < region.nodes[0].start < scope.end for region in later)

    def _is_cheap(self, variable: Variable) -> bool:
        value, declarator, uses = variable.value, variable.declarator, self._uses
        if not (value and declarator and declarator.exact and uses.is_fixed(variable)) or variable.reference:
            return False
        plain = variable.shape not in ("array", "object") and uses.is_arithmetic(value)
        if not is_tile(variable) and (not plain or any(is_division(n) or n.kind == "call" for n in value.walk())):
            return False
        scope = next(each for each in declarator.ancestors() if each.kind in ("block", "for"))
        previous = max((each.end for each in scope.children if each.end <= declarator.start), default=scope.start)
        if DIRECTIVE.search(self._split.function.file.text, previous, declarator.end):
            return False
        for ingredient in value.variables() | {variable}:
            changes = uses.writes.get(ingredient, ())
            if ingredient in uses.exposed or any(declarator.start < write.start < scope.end for write in changes):
                return False
            if any(self._hides(other, ingredient, scope) for other in self._names[ingredient.name]):
                return False
        return variable not in value.variables()

    @staticmethod
    def _hides(other: Variable, variable: Variable, scope: Node) -> bool:
        return other is not variable and other.declarator is not None and scope.holds(other.declarator)

    def _is_scratch(self, variable: Variable, regions: list[Region]) -> bool:
        """Whether each region sets it before reading it, as with a counter that is declared at the top."""
        declarator = variable.declarator
        if variable.storage != "local" or variable.value or variable in self._uses.exposed:
            return False
        if not (declarator and declarator.exact) or variable.shape in ("array", "object"):
            return False
        taken_along = any(variable not in self._used(region) for region in regions)
        return not taken_along and not any(_first_use(region.nodes, variable) == "read" for region in regions)

    def _check_storable(self, variable: Variable) -> None:
        declarator = variable.declarator
        if variable.storage == "parameter":
            usable = (self._split.function.kernel or bool(variable.type_text)) and "..." not in variable.type_text
        else:
            usable = bool(declarator and declarator.exact and variable.type_text)
            usable &= not variable.value or variable.value.exact or variable.value.kind == "method"
            if variable.reference:
                usable &= not variable.constant and variable.value is not None and variable.value.kind != "lambda"
            usable &= not any(node.kind == "lambda" for node in variable.value.walk()) if variable.value else True
        if not usable:
            reason = f"`{variable.name}` lives across a barrier, and its declaration cannot be made an array"
            raise UnsplittableError(reason, self._split.function, declarator)

    def _separate_deduced(self, steps: list[Step]) -> bool:
        for rank, step in enumerate(steps):
            if not isinstance(step, Region):
                if any(self._separate_deduced(inner) for inner in _inner_lists(step)):
                    return True
                continue
            for at, node in enumerate(step.nodes):
                variable = node.variable if node.kind == "declarator" else None
                if variable and variable.value and variable in self._split.stored and is_deduced(variable):
                    value, rest = Region([variable.value]), Region(step.nodes[at + 1 :], last=step.last)
                    step.nodes, step.last = step.nodes[:at], False
                    steps[rank + 1 : rank + 1] = [s.Deduced(node, value), rest]
                    self._split.regions += [value, rest]
                    return True
        return False

    def _needs(self, region: Region) -> set[Variable]:
        """A recomputed variable is left out of its own region if nothing there reads it."""
        recomputed = self._split.recomputed
        wanted = self._used(region, [node for node in region.nodes if not self._is_movable(node)])
        pending = list(wanted & recomputed)
        while pending:
            value = pending.pop().value
            assert value
            new = {each for each in value.variables() - wanted if each in self._split.varying and is_own(each)}
            wanted |= new
            pending += new & recomputed
        region.nodes = [n for n in region.nodes if not self._is_movable(n) or n.variable in wanted]
        return {variable for variable in wanted if not _declares(region, variable)}

    def _is_movable(self, node: Node) -> bool:
        return node.kind == "declarator" and node.variable in self._split.recomputed


def _position(variable: Variable) -> int:
    return variable.declarator.start if variable.declarator else 0


def _declares(region: Region, variable: Variable) -> bool:
    declarator = variable.declarator
    return declarator is not None and any(node.holds(declarator) for node in region.nodes)


def _is_loose(region: Region, variable: Variable) -> bool:
    """Whether a macro or an undivided declaration in the region declares it for the statements that follow."""
    assert variable.declarator
    outer = next(each for each in variable.declarator.ancestors() if each.kind not in ("declaration", "macro"))
    return not any(node.holds(outer) for node in region.nodes)


def _inner_lists(step: Step) -> Iterator[list[Step]]:
    match step:
        case s.Scope():
            yield step.steps
        case s.Branch():
            yield from (step.body, step.otherwise or [])
        case s.Loop():
            yield from (step.init, step.body, step.increment)


def _first_use(nodes: list[Node], variable: Variable) -> str:
    """`read` if the old value may be read, `set` if it is surely overwritten first, and otherwise nothing."""
    for node in nodes:
        if variable not in node.variables() or node is variable.declarator:
            continue
        parts = node.parts
        if node.kind == "assign" and node.name == "=" and node.children[0].variable is variable:
            found = _first_use(node.children[1:], variable) or "set"
        elif node.kind in ("evaluate", "block") or node.name == ",":
            found = _first_use(node.children, variable)
        elif node.kind in ("if", "for", "while") and parts:
            found = _first_use([parts[name] for name in ("init", "condition") if name in parts], variable)
            rest = [_first_use([parts[name]], variable) for name in ("body", "otherwise", "increment") if name in parts]
            found = found or ("read" if "read" in rest else "set" if node.kind == "if" and rest == ["set"] * 2 else "")
        else:
            found = "read"
        if found:
            return found
    return ""
