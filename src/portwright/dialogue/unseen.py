"""Inputs that are drawn after the answer is written, so that it cannot have been made for them."""

import re
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from random import Random

from portwright.dialogue.judgement import Rejection
from portwright.dialogue.versions import replaced_files, version
from portwright.pairs.session import Session
from portwright.pairs.text import code_of
from portwright.pairs.trial import Trial, Way
from portwright.pairs.verdict import Verdict
from portwright.run.project import Project
from portwright.source.errors import PortwrightError
from portwright.verify.comparison import Answer

_DRAWS = 2
_TRIES = 3
_SMALLEST_SIZE = 8
_DECLARES = re.compile(rb"(?i)#\s*define|\b(const|constexpr|enum|parameter)\b")
_CONSTANT = re.compile(rb"(?:define\s+(\w+)\s+\(?|\b(\w+)\s*=\s*)(\d+)(?=[uUlL]*\s*(?:[,;)}!]|//|/\*|$))")


def other_size(size: int, chance: Random) -> int:
    """Smaller, and a power of two if it was one, since programs rely on that."""
    return size >> chance.choice((1, 2)) if size.bit_count() == 1 and size > 4 else chance.randint(size // 2 + 1, size)


def check_arguments(trial: Trial, verdict: Verdict, chance: Random) -> bool:
    """Whether there was any to draw."""
    way, tried = Way(trial.runner.target.settings[0]), []
    for case, like in trial.inputs.redrawn(lambda size: other_size(size, chance), _DRAWS):
        if (failure := trial.failure(case, way)) is None:
            tried.append(case.label)
        elif failure.result.timed_out:
            raise Rejection("timeout", f"with the arguments {case.label}, the port {failure.result.describe()}")
        elif failure.compared.answer is Answer.DIFFERENT and not trial.baseline.memory_faults([case]):
            recited = failure.result.stdout and failure.result.stdout == trial.baseline.first(like).stdout
            detail = f"with the arguments {case.label}, {failure.compared.describe()}"
            raise Rejection("remembered" if recited else "wrong", detail)
    if tried:
        verdict.record("unseen", "passed", f"they also agree with the drawn arguments {'; '.join(tried)}")
    return bool(tried)


def check_sizes(project: Project, changes: Mapping[Path, bytes], target: str, verdict: Verdict, chance: Random) -> bool:
    """For a program without arguments: a size that both sides name is changed in both. Whether there was one."""
    gone = replaced_files(project, changes, target)
    kept = {file: data for file, data in project.files.items() if file not in gone and file not in changes}
    ours, theirs = _constants(project.files), _constants({**kept, **changes})
    sizes = sorted((each for each in ours & theirs if each[1] >= _SMALLEST_SIZE), key=lambda each: (-each[1], each[0]))
    tried = []
    for name in list(dict.fromkeys(name for name, _ in sizes))[:_TRIES]:
        values = {size: min(other_size(size, chance), size - 1) for other, size in sizes if other == name}
        resize = _resizer(name, values)
        original, port = resize(project.files), {**resize(kept), **changes, **resize(changes)}
        session = Session(version(project, original), version(project, port, target), lambda _: None)
        try:
            found = session.judge(quick=True, detectors=False)
        except PortwrightError:  # the original does not bear that size
            continue
        told = f"{name.decode()} = {' or '.join(map(str, values.values()))}"
        if found.answer is Answer.SAME:
            tried.append(told)
        elif found.cause in ("output", "crash") and found.answer is Answer.DIFFERENT and not _is_faulty(session):
            raise Rejection("wrong", f"when both are rebuilt with {told}, {found.detail}")
        if len(tried) == _DRAWS:
            break
    if tried:
        verdict.record("unseen", "passed", f"they also agree when rebuilt with {'; '.join(tried)}")
    return bool(tried)


def _is_faulty(session: Session) -> bool:
    return any(bench.inputs.baseline.memory_faults(bench.inputs.cases) for bench in session.benches.benches)


def _declaring_lines(name: Path, data: bytes) -> Iterator[tuple[int, bytes]]:
    return ((row, line) for row, line in enumerate(code_of(name, data).split(b"\n")) if _DECLARES.search(line))


def _constants(files: Mapping[Path, bytes]) -> set[tuple[bytes, int]]:
    lines = (line for file in files.items() for _, line in _declaring_lines(*file))
    return {((found[1] or found[2]).lower(), int(found[3])) for line in lines for found in _CONSTANT.finditer(line)}


def _resizer(name: bytes, values: Mapping[int, int]) -> Callable[[Mapping[Path, bytes]], dict[Path, bytes]]:
    def changed(found: re.Match[bytes]) -> bytes:
        if (found[1] or found[2]).lower() != name or int(found[3]) not in values:
            return found[0]
        return found[0].removesuffix(found[3]) + b"%d" % values[int(found[3])]

    def resize(files: Mapping[Path, bytes]) -> dict[Path, bytes]:
        edited = {}
        for file, data in files.items():
            lines = data.split(b"\n")
            for row, _ in _declaring_lines(file, data):
                lines[row] = _CONSTANT.sub(changed, lines[row])
            edited[file] = b"\n".join(lines)
        return {file: data for file, data in edited.items() if data != files[file]}

    return resize
