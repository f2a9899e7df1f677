"""Drivers and their cases, put together as a project with a main program."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from importlib.resources import files

from portwright.analysis.program import Analysis
from portwright.run.project import Project
from portwright.source.files import Language, encode
from portwright.verify.harness import c_drivers, fortran_drivers
from portwright.verify.harness.drivers import Driver, DriverFile
from portwright.verify.harness.inputs import Inputs

MAIN = "pw_harness.c"


@dataclass(frozen=True, eq=False)
class Trial:
    """One call of a driver; `number` is its row in the main program's table."""

    number: int
    driver: Driver
    inputs: Inputs
    timed: bool


def write_driver(analysis: Analysis, project: Project, driver: Driver) -> None:
    """Raises `UndrivableError`."""
    if driver.function.language is Language.FORTRAN:
        fortran_drivers.write_driver(analysis, driver)
    else:
        c_drivers.write_driver(analysis, project, driver)


def _driver_files(analysis: Analysis, project: Project, drivers: Sequence[Driver]) -> list[DriverFile]:
    fortran = [driver for driver in drivers if driver.function.language is Language.FORTRAN]
    others = [driver for driver in drivers if driver.function.language is not Language.FORTRAN]
    return [*c_drivers.driver_files(project, others), *fortran_drivers.driver_files(fortran)]


def with_harness(
    analysis: Analysis, project: Project, trials: Sequence[Trial], checked: str = "", timed: str = ""
) -> Project:
    """`checked` and `timed` list the trials that run with no argument and with `timing`."""
    drivers = list({trial.driver.name: trial.driver for trial in trials}.values())
    for file in _driver_files(analysis, project, drivers):
        project = project.with_main(file.path, encode(file.text), file.replaces, flags=file.flags)
    return project.with_main(MAIN, encode(_main_text(drivers, trials, checked, timed)))


def _main_text(drivers: Sequence[Driver], trials: Sequence[Trial], checked: str, timed: str) -> str:
    lines = [(files(__package__) / "main.c").read_text()]
    lines += [f"void {driver.name}(const long *);" for driver in drivers]
    rows = []
    for trial in trials:
        inputs, function = trial.inputs, trial.driver.function
        numbers = ", ".join(str(number) for number in (1, *(slot(inputs) for slot in trial.driver.slots)))
        lines.append(f"static long pw_numbers_{trial.number}[] = {{{numbers}}};")
        label = f"{function.name}, size {inputs.size}" + ", overlapping arguments" * bool(inputs.overlap)
        origin = int(function.language is Language.FORTRAN)
        fields = [json.dumps(label.encode("ascii", "replace").decode()), trial.driver.name, inputs.size, inputs.variant]
        rows.append(f"  {{{', '.join(map(str, [*fields, origin, int(trial.timed)]))}, pw_numbers_{trial.number}}},")
    lines += ["struct pw_case pw_cases[] = {", *rows, "};"]
    lines.append(f'const char pw_checked[] = "{checked}", pw_timed[] = "{timed}";')
    return "\n".join(lines) + "\n"
