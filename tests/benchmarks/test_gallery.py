import subprocess
import tomllib
from pathlib import Path

import pytest

from portwright.run import toolchain
from support.parsing import unit_for

BENCHMARKS = Path(__file__).parents[2] / "benchmarks"
GALLERY = BENCHMARKS.parent / "src" / "portwright" / "lab" / "evaluation" / "tasks" / "gallery"
PROGRAMS = tomllib.loads((GALLERY / "programs.toml").read_text())


def test_the_list_names_every_program():
    sources = {path.name for path in GALLERY.iterdir() if path.suffix in (".c", ".cpp", ".f90")}
    assert {program["file"] for program in PROGRAMS.values()} == sources


@pytest.mark.parametrize("name", PROGRAMS)
def test_a_program_passes_its_own_check(tmp_path, name):
    source = GALLERY / PROGRAMS[name]["file"]
    compiler = toolchain.require(unit_for(source).language, "gcc")
    subprocess.run([compiler, source, "-o", name, "-lm"], cwd=tmp_path, check=True)
    run = subprocess.run([tmp_path / name, *PROGRAMS[name]["small"].split()], capture_output=True, text=True)
    assert (run.returncode, run.stdout.splitlines()[-1]) == (0, "PASS")
