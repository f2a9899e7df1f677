"""What a port to the CPU did and what was checked, in words for its report."""

import re
from collections import Counter
from collections.abc import Iterator
from typing import Literal

from portwright.porting.cuda.drafts import Draft, Drafter
from portwright.porting.cuda.judging import OTHER_ORDERS, Judge, Verdict
from portwright.porting.evidence import count, failure_notes, first_few
from portwright.porting.results import Check, Kernel
from portwright.verify import transcript
from portwright.verify.comparison import Answer
from portwright.verify.cuda import Examination
from portwright.verify.transcript import FAILURE

CHECKS = ("output", "device memory", "coverage", "original")

_MOST_SHOWN = 5
_UNTESTED = {
    False: "never launched, and so not verified",
    None: "perhaps never launched, as a launch through a pointer or by a shared name does not tell",
}


def _launched(judge: Judge) -> list[set[str]]:
    """The names in each launch's kernel expression."""
    return [set(re.findall(r"\w+", name)) for watched in judge.first.values() for name in watched.log.launched]


def kernels(drafter: Drafter, draft: Draft, judge: Judge | None, why_fibers: str) -> list[Kernel]:
    launched = _launched(judge) if judge else []
    names = Counter(kernel.name for kernel in drafter.kernels)
    through_pointers = any(words.isdisjoint(names) for words in launched)
    found = []
    for kernel in drafter.kernels:
        why = why_fibers
        if failure := draft.plan.on_fibers.get(kernel) if draft.plan else None:
            file, line = drafter.origin(failure.function, failure.line)
            why = f"{failure.reason} ({file}:{line})"
        file, line = drafter.origin(kernel, kernel.line)
        is_named = any(kernel.name in words for words in launched)
        ran = True if is_named and names[kernel.name] == 1 else None if is_named or through_pointers else False
        form: Literal["loops", "fibers"] = "loops" if kernel in draft.lines else "fibers"
        found.append(Kernel(name=kernel.name, file=file, line=line, form=form, why=why * (form == "fibers"), ran=ran))
    return found


def outcome(verdict: Verdict, found: list[Kernel], examined: Examination, judge: Judge) -> tuple[str, str]:
    faults = count(len(examined.findings), "fault")
    if not verdict.agrees:
        detail = verdict.difference or verdict.output.detail
        if examined.findings:
            return "inconclusive", f"The port and the original disagree, and the original has {faults}: {detail}."
        if not verdict.difference:
            return "inconclusive", f"The port could not be judged: {detail}."
        return "differs", f"The port differs from the original on the emulator: {detail}."
    if examined.findings and (what := judge.decided_by_order()):
        cause = f"The original has {faults}, and {what} depends on the order of its threads"
        return "inconclusive", f"{cause}, so a GPU may compute something else than any port. Mend the original first."
    if not _launched(judge):
        return "inconclusive", "No kernel was launched. Give the program the arguments that it needs with --args."
    if any(memory.order_dependent and not memory.compared for memory in verdict.memory):
        return "inconclusive", "All that the kernels compute depends on the order in which threads run."
    if failure := _printed_failure(judge):
        return "inconclusive", (
            f"The port agrees with the original, but that prints {failure} on the emulator, so both may differ from a "
            f"GPU. If it does so on a GPU too, pass over that line with --ignore {failure}."
        )
    split = sum(kernel.form == "loops" for kernel in found)
    forms = f"{split} of {count(len(found), 'kernel')} became loops" if found else "the kernels run on fibers"
    forms += ", and the others run on fibers" * (split < len(found))
    summary = f"The port agrees with the original on the emulator, not on a GPU; {forms}."
    summary += "".join(f" {each[0].upper()}{each[1:]}." for each in _untested(found))
    return "verified", summary + f" The original has {faults}, and so has the port." * bool(examined.findings)


def _printed_failure(judge: Judge) -> str:
    """The program's own check is the only witness that shares no code with the port."""
    texts = (text for watched in judge.first.values() for text in transcript.streams(watched.result).values())
    found = (FAILURE.search(text) for text in texts if text and not transcript.is_binary(text))
    return next((each[0].decode() for each in found if each), "")


def checks(verdict: Verdict, found: list[Kernel], examined: Examination, judge: Judge) -> list[Check]:
    return [_output(verdict, judge), _memory(verdict), _coverage(found, judge), _original(examined)]


