"""The tree keeps what the analysis needs to judge loops around each Fortran construct."""

from pathlib import Path

from support.verdicts import loops_of


def test_each_construct_gives_the_verdict_written_beside_it(tmp_path):
    text = Path(__file__).with_name("fortran_constructs.f90").read_text()
    lines = enumerate(text.splitlines(), 1)
    expected = {number: line.endswith("parallel") for number, line in lines if line.endswith(("parallel", "ordered"))}
    found = {facts.loop.span.line: facts.verdict == "parallel" for facts in loops_of(tmp_path, text, "t.f90")}
    assert found == expected
