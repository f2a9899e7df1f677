"""Runs target regions on a device with its own memory, and the same binary on the host."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from portwright.run.project import Case, Project
from portwright.source.files import decode
from portwright.verify import masking
from portwright.verify.comparison import Answer, compare
from portwright.verify.devices import find_device, unmapped_access
from portwright.verify.executable import Executable
from portwright.verify.faults import Fault
from portwright.verify.probe import complaint
from portwright.verify.reference import FALSE_CLOCK

# One thread and no contraction, so that only what is copied can make the two runs differ.
_ALONE = dict.fromkeys(("OMP_NUM_THREADS", "OMP_THREAD_LIMIT", "OMP_NUM_TEAMS", "KMP_TEAMS_THREAD_LIMIT"), "1")
_HOST = {**_ALONE, "OMP_TARGET_OFFLOAD": "disabled", "KMP_WARNINGS": "0"}
_RUNTIME_FAILURE = re.compile(rb"(?i)failed to load .*|OMP: Error .*|Assertion failure at kmp.*")
_KNOWS_ITS_PLACE = re.compile(rb"omp_(is_initial_device|get_(num_devices|device_num|initial_device)|target_\w+)")


@dataclass(frozen=True)
class DeviceRun:
    not_run: str = ""
    unfinished: str = ""
    unmapped: Fault | None = None
    difference: str = ""


def run_on_device(project: Project, cases: Sequence[Case]) -> DeviceRun:
    if isinstance(device := find_device(project), str):
        return DeviceRun(not_run=device)
    recipe = replace(device.recipe, flags=(*device.recipe.flags, "-ffp-contract=off"))
    program = Executable(project, {}, recipe)
    clocked = Executable(
        project, {}, replace(recipe, extra=(*recipe.extra, FALSE_CLOCK), link_flags=(*recipe.link_flags, "-ldl"))
    )
    if error := program.build_error():
        return DeviceRun(not_run=f"the program does not build for the device: {complaint(error.log)}")
    for case in cases:
        there = program.run(case, {**_HOST, **device.env}).result
        if unmapped := unmapped_access(there, project):
            return DeviceRun(unmapped=unmapped)
        if (failure := _RUNTIME_FAILURE.search(there.stderr)) and not there.ok:
            return DeviceRun(not_run=f"the device's run-time library failed: {decode(failure[0])[:200]}")
        here = program.run(case, _HOST).result
        if there.timed_out or here.timed_out:
            return DeviceRun(unfinished=f"the run {(there if there.timed_out else here).describe()}")
        if compare(here, there, {}).answer is Answer.SAME or any(map(_KNOWS_ITS_PLACE.search, project.files.values())):
            continue
        varying = masking.diagnose(
            project,
            here,
            lambda clock, repeat, case=case: clocked.run(  # type: ignore[misc]
                case, {**_HOST, **clock}, repeat=repeat, exchange={masking.CLOCK_LOG: b""}
            ),
        )
        if varying.cause:
            return DeviceRun(not_run="its output differs from run to run, so the device's cannot be compared")
        if (found := compare(here, there, varying.masks)).answer is Answer.DIFFERENT:
            return DeviceRun(
                difference=found.detail.replace("the original", "the host").replace("the port", "the device")
            )
    return DeviceRun()