def _output(verdict: Verdict, judge: Judge) -> Check:
    output = verdict.output
    if output.answer is not Answer.SAME:
        return Check(
            name="output", status="failed" if output.answer is Answer.DIFFERENT else "not-run", detail=output.detail
        )
    what = ", ".join(["output", *judge.project.options.compare]) + " and exit status"
    detail = (
        f"{what} agree but for rounding in {count(output.moved, 'value')}" if output.moved else f"{what} are identical"
    )
    if verdict.agrees:
        detail += f" at {' and '.join(map(str, judge.threads))} threads, on {count(len(judge.first), 'input')}"
    if any(watched.read_clock for watched in judge.first.values()):
        detail += "; both sides read the same false clock, so times and rates were not compared as measured"
    return Check(
        name="output",
        status="passed",
        detail=detail + f"; masked: {', '.join(judge.masked[:_MOST_SHOWN])}" * bool(judge.masked),
    )


def _memory(verdict: Verdict) -> Check:
    name, runs = "device memory", verdict.memory
    if difference := next((run.difference for run in runs if run.difference), ""):
        return Check(name=name, status="failed", detail=difference)
    if not runs or not (compared := max(run.compared for run in runs)):
        return Check(name=name, status="not-run", detail="there was none to compare")
    what = f"{count(compared, 'byte')} in copies to the host, in managed memory and after each kernel's first launch"
    detail = f"{what} are identical"
    if deviation := max(run.deviation for run in runs):
        tolerance = max(run.tolerance for run in runs)
        detail = f"{what} agree; sums move by up to {deviation:.1e} of their size, and {tolerance:.1e} is allowed"
    if verdict.unseen or any(run.order_dependent for run in runs):
        detail += "; the rest is not, as the notes say"
    if beyond := max(run.beyond_limit for run in runs):
        detail += f"; {count(beyond, 'further byte')} lay beyond the limit"
    return Check(name=name, status="passed", detail=detail)


def _coverage(found: list[Kernel], judge: Judge) -> Check:
    if not _launched(judge):
        return Check(name="coverage", status="failed", detail="no kernel was launched")
    if not found:
        return Check(name="coverage", status="not-run", detail="the kernels could not be listed; some may never run")
    ran = sum(kernel.ran is True for kernel in found)
    detail = "; ".join([f"{ran} of {count(len(found), 'kernel')} ran", *_untested(found, shown=len(found))])
    return Check(name="coverage", status="passed" if ran == len(found) else "not-run", detail=detail)


def _untested(found: list[Kernel], shown: int = _MOST_SHOWN) -> Iterator[str]:
    for ran, words in _UNTESTED.items():
        if names := list(dict.fromkeys(f"`{kernel.name}`" for kernel in found if kernel.ran is ran)):
            yield f"{words}: {first_few(names, shown)}"


def _original(examined: Examination) -> Check:
    if examined.findings:
        return Check(
            name="original",
            status="failed",
            detail=f"the emulator finds {count(len(examined.findings), 'fault')} in it",
        )
    if examined.undecided:
        return Check(name="original", status="not-run", detail=examined.undecided)
    return Check(
        name="original",
        status="passed",
        detail="; ".join(filter(None, ["the emulator finds no fault in it", examined.sampled])),
    )


def notes(verdict: Verdict, examined: Examination, judge: Judge, drafter: Drafter) -> list[str]:
    found = [
        f"A fault of the original, at {fault.file}:{fault.line}: {fault.message} [{fault.code}]"
        for fault in examined.findings
    ]
    found += examined.notes
    if varying := list(dict.fromkeys(what for run in verdict.memory for what in run.order_dependent)):
        shown = first_few(varying, _MOST_SHOWN)
        orders = len(OTHER_ORDERS) + 1
        found.append(f"Not compared, as it differs among {orders} orders of the original's own threads: {shown}.")
    found += [f"A difference that is not copied to the host: {each}." for each in verdict.unseen[:_MOST_SHOWN]]
    results = [watched.result for watched in judge.first.values()]
    found += failure_notes(results, " on the emulator")
    found += drafter.openmp_notes()
    if drafter.borrowed:
        names = ", ".join(map(str, drafter.borrowed))
        found.append(f"The port has its own copies of headers from outside its folder; add -I. to find them: {names}.")
    return found
