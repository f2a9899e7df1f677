"""The arguments of one call: sizes from what the original's loops need, and values of several kinds."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from math import prod
from typing import Any

import numpy as np
from numpy.typing import NDArray

from portwright.ir import tree as t
from portwright.ir.walk import walk
from portwright.pairs.calls.declared import Declared
from portwright.pairs.calls.pairing import Pair
from portwright.pairs.calls.signatures import Argument, Form
from portwright.source.files import Language
from portwright.verify.harness.inputs import LONGEST_ROW, Inputs, sized_inputs
from portwright.verify.harness.needs import SIZE, Content, Needs, Path, Role

STYLES = ("whole", "fractions", "signed", "negative", "wide", "sparse", "constants")
_LEAST_ROOM = 64
_MOST_ELEMENTS, _MOST_WORK = 5_000_000, 6_000_000
_CONTENTS = {"permutation": Content.INDICES, "indices": Content.INDICES, "offsets": Content.OFFSETS}

Array = NDArray[Any]


@dataclass(frozen=True)
class Plan:
    """Further sizes are `spread` apart. `variant` picks flags, strides and the pattern of indices.
    With `overlap`, the argument at its first position starts at its second's, shifted by the third."""

    size: int
    variant: int = 0
    style: str = "whole"
    spread: int = 0
    overlap: tuple[int, int, int] | None = None


@dataclass(frozen=True, eq=False)
class Call:
    """`values` has an array for each of the original's arguments, slowest dimension first; a complex one has a last
    dimension of two. A captured call has no `plan`."""

    maker: "Maker"
    values: Sequence[Array]
    plan: Plan | None = None
    origin: str = ""

    @property
    def elements(self) -> int:
        return sum(each.size for each in self.values)


