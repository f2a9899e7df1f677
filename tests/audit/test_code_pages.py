"""Each page's example is checked as a user would check it."""

import re
from pathlib import Path

import pytest

import portwright
from portwright.audit.codes import CODES
from portwright.verify.cuda import REMEDIES
from portwright.verify.mpi import inspecting
from support.auditing import assert_compiles, certain_faults, git_apply

DOCS = Path(__file__).parents[2] / "docs"
SUFFIXES = {"c": ".c", "fortran": ".f90", "cuda": ".cu"}
WITH_DETECTOR = {"loop-dependence", "unsafe-nowait", "missing-private", "missing-reduction"}
RUN = {*WITH_DETECTOR, "data-race", "wrong-map", "shared-race"}


def example(code, folder):
    page = (DOCS / "codes" / f"{code}.md").read_text()
    language, text = re.search(r"```(\w+)\n(.*?)```", page, re.DOTALL).groups()
    path = folder / f"example{SUFFIXES[language]}"
    path.write_text(text)
    return path, "\n\nThe diff " in page


def test_every_code_has_a_page_that_the_manual_links():
    codes = {*CODES, *REMEDIES, *inspecting.REMEDIES}
    assert {page.stem for page in (DOCS / "codes").iterdir()} == codes
    assert set(re.findall(r"\(codes/([\w-]+)\.md\)", (DOCS / "codes.md").read_text())) == codes


@pytest.mark.parametrize("code", sorted(CODES.keys() - RUN))
def test_the_analysis_alone_finds_the_example(code, tmp_path):
    path, promises_fix = example(code, tmp_path)
    assert_compiles(path)
    _, faults = certain_faults(tmp_path, path.read_text(), path.name)
    assert [(fault.code, bool(fault.fix)) for fault in faults] == [(code, promises_fix)]


@pytest.mark.slow
@pytest.mark.parametrize("code", sorted(RUN))
def test_the_example_gives_one_finding_and_its_fix_removes_it(code, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    path, promises_fix = example(code, tmp_path)
    (finding,) = portwright.check(path).findings
    others = {"data-race": ["detector"], "wrong-map": ["analysis", "device"], "shared-race": ["emulator"]}
    assert (finding.code, finding.found_by) == (code, others.get(code, ["analysis", "detector"]))
    if path.suffix != ".cu":
        assert bool(finding.fix) == promises_fix
    if finding.fix:
        git_apply(tmp_path, finding.fix.encode())
        assert portwright.check(path).status == "clean"


@pytest.mark.slow
@pytest.mark.parametrize("code", sorted(inspecting.REMEDIES))
def test_each_mpi_example_gives_its_finding_at_its_call(code, tmp_path):
    path, _ = example(code, tmp_path)
    (finding,) = portwright.check(path, ranks=2).findings
    assert (finding.code, finding.found_by) == (code, ["ranks"])
    call = {"deadlock": "MPI_Recv", "mismatched-collective": "mpi_reduce"}.get(code, "MPI_Send")
    assert ("MPI_Init" if code == "missing-finalize" else call) in finding.text


@pytest.mark.slow
def test_a_rank_that_a_signal_ends_is_reported_at_the_start(tmp_path):
    path, _ = example("rank-crash", tmp_path)
    text = re.sub(r"MPI_Send\(.*\);", "raise(SIGSEGV);", path.read_text())
    path.write_text(f"#include <signal.h>\n{text}")
    (finding,) = portwright.check(path, ranks=2).findings
    assert finding.code == "rank-crash" and "MPI_Init" in finding.text
