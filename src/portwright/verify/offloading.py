"""What an offloaded program moved and launched, and whether it compiles for an NVIDIA GPU."""

import os
import re
import tempfile
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from portwright.run import process, toolchain
from portwright.run.project import Project, Recipe
from portwright.source.files import Language
from portwright.verify.devices import UNSET_MEMORY, Device
from portwright.verify.executable import NATIVE, Run
from portwright.verify.probe import complaint

TRAFFIC_FILE = "PW_TRAFFIC"
REPORTING = {"LIBOMPTARGET_INFO": "49"}
"""Has LLVM's runtime print each construct, launch and copy."""

_WRAPPED = ("GOMP_target_ext", "GOMP_target_enter_exit_data", "GOMP_target_update_ext")
SHADOWS = Device(
    Recipe(
        flags=("-fopenmp",),
        # With an offloading compiler installed, gcc would build for a GPU too, and by default for one that is obsolete.
        link_flags=("-foffload=disable", *(f"-Wl,--wrap={name}" for name in _WRAPPED)),
        extra=(NATIVE / "shadows.c",),
    ),
    UNSET_MEMORY,
)
_EVENT = re.compile(
    rb"info: (?:Launching kernel (\S+)|Copying data from (host|device)\b.*?Size=(\d+)"
    rb"|((?:Entering|Exiting) OpenMP \w+|Updating data))"
)
# Maths functions stay calls, to be resolved when a GPU's libraries are linked.
_MATHS_CALLS = ("-fmath-errno", "-fno-builtin")
_NVIDIA = (
    "-fopenmp",
    "--offload-arch=sm_80",
    "--offload-device-only",
    "-nogpulib",
    "-nogpuinc",
    *_MATHS_CALLS,
    "-w",
    "-S",
)


@dataclass
class Counts:
    """`kernels` are the distinct ones launched. `most_at_a_launch` is the most bytes that one launch moved itself."""

    launches: int = 0
    to_device: int = 0
    to_host: int = 0
    kernels: int = 0
    most_at_a_launch: int = 0


def count_traffic(runs: list[Run]) -> Counts:
    total, names = Counts(), set()
    for run in runs:
        if shadowed := run.exchanged.get(TRAFFIC_FILE):
            own = Counts(*map(int, shadowed.split()))
            total.launches, total.kernels = total.launches + own.launches, max(total.kernels, own.kernels)
            total.to_device, total.to_host = total.to_device + own.to_device, total.to_host + own.to_host
            total.most_at_a_launch = max(total.most_at_a_launch, own.most_at_a_launch)
        at_launch: int | None = None
        for kernel, source, size, construct in _EVENT.findall(run.result.stderr):
            if construct:
                at_launch = 0 if construct.endswith(b"kernel") else None
            elif kernel:
                total.launches += 1
                names.add(kernel)
            else:
                total.to_device += int(size) * (source == b"host")
                total.to_host += int(size) * (source == b"device")
                at_launch = None if at_launch is None else at_launch + int(size)
                total.most_at_a_launch = max(total.most_at_a_launch, at_launch or 0)
    total.kernels = max(total.kernels, len(names))
    return total


def nvidia_complaint(project: Project, files: Mapping[Path, bytes]) -> str | None:
    """What clang says when it compiles the changed sources' device code to PTX: "" if nothing, None if it cannot."""
    units = [unit for unit in project.units if b"omp target" in files.get(project.relative(unit.path), b"")]
    clangs = {unit.language: toolchain.compiler(unit.language, "clang") for unit in units}
    if not units or Language.FORTRAN in clangs or None in clangs.values():
        return None
    with tempfile.TemporaryDirectory(dir=project.scratch) as folder:
        for name, data in {**project.files, **files}.items():
            (Path(folder) / name).parent.mkdir(parents=True, exist_ok=True)
            (Path(folder) / name).write_bytes(data)
        for unit in units:
            flags = [flag for flag in unit.flags if not flag.startswith(("-m", "-f")) or flag.startswith("-fno-strict")]
            source = str(Path(folder) / project.relative(unit.path))
            command = [
                str(clangs[unit.language]),
                *flags,
                f"-I{unit.path.parent}",
                *_NVIDIA,
                source,
                "-o",
                "device.ptx",
            ]
            if not (outcome := process.run(command, cwd=folder)).ok:
                said = os.fsdecode(outcome.stderr)
                return None if "No available targets" in said else complaint(said.replace(folder + "/", ""))
    return ""
