"""The files of a program with its kernels split."""

from collections import defaultdict
from dataclasses import dataclass

from portwright.emit.cpu.functions import split_text
from portwright.emit.cpu.text import Text, joined
from portwright.emit.cpu.touches import relax_shared_atomics, sign_indices
from portwright.ir.device import File, Function
from portwright.plan.threads.program import Plan


@dataclass(frozen=True)
class SplitFiles:
    """`texts` has the files that change, by path. `lines` tells where each split function now stands in its file."""

    texts: dict[str, str]
    lines: dict[Function, range]


def split_files(plan: Plan) -> SplitFiles:
    by_file: defaultdict[File, list[Function]] = defaultdict(list)
    for function in plan.reach.code.functions:
        by_file[function.file] += [function] * function.editable
    still_called = _still_called(plan)
    result = SplitFiles({}, {})
    for file, functions in by_file.items():
        done, position = "", 0
        for function in sorted(functions, key=lambda each: each.start):
            if function.start < position:
                continue
            text = Text(file)
            relax_shared_atomics(function, plan.uses, text)
            done += file.text[position : function.start]
            position = function.body.end
            if function not in plan.splits or (not function.kernel and function.name in still_called):
                done += text.between(function.start, position)
                done += joined(["", "", text.margin(function.start)], file) * (function in plan.splits)
            if split := plan.splits.get(function):
                sign_indices(function, plan.uses, text)
                first = done.count("\n") + 1
                done += split_text(split, plan.reach, text)
                result.lines[function] = range(first, done.count("\n") + 2)
        if (done := done + file.text[position:]) != file.text:
            result.texts[file.path] = done
    return result


def _still_called(plan: Plan) -> set[str]:
    """The split functions that must also stay as they were, since code that is not split names them."""
    reach = plan.reach
    named = set()
    for file in reach.code.files.values():
        gone = [(f.start, f.body.end) for f in plan.splits if f.file is file]
        named |= reach.written(file, 0, len(file.text), gone)
    return named | reach.through(named & reach.functions.keys())
