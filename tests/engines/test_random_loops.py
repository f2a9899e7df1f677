"""Whatever the engine proposes for random loop nests must compute what they did, without a race.

PORTWRIGHT_FUZZ=first:count runs other seeds.
"""

import os
import subprocess

import pytest

from portwright import runtime
from portwright.analysis.program import Analysis
from portwright.engines.compiler import CompilerEngine
from portwright.run import toolchain
from portwright.source.edits import Edit, apply_edits
from portwright.source.files import Language
from portwright.source.options import Options
from support import random_loops
from support.parsing import parse

FIRST, COUNT = map(int, os.environ.get("PORTWRIGHT_FUZZ", "0:40").split(":"))
BATCH = 40
DRIVER_FLAGS = {"c": ["-DALIASES=4", "-DLOWER_BOUND=0"], "f90": ["-DALIASES=1", "-DLOWER_BOUND=-999"]}


def outputs(folder, language, text, count):
    detector, clang = toolchain.race_detector(), toolchain.require(Language.C, "clang")
    (folder / f"kernels.{language}").write_bytes(text)
    (folder / "portwright.h").write_bytes(runtime.header("portwright.h"))
    (folder / "driver.c").write_text(random_loops.DRIVER)
    flags = ["-O1", "-g", "-fwrapv", "-fopenmp", "-fsanitize=thread"]
    names = ",".join(f"f{n}" for n in range(count))
    compiler = (
        [clang, "-Wno-implicit-function-declaration"] if language == "c" else ["gfortran", "-ffree-line-length-0"]
    )
    for command in (
        [*compiler, *flags, "-c", f"kernels.{language}"],
        [clang, "-O2", f"-DNAMES={names}", *DRIVER_FLAGS[language], "-c", "driver.c"],
        [clang, *flags, "driver.o", "kernels.o", "-lgfortran", "-o", "run"],
    ):
        built = subprocess.run(command, cwd=folder, capture_output=True, text=True)
        assert built.returncode == 0, built.stderr[:2000]
    env = {**os.environ, **detector.env, "OMP_NUM_THREADS": "3", "OMP_WAIT_POLICY": "passive"}
    ran = subprocess.run([*detector.prefix, "./run"], cwd=folder, env=env, capture_output=True, text=True)
    assert ran.returncode == 0, ran.stderr[:3000]
    return ran.stdout.splitlines()


@pytest.mark.slow
@pytest.mark.parametrize("first", range(FIRST, FIRST + COUNT, BATCH))
@pytest.mark.parametrize("language", ["c", "f90"])
def test_every_candidate_agrees_with_its_original(tmp_path, language, first):
    text = random_loops.program(language, range(first, first + BATCH)).encode()
    options = Options(keep="all")
    engine = CompilerEngine(Analysis(parse(tmp_path, text, f"t.{language}"), options), options)
    proposals = {region: list(engine.propose(region, True)) for region in engine.regions()}
    assert sum(map(bool, proposals.values())) >= BATCH // 3
    expected = outputs(tmp_path, language, text, BATCH)
    for choice in (0, 1, 2, -2):
        edits = []
        for region, candidates in filter(lambda item: item[1], proposals.items()):
            candidate, span = candidates[choice % len(candidates)], region.span
            edits += [*candidate.support, Edit(span.file, span.start, span.end, candidate.traced)]
        assert outputs(tmp_path, language, apply_edits(text, edits), BATCH) == expected
