"""Hand-written MPI against a serial original."""

import pytest

import portwright
from portwright.dialogue.judging import judge_answer
from support.answers import fenced

pytestmark = pytest.mark.slow

SERIAL = r"""#include <stdio.h>
#include <stdlib.h>
int main(int argc, char **argv) {
  long n = atoi(argv[1]), sum = 0;
  for (long i = 0; i < n; i++)
    sum += i * i % 7;
  printf("%ld\n", sum);
}
"""
PORT = r"""#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
int main(int argc, char **argv) {
  int rank, size;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  long n = atoi(argv[1]), own = 0, sum = 0;
  for (long i = rank * n / size; i < (rank + 1) * n / size; i++)
    own += i * i % 7;
  for (int step = 0; step < size; step++) {
    MPI_Sendrecv_replace(&own, 1, MPI_LONG, (rank + 1) % size, 0, MPI_ANY_SOURCE, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    sum += own;
  }
  if (rank == 0)
    printf("on %d ranks\n%ld\n", size, sum);
  MPI_Finalize();
}
"""


@pytest.fixture(autouse=True)
def serial(tmp_path, monkeypatch):
    (tmp_path / "sum.c").write_text(SERIAL)
    monkeypatch.chdir(tmp_path)


def verified(tmp_path, text, **options):
    (tmp_path / "port.c").write_text(text)
    return portwright.verify("sum.c", "port.c", args="1000", **options)


def test_a_models_port_passes_in_the_sandbox():
    found = judge_answer("sum.c", fenced(PORT), "mpi", args="1000", ranks=[1, 3], timed=True)
    assert found.passed and found.share > 0.9 and found.timings, found.detail
    checks = {check.name: check.detail for check in found.report.checks if check.status == "passed"}
    assert "9 messages of 72 bytes" in checks["ranks"] and {"sanitizers", "coverage", "unseen"} <= checks.keys()


def test_a_model_that_only_starts_mpi_is_off_target():
    lazy = PORT.replace("rank * n / size", "0").replace("(rank + 1) * n / size", "n").replace("sum += own", "sum = own")
    assert judge_answer("sum.c", fenced(lazy), "mpi", args="1000", ranks=[1, 2]).outcome == "off-target"


def test_a_lost_remainder_shows_on_three_ranks(tmp_path):
    report = verified(tmp_path, PORT.replace("* n / size", "* (n / size)"), ranks=[3])
    assert (report.status, report.difference.setting) == ("different", "3 ranks")


def test_a_fault_of_mpi_counts_though_the_output_agrees(tmp_path):
    stray = "  MPI_Send(&n, 1, MPI_LONG, 0, 9, MPI_COMM_WORLD);\n  MPI_Finalize"
    report = verified(tmp_path, PORT.replace("  MPI_Finalize", stray), ranks=[2])
    assert report.status == "different"
    assert [(each.code, each.line, each.side) for each in report.findings] == [("unmatched-message", 18, "port")]


def test_check_passes_over_a_number_of_ranks_that_the_program_refuses(tmp_path):
    (tmp_path / "port.c").write_text(
        PORT.replace("  long n =", "  if (size % 2) MPI_Abort(MPI_COMM_WORLD, 4);\n  long n =")
    )
    report = portwright.check("port.c", args="10", ranks=[2, 3])
    assert report.status == "clean" and "on 3 ranks with 10, it exited with status 4" in report.checks[0].detail
    assert portwright.check("port.c", args="10", ranks=[3]).status == "undecided"
