"""Whether an offload port compiles for an NVIDIA GPU, and what the body of each kernel's loop takes there."""

import os
import re
import tempfile
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from portwright.run import process, toolchain, trees
from portwright.run.project import BuildError, Project, Recipe
from portwright.source.files import Language
from portwright.verify.cuda.nvcc import ARCHITECTURE, Resources, read_resources
from portwright.verify.probe import complaint

# Maths functions stay calls, to be resolved when a GPU's libraries are linked.
_CLANG = (
    *("-fopenmp", f"--offload-arch={ARCHITECTURE}", "--offload-device-only", "-nogpulib", "-nogpuinc"),
    *("-fmath-errno", "-fno-builtin", "-O2", "-w", "-S"),
)
_GCC = tuple(f"-foffload-options={option}" for option in (f"-misa={ARCHITECTURE}", "-lgfortran", "-lm", "-latomic"))
GFORTRAN_FLAGS = ("-foffload=nvptx-none", *_GCC)
_BODY = re.compile(
    r"^\.func (?:__omp_offloading_[0-9a-f]+_[0-9a-f]+_(\w+)_l(\d+)\w*_outlined\w*_outlined\w*|([\w$]+)\$_omp_fn\$(\d+))"
    r"(?= ?\([^;{]*\{)",
    re.MULTILINE,
)
_MODULE = re.compile(rb"// BEGIN PREAMBLE\s*\.version[^\0]*")


@dataclass
class Built:
    """`bodies` has, for each name that holds a function's, the resources of its parallel loops in source order."""

    compiler: str
    complaint: str = ""
    bodies: dict[str, list[Resources]] = field(default_factory=dict)


def build_for_nvidia(project: Project, files: Mapping[Path, bytes]) -> Built | None:
    """None if no compiler here can."""
    units = [unit for unit in project.units if b"omp target" in files.get(project.relative(unit.path), b"").lower()]
    if any(unit.language is Language.FORTRAN for unit in units):
        return _with_gfortran(project, files)
    clangs = {unit.language: toolchain.compiler(unit.language, "clang") for unit in units}
    if not units or None in clangs.values():
        return None
    built = Built("clang")
    with tempfile.TemporaryDirectory(dir=project.scratch) as name:
        folder = Path(name)
        for file, data in {**project.files, **files}.items():
            trees.write_file(folder / file, data)
        for unit in units:
            flags = [flag for flag in unit.flags if not flag.startswith(("-m", "-f")) or flag.startswith("-fno-strict")]
            source = str(folder / project.relative(unit.path))
            command = [str(clangs[unit.language]), *flags, f"-I{unit.path.parent}", *_CLANG, source, "-o", "device.ptx"]
            if not (outcome := process.run(command, cwd=folder)).ok:
                said = os.fsdecode(outcome.stderr).replace(name + "/", "")
                return None if "No available targets" in said else Built("clang", complaint(said))
            _measure((folder / "device.ptx").read_text(), folder, built)
    return built


def _with_gfortran(project: Project, files: Mapping[Path, bytes]) -> Built | None:
    """gcc compiles for the device while it links, and leaves the PTX in the program."""
    gfortran = toolchain.compiler(Language.FORTRAN)
    if not (gfortran and toolchain.library(gfortran, "accel/nvptx-none/mkoffload")):
        return None
    recipe = Recipe(flags=("-fopenmp",), link_flags=GFORTRAN_FLAGS, side="port")
    try:
        build = project.build({str(name): data for name, data in files.items()}, recipe)
    except BuildError as error:
        return Built("gfortran", complaint(error.log))
    built = Built("gfortran")
    for module in dict.fromkeys(_modules(build.folder)):
        _measure(module, build.folder, built)
    build.discard()
    return built


def _modules(folder: Path) -> Iterator[str]:
    programs = (path for path in folder.rglob("*") if path.is_file() and os.access(path, os.X_OK))
    found = (module for path in programs for module in _MODULE.findall(path.read_bytes()))
    return (module.decode() for module in found if b"$_omp_fn$" in module)


def _measure(ptx: str, folder: Path, built: Built) -> None:
    """Has ptxas compile each body as a kernel. As a function, it would count saved registers as spills."""
    bodies = sorted(_BODY.finditer(ptx), key=lambda body: int(body[2] or body[4]))
    if not (bodies and (ptxas := toolchain.programs().get("ptxas"))):
        return
    entries = (_as_entry(ptx, body, f"pw_body{number}") for number, body in enumerate(bodies))
    (folder / "bodies.ptx").write_text(ptx + "".join(entries) + "\n")
    outcome = process.run([ptxas, "-c", "-v", f"-arch={ARCHITECTURE}", "bodies.ptx", "-o", "bodies.cubin"], cwd=folder)
    found = read_resources(os.fsdecode(outcome.stderr + outcome.stdout))
    for number, body in enumerate(bodies):
        if resources := found.get(f"pw_body{number}"):
            built.bodies.setdefault(body[1] or body[3], []).append(resources)


def _as_entry(ptx: str, body: re.Match[str], name: str) -> str:
    depth = 0
    for brace in re.compile("[{}]").finditer(ptx, body.end()):
        if not (depth := depth + (1 if brace[0] == "{" else -1)):
            return f"\n.entry {name}" + ptx[body.end() : brace.end()].replace(body[0].removeprefix(".func "), name)
    return ""
