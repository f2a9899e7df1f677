"""A function's arguments as plain numbers and arrays of them, which mean the same in every language."""

from dataclasses import dataclass
from enum import Enum

import numpy as np

from portwright.front.fortran.constants import fold
from portwright.ir import tree as t
from portwright.source.files import Language
from portwright.verify.harness.drivers import UndrivableError
from portwright.verify.harness.needs import ELEMENT, POINTER, Path

RESULT = "(returned)"
LETTER = t.Scalar("int", 8, spelling="char")
_KINDS = {"int": 0, "real": 2, "complex": 2, "bool": 3}  # as in native/replay.c


class Form(Enum):
    VALUE = "a number passed by value"
    CELL = "a number that the function can change"
    BUFFER = "the address of an array"
    ROWS = "the address of the addresses of rows"
    SHAPED = "an array that knows its extents"


@dataclass(frozen=True, eq=False)
class Argument:
    """`levels` has the path of each dimension in the trace, slowest first, and `dims` its declared bounds."""

    name: str
    type: t.Type
    scalar: t.Scalar
    form: Form
    path: Path
    levels: tuple[Path, ...] = ()
    dims: tuple[t.Dim, ...] = ()
    var: t.Var | None = None

    @property
    def is_real(self) -> bool:
        return self.scalar.kind in ("real", "complex")

    @property
    def parts(self) -> int:
        return 1 + (self.scalar.kind == "complex")

    @property
    def bytes(self) -> int:
        return min(16, 1 << (self.scalar.bits // 8 // self.parts - 1).bit_length())

    @property
    def kind(self) -> int:
        return _KINDS[self.scalar.kind] + (self.scalar.kind == "int" and not self.scalar.signed)

    @property
    def dtype(self) -> np.dtype[np.generic]:
        return np.dtype(f"{'f' if self.is_real else 'iu'[self.kind == 1]}{min(self.bytes, 8)}")


@dataclass(frozen=True, eq=False)
class Signature:
    """The result, if there is one, is the last argument."""

    function: t.Function
    arguments: tuple[Argument, ...]

    @property
    def parameters(self) -> tuple[Argument, ...]:
        return self.arguments[: len(self.function.parameters)]

    @property
    def result(self) -> Argument | None:
        return self.arguments[-1] if len(self.arguments) > len(self.function.parameters) else None


def signature_of(function: t.Function) -> Signature:
    """Raises `UndrivableError` for anything but numbers and their arrays."""
    fortran = function.language is Language.FORTRAN
    if function.host or (fortran and function.module and not function.use_name):
        raise UndrivableError("it cannot be called from outside its file")
    read = _fortran_argument if fortran else _c_argument
    arguments = [read(var.name, var.type, (var.key,), var) for var in function.parameters]
    if function.result != t.VOID and (function.result_var or not fortran):
        result = read(RESULT, function.result, (RESULT,), None)
        if result.form is not Form.VALUE and (result.form is not Form.SHAPED or len(result.levels) > 1):
            raise UndrivableError("it returns neither a number nor a vector")
        arguments.append(result)
    return Signature(function, tuple(arguments))


def _refusal(name: str) -> UndrivableError:
    return UndrivableError(f"{name or 'an argument'} is neither a number nor an array of numbers")


def _fortran_argument(name: str, of: t.Type, path: Path, var: t.Var | None) -> Argument:
    form = Form.CELL if var and var.by_reference else Form.VALUE
    match of:
        case t.Scalar(kind="real" | "complex") if of.bits > 64 * (1 + (of.kind == "complex")):
            pass
        case t.Scalar():
            return Argument(name, of, of, form, path, var=var)
        case t.Text() if var and (of.length is None or fold(of.length) == 1):
            return Argument(name, of, LETTER, form, path, var=var)
        case t.Array(element=t.Scalar() as scalar) if of.shape != "allocatable" or not var:
            levels = tuple((*path, *[ELEMENT] * depth) for depth in range(1, len(of.dims) + 1))
            form = Form.BUFFER if var and of.shape != "assumed-shape" else Form.SHAPED
            return Argument(name, of, scalar, form, levels[-1], levels, of.dims[::-1], var)
    raise _refusal(name)


def _c_argument(name: str, whole: t.Type, path: Path, var: t.Var | None) -> Argument:
    of, steps, levels, dims = whole, "", [], []
    if isinstance(of, t.Pointer) and of.reference:
        of, path = of.target, (*path, POINTER, ELEMENT)
    while isinstance(of, t.Pointer | t.Array):
        if isinstance(of, t.Pointer):
            steps, dim, of, path = steps + "*", t.Dim(None, None), of.target, (*path, POINTER, ELEMENT)
        else:
            step = {"vector": "v", "explicit": "[", "std-array": "a"}.get(of.shape, "?")
            steps, dim, of, path = steps + step, of.dims[0], of.element, (*path, ELEMENT)
        levels.append(path)
        dims.append(dim)
    referred = isinstance(whole, t.Pointer) and whole.reference
    if not isinstance(of, t.Scalar) or (referred and "*" in steps) or ("v" in steps and of.kind == "bool"):
        raise _refusal(name)
    if not steps:
        form = Form.CELL if referred else Form.VALUE
    elif steps in ("v", "vv", "**"):
        form = Form.ROWS if steps == "**" else Form.SHAPED
    elif not steps[not referred :].strip("[a") and (referred or steps[0] == "*"):
        form = Form.BUFFER
    else:
        raise _refusal(name)
    return Argument(name, whole, of, form, path, tuple(levels), tuple(dims), var)
