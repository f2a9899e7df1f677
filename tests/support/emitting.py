"""Applies the compiler engine's directives to a program, and runs the result against the original."""

import os
import re
import subprocess
from dataclasses import dataclass
from pathlib import Path

from portwright.analysis.program import Analysis
from portwright.engines.compiler import CompilerEngine
from portwright.run import toolchain
from portwright.runtime import header
from portwright.source.edits import Edit, apply_edits
from portwright.source.files import Language, decode
from portwright.source.options import Options
from support.parsing import parse, unit_for

TRACE = """
#include <stdio.h>
void pw_trace(int k) { fprintf(stderr, "ran %d\\n", k); }
void pw_trace_(int *k) { pw_trace(*k); }
"""


def engine_for(tmp_path, text, name="t.c", flags=(), **options):
    options = Options(**{"keep": "all", "directives_only": True, **options})
    return CompilerEngine(Analysis(parse(tmp_path, text, name, flags), options), options)


@dataclass
class Port:
    path: Path
    flags: tuple
    proposals: list

    @property
    def labels(self):
        return list(dict.fromkeys(candidate.label for _, candidates in self.proposals for candidate in candidates))

    def data(self, label=None, traced=False):
        """Each region's candidate with that label, or else its first; traces carry the region's number."""
        edits = []
        for number, (region, candidates) in enumerate(self.proposals):
            candidate = next((c for c in candidates if c.label == label), candidates[0])
            text = re.sub(r"(?i)(?<=pw_trace\()\d+", str(number), candidate.traced) if traced else candidate.text
            edits += [Edit(region.span.file, region.span.start, region.span.end, text), *candidate.support]
        return apply_edits(self.path.read_bytes(), edits)

    def text(self, label=None):
        return decode(self.data(label))

    def function(self, name, label=None):
        """The new text of one function's regions."""
        chosen = (candidates for region, candidates in self.proposals if region.function.name == name)
        return "\n".join(next((c for c in candidates if c.label == label), candidates[0]).text for candidates in chosen)

    def _write_headers(self, folder):
        for name in {name for _, candidates in self.proposals for c in candidates for name in c.headers}:
            (folder / name).write_bytes(header(name))

    def compile(self, data, flags=(), family="gcc", traced=False):
        folder = self.path.parent / "build"
        folder.mkdir(exist_ok=True)
        (folder / self.path.name).write_bytes(data)
        self._write_headers(folder)
        language = unit_for(self.path).language
        command = [toolchain.require(language, family), "-O1", *self.flags, *flags, self.path.name, "-o", "program"]
        if traced:
            (folder / "trace.c").write_text(TRACE)
            subprocess.run(["gcc", "-c", "trace.c"], cwd=folder, check=True)
            (folder / "trace.h").write_text('extern "C" ' * (language is Language.CPP) + "void pw_trace(int);\n")
            command += ["trace.o", *(["-include", "trace.h"] if language is not Language.FORTRAN else [])]
        return subprocess.run([*command, "-lm"], cwd=folder, capture_output=True, text=True, errors="replace")

    def run(self, data, flags=(), family="gcc", traced=False, threads=(1,)):
        built = self.compile(data, flags, family, traced)
        assert built.returncode == 0, built.stderr + decode(data)
        results = []
        for count in threads:
            env = {**os.environ, "OMP_NUM_THREADS": str(count), "OMP_WAIT_POLICY": "passive"}
            program = self.path.parent / "build" / "program"
            results.append(subprocess.run([program], env=env, capture_output=True, text=True, timeout=60))
            assert results[-1].returncode == 0, results[-1].stderr + decode(data)
        return results

    def check(self, flags=(), warnings=()):
        """Every variant prints what the original does. Returns the functions whose first candidates ran."""
        expected = self.run(self.path.read_bytes(), flags)[0].stdout
        assert expected.strip()
        openmp = [*flags, "-fopenmp"]
        traced = self.run(self.data(traced=True), openmp, traced=True, threads=(1, 2, 3, 7))
        results = traced + self.run(self.data(), flags) + self.run(self.data(), [*openmp, *warnings], threads=(2, 5))
        if unit_for(self.path).language is not Language.FORTRAN:
            results += self.run(self.data(traced=True), openmp, "clang", traced=True, threads=(3,))
        for label in self.labels[1:]:
            results += self.run(self.data(label, traced=True), [*openmp, "-O2"], traced=True, threads=(3,))
        for result in results:
            for got, wanted in zip(result.stdout.splitlines(), expected.splitlines(), strict=True):
                assert got == wanted, f"{got[:200]} in place of {wanted[:200]}"
        return {self.proposals[int(n)][0].function.name for n in re.findall(r"ran (\d+)", traced[0].stderr)}

    def races(self):
        """What the race detector says about the first candidates, without their thresholds."""
        detector, folder = toolchain.race_detector(), self.path.parent / "build"
        fortran = unit_for(self.path).language is Language.FORTRAN
        flags = ["-fopenmp", "-fsanitize=thread"]
        built = self.compile(self.data(traced=True), [*flags, "-c"], "gcc" if fortran else "clang", traced=True)
        assert built.returncode == 0, built.stderr
        link = [toolchain.require(Language.CPP, "clang"), *flags, "program", "trace.o", "-lgfortran", "-o", "raced"]
        subprocess.run(link, cwd=folder, check=True)
        env = {**os.environ, **detector.env, "OMP_NUM_THREADS": "3", "OMP_WAIT_POLICY": "passive"}
        result = subprocess.run([*detector.prefix, "./raced"], cwd=folder, env=env, capture_output=True, text=True)
        assert "ran 0" in result.stderr
        return re.findall(r"SUMMARY: .*", result.stderr)

    def is_stable(self):
        """Whether porting the port changes nothing."""
        again = self.path.parent / "again"
        again.mkdir(exist_ok=True)
        self._write_headers(again)
        return not any(port(again, self.data(label), self.path.name, self.flags).proposals for label in self.labels[:2])


def port(tmp_path, text, name="t.c", flags=(), **options):
    engine = engine_for(tmp_path, text, name, flags, **options)
    proposals = [(region, list(engine.propose(region, restructure=False))) for region in engine.regions()]
    return Port(tmp_path / name, tuple(flags), [(region, candidates) for region, candidates in proposals if candidates])
