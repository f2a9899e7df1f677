"""The built-in tasks whose answers are run."""

import re
import tomllib
from pathlib import Path
from typing import Any

from portwright.lab.evaluation.samples import Sample

HOME = Path(__file__).parent
_DIRECTIVE = re.compile(r"(?m)^ *(#pragma omp|!\$omp).*\n")
_HOW = {
    "openmp": "Use OpenMP threads.",
    "offload": "Use OpenMP target offload. The pointers are the host's.",
    "cuda": "Use CUDA kernels, and define them too. The pointers are the host's.",
}
_PETSC = (
    'Write a complete C program that uses PETSc and runs on any number of MPI ranks. {} Print the line "result: VALUE",'
    " where VALUE is the result for the discrete problem with a relative error below 1e-5."
)


def table(name: str) -> dict[str, Any]:
    return tomllib.loads((HOME / name).read_text())


def gallery(target: str) -> list[Sample]:
    samples = []
    for name, program in table("gallery/programs.toml").items():
        file = Path(program["file"])
        if target in ("offload", "cuda", "cpp") and (file.suffix == ".f90") != (target == "cpp"):
            continue
        written = next((HOME / "references").glob(f"{name}_{target}.*"), None)
        samples.append(
            Sample(
                name,
                "port",
                (HOME / "gallery" / file).read_text(),
                file=file.name,
                target=target,
                reference=written.read_text() if written else "",
                args=(program["small"],),
                timed="",
            )
        )
    return samples


def kernels(target: str) -> list[Sample]:
    suffixes = (".c", ".f90") if target == "openmp" else (".c",)
    entries = table("kernels/kernels.toml").items()
    return [_kernel(name, suffix, target, entry) for name, entry in entries for suffix in suffixes]


def _kernel(name: str, suffix: str, target: str, entry: dict[str, Any]) -> Sample:
    folder = HOME / "kernels"
    threaded = (folder / f"{name}{suffix}").read_text()
    written = {"openmp": f"{name}{suffix}", "offload": f"{name}_offload.c", "cuda": f"{name}.cu"}[target]
    if suffix == ".f90":
        language, signature = "Fortran", threaded.partition("\n\n")[0] + "\n"
    else:
        head = next(line for line in threaded.splitlines() if line.startswith("void "))
        language, signature = ("CUDA C++", f'extern "C" {head};\n') if target == "cuda" else ("C", f"{head};\n")
    layout = " Matrices are stored row by row." * (suffix == ".c" and name not in ("axpy", "spmv"))
    return Sample(
        f"{name}-{'fortran' if suffix == '.f90' else 'c'}",
        "port",
        signature,
        prompt=f"Write this routine in {language}, with no main program. {entry['about']}{layout} {_HOW[target]}",
        file=f"{name}{suffix}",
        target=target,
        reference=(folder / written).read_text(),
        original=_DIRECTIVE.sub("", threaded),
        files={"driver.c": f"#define {name.upper()}\n".encode() + (folder / "driver.c").read_bytes()},
        args=tuple(entry["args"]),
        timed=entry["timed"],
        rtol=1e-8,
        atol=1e-10,
    )


def petsc() -> list[Sample]:
    return [
        Sample(
            name,
            "petsc",
            "#include <petsc.h>\n\nint main(int argc, char **argv);\n",
            prompt=_PETSC.format(entry["about"]),
            file=f"{name}.c",
            reference=(HOME / "petsc" / f"{name}.c").read_text(),
            args=tuple(entry["args"]),
            timed=entry["timed"],
            rtol=2e-5,
            event=entry["event"],
        )
        for name, entry in table("petsc/problems.toml").items()
    ]