@dataclass(eq=False)
class Maker:
    """`constants` are those in either side's code: a branch is likely to change near one."""

    number: int
    pair: Pair
    needs: Needs
    declared: Mapping[str, Declared]
    constants: Sequence[float] = ()
    fixed: Mapping[Path, int] = field(default_factory=dict)
    letters: Sequence[int] = ()

    def __post_init__(self) -> None:
        self.origin = int(self.pair.original.function.language is Language.FORTRAN)
        for argument in self.pair.original.parameters:
            for bound in (bound for dim in argument.dims for bound in (dim.upper, dim.lower) if bound):
                for path in ((node.var.key,) for node in walk(bound) if isinstance(node, t.Ref)):
                    if self.needs.roles.get(path) in (None, Role.FLAG):  # it only declares an extent, as LDA does
                        self.needs.roles[path] = Role.LEADING
            if content := _CONTENTS.get(self._declared(argument).pattern):
                self.needs.contents[argument.path] = content

    def _declared(self, argument: Argument) -> Declared:
        return self.declared.get(argument.name.lower(), Declared())

    def is_integer(self, argument: Argument) -> bool:
        """One whole number, however it is passed."""
        is_alone = not argument.levels or argument.path in self.needs.roles
        return argument.scalar.kind == "int" and is_alone and argument.var is not None and argument.bytes > 1

    def is_written(self, argument: Argument) -> bool:
        return any(path[0] == argument.path[0] for path in self.needs.written) and argument.form is not Form.VALUE

    def make(self, plan: Plan) -> Call | None:
        """None if it would be too large."""
        random = np.random.default_rng([plan.size, plan.variant, STYLES.index(plan.style), plan.spread])
        inputs = self._integers(replace(plan, spread=0) if self.pair.even else plan, random)
        arguments = self.pair.original.arguments
        shapes = [self._shape(position, inputs, plan) for position in range(len(arguments))]
        is_constant = inputs.work == sized_inputs(self.needs, self.fixed, 1, plan.variant).work
        if sum(map(prod, shapes)) > _MOST_ELEMENTS or (
            inputs.work > _MOST_WORK and not is_constant and not self.declared
        ):
            return None
        values = [self.values(each, shape, inputs, plan, random) for each, shape in zip(arguments, shapes, strict=True)]
        return Call(self, values, plan)

    def _integers(self, plan: Plan, random: np.random.Generator) -> Inputs:
        fixed = dict(self.fixed)
        integers = [each for each in self.pair.original.parameters if self.is_integer(each)]
        for each in integers:
            role = self.needs.roles.get(each.path)
            is_told = self.pair.twin(self.pair.original.arguments.index(each)) is not None
            if self.pair.even and (not is_told or role is Role.LEADING):
                fixed[each.path] = plan.size
            elif role is None and Content.OFFSETS in self.needs.contents.values():
                fixed[each.path] = LONGEST_ROW * (plan.size + 2)  # probably the count of entries, for a `map`
            elif role is Role.FLAG and plan.style == "constants" and self.constants:
                fixed[each.path] = int(random.choice(self.constants)) + int(random.integers(-1, 2))
        inputs = sized_inputs(self.needs, fixed, plan.size, plan.variant, plan.spread)
        for each in (each for each in integers if each.name.lower() in self.declared):
            declared, value = self._declared(each), inputs.value(each.path)
            if declared.bounds:
                low, high = map(int, declared.limits(self._by_name(inputs)))
                value = value if low <= value <= high else int(random.integers(low, high + 1))
            elif declared.multiple:
                value = declared.multiple * -(-value // declared.multiple)
            elif declared.choices or declared.values is not None:
                value = int(random.choice(declared.choices or np.ravel(declared.values)))  # type: ignore[arg-type]
            fixed[each.path] = value
            size = value if self.needs.roles.get(each.path) is Role.SIZE else inputs.size
            inputs = sized_inputs(self.needs, fixed, max(0, size), plan.variant, plan.spread)
        return inputs

    def _by_name(self, inputs: Inputs) -> dict[str, int]:
        parameters = self.pair.original.parameters
        return {each.name.lower(): inputs.value(each.path) for each in parameters if self.is_integer(each)}

    def _shape(self, position: int, inputs: Inputs, plan: Plan) -> tuple[int, ...]:
        argument, twin = self.pair.original.arguments[position], self.pair.twin(position)
        if (given := self._declared(argument).values) is not None and argument.levels:
            return tuple(given.shape[::-1] if self.origin else given.shape)
        if not argument.var or not argument.levels:
            return (0,) * len(argument.levels)
        forms = {argument.form, twin.form if twin else argument.form}
        tight = Form.SHAPED in forms or (Form.ROWS in forms and len(forms) > 1)
        if tight and twin and len(twin.levels) > len(argument.levels):
            return (inputs.size,) * len(twin.levels)
        largest = max([inputs.size, *(v for p, v in inputs.values.items() if self.needs.roles.get(p) is Role.SIZE)])
        shape = []
        for depth, (level, dim) in enumerate(zip(argument.levels, argument.dims, strict=True)):
            first, last = evaluate(dim.lower, inputs), evaluate(dim.upper, inputs)
            first = self.origin if first is None else first
            reach = inputs.reach[level][1] + 1 - first if level in inputs.reach else 0
            if last is not None:
                shape.append(max(0, last + 1 - first))
            elif tight:
                oblong = plan.spread * (depth == plan.variant % 2) * self.has_only_matrices
                asked = inputs.values.get((*level[:-1], SIZE), 0) * (not self.has_only_matrices)
                shape.append(inputs.size + oblong if self.has_only_matrices else max(reach, asked, inputs.size))
            elif len(argument.levels) > 1:
                shape.append(max(reach, largest) + 2)
            else:
                # The port may copy or map the whole of an array of which the original touches only the inside.
                widest = max([reach, *(high for _, high in inputs.reach.values())])
                shape.append(max(_LEAST_ROOM, widest + min(widest, 4 * largest**2) + 2 * largest + 8))
        inner = [evaluate(dim.upper, Inputs(0, 0, {})) for dim in argument.dims[1:]]
        if inner and not tight and argument.dims[0].upper is None and all(inner) and prod(shape[1:]) < 1000:
            shape[0] = max(shape[0], *shape[1:])  # C forgets the first extent of `a[N][N]`
        return tuple(shape)

    def lower_bounds(self, argument: Argument, call: Call) -> list[int]:
        given = zip(self.pair.original.parameters, call.values, strict=False)
        inputs = Inputs(0, 0, {each.path: int(values.flat[0]) for each, values in given if self.is_integer(each)})
        return [self.origin if (first := evaluate(dim.lower, inputs)) is None else first for dim in argument.dims]

    @property
    def has_only_matrices(self) -> bool:
        """Whether all arrays know their own extents, have two or more, and no argument gives a size."""
        parameters = self.pair.original.parameters
        arrays = [each for each in parameters if each.levels]
        sized = any(self.needs.roles.get(each.path) is Role.SIZE for each in parameters)
        return not sized and not self.pair.even and all(x.form is Form.SHAPED and len(x.levels) > 1 for x in arrays)

    def values(
        self, argument: Argument, shape: tuple[int, ...], inputs: Inputs, plan: Plan, random: np.random.Generator
    ) -> Array:
        shape = (*shape, 2) if argument.parts == 2 else shape
        declared, count = self._declared(argument), prod(shape)
        content = self.needs.contents.get(argument.path, Content.NUMBERS)
        if not argument.var:
            flat: Array = np.zeros(count)
        elif self.is_integer(argument):
            flat = np.full(count, inputs.value(argument.path))
        elif declared.values is not None:
            given = np.ravel(declared.values, "F" if self.origin else "C")
            flat = np.resize(given.astype(complex).view(float) if argument.parts == 2 else given, count)
        elif declared.choices:
            flat = random.choice(declared.choices, count)
        elif declared.bounds:
            low, high = declared.limits(self._by_name(inputs))
            flat = (
                random.uniform(low, high, count) if argument.is_real else np.floor(random.uniform(low, high + 1, count))
            )
        elif argument.scalar.kind == "bool":
            flat = random.integers(0, 2, count)
        elif argument.bytes == 1 and self.letters:
            flat = random.choice(self.letters, count)
        elif content is not Content.NUMBERS and not argument.is_real:
            repeats = declared.pattern == "indices" or (plan.variant % 2 == 1 and not declared.pattern)
            flat = _indices(content, count, inputs.size, repeats, random) + self.origin * (
                content is not Content.COUNTS
            )
        else:
            flat = _numbers(plan.style, count, argument, self.constants, random) * (declared.multiple or 1)
        flat = np.sort(flat) if declared.pattern == "sorted" else flat
        return np.asarray(flat).astype(argument.dtype).reshape(shape)


def evaluate(expr: t.Expr | None, inputs: Inputs) -> int | None:
    match expr:
        case t.Const(value=int(number)) | t.Symbol(value=number):
            return number
        case t.Ref():
            return inputs.value((expr.var.key,))
        case t.Convert() | t.Unary(op="()" | "+" | "-"):
            inner = evaluate(expr.operand, inputs)
            return -inner if inner and isinstance(expr, t.Unary) and expr.op == "-" else inner
        case t.Binary(op="+" | "-" | "*" | "/"):
            left, right = evaluate(expr.left, inputs), evaluate(expr.right, inputs)
            if left is not None and right is not None:
                return {"+": left + right, "-": left - right, "*": left * right, "/": left // (right or 1)}[expr.op]
    return None


def _indices(content: Content, count: int, size: int, repeats: bool, random: np.random.Generator) -> Array:
    if content is Content.OFFSETS:
        lengths = random.integers(0, min(size, LONGEST_ROW) + 1, count) * (np.arange(count) <= size)
        return np.asarray(np.cumsum(lengths) - lengths)
    if content is Content.COUNTS:
        return random.integers(0, min(size, LONGEST_ROW) + 1, count)
    return random.integers(0, max(1, size), count) if repeats else np.resize(random.permutation(max(1, size)), count)


def _numbers(
    style: str, count: int, argument: Argument, constants: Sequence[float], random: np.random.Generator
) -> Array:
    signs = random.choice([-1, 1], count) if argument.kind != 1 else np.ones(count, int)
    whole = random.integers(1, 10, count)
    if style == "constants" and constants:
        # The constant itself tells < from <=.
        steps = random.choice([0, 0, 1, -1], count) * (random.uniform(0.001, 0.5, count) if argument.is_real else 1)
        chosen = random.choice(constants, count)
        return np.asarray(
            chosen * (1 + steps) if argument.is_real else np.abs(chosen + steps) * np.sign(signs + 0.5) ** (chosen < 0)
        )
    if style in ("whole", "sparse", "constants"):
        return np.asarray(whole if style == "whole" else random.choice([0, 0, 1, 1, 2], count) * signs)
    if style == "wide":
        return np.asarray(signs * 10 ** random.uniform(-3 * argument.is_real, 3 if argument.bytes > 1 else 2, count))
    sizes = random.uniform(0.05, 2, count) if argument.is_real else whole
    return np.asarray(sizes * (signs if style == "signed" else -1 if style == "negative" and argument.kind != 1 else 1))
