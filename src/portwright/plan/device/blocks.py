"""Names for pieces of memory, and how they carry across assignments and calls."""

from collections.abc import Iterable, Iterator

from portwright.analysis.poly import ZERO
from portwright.analysis.trace import DESCRIPTOR, Access, Field, Owned, Place, Step, Sub, Through
from portwright.analysis.updates import element_type
from portwright.ir import tree as t
from portwright.plan.device.model import Block


def _types(program: t.Program, place: Place) -> Iterator[t.Type]:
    """The type reached by each step, with an array standing for its elements too."""
    type_ = place.root.type
    for step in place.steps:
        inner = element_type(type_)
        if isinstance(step, Through):
            type_ = inner.target if isinstance(inner, t.Pointer) else t.VOID
        elif isinstance(step, Field):
            type_ = dict(program.records.get(getattr(inner, "key", ""), ())).get(step.name, t.VOID)
        yield type_


def type_of(program: t.Program, block: Block) -> t.Type:
    """An array type, or for a pointer's block what it points at."""
    return [block.root.type, *_types(program, block)][-1]


def block_of(program: t.Program, place: Place) -> Block:
    length = 0
    for number, (step, type_) in enumerate(zip(place.steps, _types(program, place), strict=True), 1):
        allocatable = isinstance(step, Field) and getattr(type_, "shape", "") == "allocatable"
        length = number if allocatable or isinstance(step, Through | Owned) else length
    steps: list[Step] = []
    reference = isinstance(place.root.type, t.Pointer) and place.root.type.reference
    for number, step in enumerate(place.steps[:length]):
        if isinstance(step, Sub):
            chooses_row = isinstance(place.steps[number + 1], Through) and not (reference and number == 1)
            fixed = step.value is not None and step.value.constant is not None and not chooses_row
            steps.append(Sub(step.value if fixed else None))
        else:
            steps.append(Through() if isinstance(step, Through) else step)
    return Place(place.root, tuple(steps))


def is_data(access: Access) -> bool:
    """Not a plain variable's value, nor the size of an array."""
    simple = isinstance(access.place.root.type, t.Scalar | t.Pointer | t.OtherType) and not access.place.steps
    return not simple and DESCRIPTOR not in access.place.steps


def touches(program: t.Program, access: Access, block: Block) -> bool:
    """Also as a part of what owns it: copying a vector reads its elements."""
    if access.place.root != block.root or not is_data(access):
        return False
    return block_of(program, access.place) == block or (leads_to(access.place, block) and is_owned(access.place, block))


def leads_to(place: Place, block: Block) -> bool:
    """Whether the block is found through this place, so that writing the place may make it another block."""
    length = len(place.steps)
    return length < len(block.steps) and place.shape == block.shape.prefix(length)


def is_owned(place: Place, block: Block) -> bool:
    return not any(isinstance(step, Through) for step in block.steps[len(place.steps) :])


def is_many(block: Block) -> bool:
    """Such as the rows behind an array of pointers."""
    return Sub(None) in block.steps


def place_of(expr: t.Expr) -> Place | None:
    match expr:
        case t.Ref():
            return Place(expr.var)
        case t.Member():
            owner = place_of(expr.base)
            return owner and owner.then(Field(expr.name))
        case t.Deref():
            return pointee(expr.pointer)
        case t.Index(base=t.Expr(type=t.Pointer())):
            start = pointee(expr.base)
            return start and _moved(start)
        case t.Index(base=t.Expr(type=t.Array(shape=shape))):
            array = place_of(expr.base)
            return array and array.then(*[Owned()] * (shape == "vector"), *(Sub(None) for _ in expr.subscripts))
    return None


def pointee(pointer: t.Expr) -> Place | None:
    match pointer:
        case t.Convert(operand=t.Expr(type=t.Pointer())):
            return pointee(pointer.operand)
        case t.AddressOf():
            return place_of(pointer.place)
        case t.Binary(op="+" | "-"):
            start = pointee(pointer.left if isinstance(pointer.left.type, t.Pointer) else pointer.right)
            return start and _moved(start)
    holder = place_of(pointer) if isinstance(pointer.type, t.Pointer) else None
    return holder and holder.then(Through(), Sub(ZERO))


def _moved(place: Place) -> Place:
    return place.prefix(-1).then(Sub(None)) if place.steps and isinstance(place.steps[-1], Sub) else place


def through(program: t.Program, block: Block, pointer: t.Expr) -> Block | None:
    """The block again, when its root is a pointer with this value."""
    if (target := pointee(pointer)) is None or block.steps[:1] != (Through(),):
        return None
    return block_of(program, (target if block.steps[1:2] == (Sub(ZERO),) else _moved(target)).then(*block.steps[2:]))


def at_call(program: t.Program, block: Block, callee: t.Function, call: t.Call) -> Block | None:
    """The caller's name for a block of the callee. None if it has none, or if the callee may get a copy."""
    if block.root not in callee.parameters:
        return block
    position = callee.parameters.index(block.root)
    if (actual := call.args[position] if position < len(call.args) else None) is None:
        return None
    if isinstance(block.root.type, t.Pointer) and not block.root.by_reference:
        return through(program, block, actual)
    copied = not block.root.by_reference and is_owned(Place(block.root), block)
    if copied or not _is_contiguous(actual) or (place := place_of(actual)) is None:
        return None
    return block_of(program, place.then(*block.steps))


def _is_contiguous(actual: t.Expr) -> bool:
    """Whole leading dimensions, then at most one range of stride 1."""
    if isinstance(actual, t.Member) and isinstance(actual.base.type, t.Array):
        return False
    subscripts = actual.subscripts if isinstance(actual, t.Index) else ()
    ranges = [subscript for subscript in subscripts if isinstance(subscript, t.Range)]
    if list(subscripts[: len(ranges)]) != ranges or any(isinstance(s.type, t.Array) for s in subscripts[len(ranges) :]):
        return False
    return not any(one.step for one in ranges) and not any(one.lower or one.upper for one in ranges[:-1])


def by_block(program: t.Program, accesses: Iterable[Access]) -> dict[Block, list[Access]]:
    found: dict[Block, list[Access]] = {}
    for access in filter(is_data, accesses):
        found.setdefault(block_of(program, access.place), []).append(access)
    return found
