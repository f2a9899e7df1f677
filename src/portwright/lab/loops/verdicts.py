"""Holds the verdicts on one kernel against the oracle."""

from collections.abc import Sequence
from functools import partial

from portwright.analysis.facts import LoopFacts, Verdict
from portwright.lab.loops.claims import Claim, claim_of
from portwright.lab.loops.inputs import Input, small_inputs
from portwright.lab.loops.interpreter import Run
from portwright.lab.loops.kernel import Kernel, Loop, loops_of
from portwright.lab.loops.oracle import Oracle
from portwright.lab.loops.tally import Tally

_ACCEPTED = (Verdict.PARALLEL, Verdict.GUARDED)


def hold_verdicts(kernel: Kernel, facts: Sequence[LoopFacts], tally: Tally) -> dict[Input, float]:
    """`facts` are in the order of the text. Returns a checksum of the interpreter's result for each input.

    A loop counts as independent if it made two iterations somewhere, and no input with its arrays apart showed
    a dependence.
    """
    verdicts = dict(zip(loops_of(kernel.body), facts, strict=True))
    repeated: set[Loop] = set()
    dependent: set[Loop] = set()
    tested: set[Loop] = set()
    unsound: dict[Loop, str] = {}
    checksums = {}
    for given in small_inputs(kernel.style):
        run = Run(kernel, given, partial(_claim, verdicts))
        oracle, checksums[given] = Oracle(run), run.checksum()
        for entry in run.entries:
            loop, several = entry.loop, len(entry.marks) > 2
            open_question = given.apart and loop not in dependent
            if not (open_question or entry.note):
                continue
            uses = oracle.uses(entry)
            if open_question:
                repeated.update([loop] * several)
                dependent.update([] if oracle.is_independent(entry, uses) else [loop])
            if entry.note:
                tested.update([loop] * several)
                if objection := next(oracle.objections(entry, uses, entry.note), None):
                    unsound.setdefault(loop, f"{objection}, for {given}")
    for loop, found in verdicts.items():
        accepted, where = found.verdict in _ACCEPTED, f"loop {list(verdicts).index(loop) + 1} ({loop.index})"
        tally.count("loops", f"verdict {found.verdict}", *["accepted and tested"] * (loop in tested))
        if loop in unsound:
            tally.report("unsound", kernel, f"{where} is {found.verdict}, but {unsound[loop]}")
        if loop in repeated - dependent:
            tally.count("independent", *["independent and accepted"] * accepted)
            if not accepted:
                tally.report("missed", kernel, f"{where}: {found.reasons[0].code}: {found.reasons[0].message}")
    return checksums


def _claim(verdicts: dict[Loop, LoopFacts], run: Run, loop: Loop) -> Claim | None:
    return claim_of(verdicts[loop], run) if verdicts[loop].verdict in _ACCEPTED else None
