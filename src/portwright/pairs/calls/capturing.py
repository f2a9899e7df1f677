"""The arguments that a real run passes to the original's function."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from math import prod
from pathlib import Path

import numpy as np

from portwright.ir import tree as t
from portwright.pairs.calls.making import Array, Call, Maker, evaluate
from portwright.pairs.calls.signatures import Argument, Form
from portwright.pairs.runner import Runner, with_native
from portwright.pairs.sides import Side
from portwright.source.files import Language
from portwright.verify import sanitizers
from portwright.verify.harness.inputs import Inputs
from portwright.verify.probe import complaint

_LOG = "PW_CAPTURE"
_PROTOTYPE = b"void pw_capture(int, const volatile void *, int, int, int);"


def capture(side: Side, driven: Runner, maker: Maker) -> list[Call] | str:
    """Or the reason why there are none. `driven` is a whole program that calls the function. Each call also comes
    with its real numbers moved a little and its integers, which hold the structure, as they are."""
    signature = maker.pair.original
    if maker.pair.even or any(
        x.form is Form.ROWS or (x.form is Form.SHAPED and len(x.levels) > 1 + maker.origin)
        for x in signature.parameters
    ):
        return "arrays of rows, and arrays that the two sides take in different forms, cannot be captured"
    name = Path(signature.function.span.file).relative_to(side.root)
    text = _recording(side.files[name], signature.function, signature.parameters)
    recipe = with_native(sanitizers.sanitized(driven.target.host), "capture.c")
    recipe = replace(recipe, fortran_flags=(*recipe.fortran_flags, "-fallow-argument-mismatch", "-w"))
    with driven.edited({str(side.project.root / name): text}) as runner:
        if error := runner.build_error(recipe):
            return f"the program does not build with the capturing code: {complaint(error.log)}"
        env = {**runner.target.calm.env, **sanitizers.SETTINGS}
        logs = [
            runner.executable(recipe).run(case, env, exchange={_LOG: b""}).exchanged[_LOG]
            for case in runner.project.cases
        ]
    calls = [call for log in logs for call in _calls(maker, log)]
    return [*calls, *(_moved(call) for call in calls)] or "the program never calls it"


def _recording(data: bytes, function: t.Function, parameters: Sequence[Argument]) -> bytes:
    fortran = function.language is Language.FORTRAN
    lines = []
    for position, each in enumerate(parameters):
        place, count, fastest = each.name, "-1" if each.levels else "1", "0"
        if each.form is Form.SHAPED and fortran:
            count, fastest = f"size({each.name})", f"size({each.name},1)"
        elif each.form is Form.SHAPED:
            place, count = f"{each.name}.data()", f"{each.name}.size()"
        elif not fortran and not (isinstance(each.type, t.Pointer) and not each.type.reference):
            place = f"&{each.name}"
        lines.append(f"pw_capture({position},{place},{count},{fastest},{each.bytes * each.parts})")
    if fortran:
        actions = (each.span for each in function.body if not isinstance(each, t.Declare))
        at = min(span.start for span in actions if span.file == function.span.file and span.start > function.span.start)
        at = re.search(rb"(?im)(^[ \t]*[!c*]\$omp.*\n)*\Z", data[:at]).start()  # type: ignore[union-attr]
        return data[:at] + "".join(f"      call {line}\n" for line in lines).encode() + data[at:]
    at = data.rfind(b"{", function.span.start, min(statement.span.start for statement in function.body)) + 1
    head = b'extern "C" ' * (function.language is Language.CPP) + _PROTOTYPE + b"\n"
    return head + data[:at].removeprefix(b"\xef\xbb\xbf") + "".join(f"{line};" for line in lines).encode() + data[at:]


def _calls(maker: Maker, log: bytes) -> Iterator[Call]:
    signature = maker.pair.original
    recorded: list[tuple[Array, int]] = []
    at = 0
    while at + 24 <= len(log):
        position, size, fastest = map(int, np.frombuffer(log, "i8", 3, at))
        if position != len(recorded) or not 0 <= size <= len(log) - at - 24:
            return
        argument = signature.parameters[position]
        count = size // (argument.bytes * argument.parts) * argument.parts
        recorded.append((np.frombuffer(log, argument.dtype, count, at + 24), fastest))
        at += 24 + size
        if len(recorded) == len(signature.parameters):
            yield Call(maker, _shaped(maker, recorded), origin=", captured from a run")
            recorded = []


def _shaped(maker: Maker, recorded: Sequence[tuple[Array, int]]) -> list[Array]:
    signature = maker.pair.original
    pairs = list(zip(signature.parameters, recorded, strict=True))
    inputs = Inputs(0, 0, {x.path: int(values[0]) for x, (values, _) in pairs if maker.is_integer(x) and len(values)})
    arrays = []
    for argument, (values, fastest) in pairs:
        parts = (2,) * (argument.parts - 1)
        inner = [(evaluate(d.upper, inputs), evaluate(d.lower, inputs)) for d in argument.dims[1:]]
        extents = [
            fastest or 1 if last is None else max(1, last + 1 - (maker.origin if first is None else first))
            for last, first in inner
        ]
        row = prod(extents) * argument.parts
        shape = (len(values) // row, *extents, *parts) if argument.levels else parts
        # Memory that the program had not set yet may hold anything.
        arrays.append(np.nan_to_num(np.resize(values, prod(shape)), nan=0, posinf=0, neginf=0).reshape(shape))
    if result := signature.result:
        arrays.append(np.zeros((0,) * len(result.levels) + (2,) * (result.parts - 1), result.dtype))
    return arrays


def _moved(call: Call) -> Call:
    random = np.random.default_rng(0)

    def moved(values: Array) -> Array:
        if values.dtype.kind != "f" or not values.ndim:
            return values
        with np.errstate(all="ignore"):
            return np.asarray(np.nan_to_num((values * random.uniform(0.9, 1.1, values.shape)).astype(values.dtype)))

    return Call(call.maker, [moved(each) for each in call.values], origin=", captured from a run and perturbed")
