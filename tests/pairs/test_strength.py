"""`verify --strength` tells a weak input from a good one."""

from pathlib import Path

import pytest

from portwright.api import verifying
from portwright.pairs.schedules import rescheduled
from portwright.report.verification import verification_lines

PROGRAM = """#include <stdio.h>
long a[9][9], b[9][9];
int main(void) {
    int i, j, skew = %d;
    for (i = 0; i < 9; i++)
        for (j = 0; j < 9; j++) a[i][j] = 1 + i + j + skew * i;
    %s
    for (i = 0; i < 8; i++)
        for (j = 0; j < 8; j++)
            b[i][j] = 2 * a[i][j];
    for (i = 0; i < 81; i++) printf("%%ld\\n", b[i / 9][i %% 9]);
}
"""
DIRECTIVE = "#pragma omp parallel for private(j)"


def verified(folder, skew, directive=DIRECTIVE, **options):
    for name, text in (("original.c", ""), ("port.c", directive)):
        (folder / name).write_text(PROGRAM % (skew, text))
    return verifying.verify(folder / "original.c", folder / "port.c", strength=True, **options)


@pytest.mark.slow
def test_a_symmetric_input_masks_swapped_indices_and_a_skewed_one_shows_them(tmp_path):
    weak = verified(tmp_path, 0, faults=4)
    outcomes = {fault.kind: fault.outcome for fault in weak.strength.faults}
    assert outcomes.pop("swapped-indices") == "masked" and weak.status == "same"
    assert len(outcomes) == 3 and set(outcomes.values()) <= {"caught", "crashed"}
    text = "\n".join(line.plain for line in verification_lines(weak))
    assert "port.c:10: `" in text and "not symmetric" in text and "1 masked" in text
    good = verified(tmp_path, 10, faults=4).strength
    assert [fault.change for fault in good.faults] == [fault.change for fault in weak.strength.faults]
    assert (good.caught + good.crashed, good.masked, good.discarded) == (4, 0, 0)
    assert (tmp_path / "port.c").read_text().count("private(j)") == 1


@pytest.mark.slow
def test_nothing_is_planted_in_a_port_that_already_differs(tmp_path):
    report = verified(tmp_path, 0, "a[1][1]++;")
    assert report.status == "different" and report.strength is None and "only planted" in report.notes[-1]


def test_a_dynamic_loop_is_dealt_out_in_turn_so_that_a_dropped_clause_races():
    edited = rescheduled({Path("t.c"): b"#pragma omp parallel for schedule(dynamic)\n"})
    assert edited == {"t.c": b"#pragma omp parallel for schedule(runtime)\n"}
