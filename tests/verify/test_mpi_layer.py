"""The profiling layer on collectives beyond the common ones."""

import pytest

import portwright

pytestmark = pytest.mark.slow

PROGRAM = """#include <mpi.h>
#define W MPI_COMM_WORLD
#define NO MPI_STATUS_IGNORE
int main(int argc, char **argv) {
  int rank, a[4] = {1, 2, 3, 4}, b[4] = {0}, ones[2] = {1, 1}, steps[2] = {0, 1}, two = 2;
  MPI_Request r; MPI_Comm made;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(W, &rank);
  %s
  MPI_Finalize();
}
"""
# The message that follows the nonblocking broadcast on one rank comes before it on the other.
RIGHT = """
  MPI_Reduce_scatter(a, b, ones, MPI_INT, MPI_SUM, W);
  if (b[0] != 2 * a[rank]) return 3;
  MPI_Ireduce_scatter_block(a, b, 2, MPI_INT, MPI_PROD, W, &r); MPI_Wait(&r, NO);
  if (b[1] != (rank ? 16 : 4)) return 4;
  MPI_Datatype types[2] = {MPI_INT, MPI_INT}; int bytes[2] = {0, sizeof(int)};
  MPI_Alltoallw(a, ones, bytes, types, b, ones, bytes, types, W);
  if (b[0] != a[rank] || b[1] != a[rank]) return 5;
  MPI_Cart_create(W, 1, &two, ones, 0, &made);
  MPI_Ineighbor_allgatherv(&rank, 1, MPI_INT, b, ones, steps, MPI_INT, made, &r); MPI_Wait(&r, NO);
  MPI_Comm_free(&made);
  if (b[0] != !rank || b[1] != !rank) return 6;
  if (rank) MPI_Recv(b, 1, MPI_INT, 0, 0, W, NO);
  MPI_Ibcast(a, 1, MPI_INT, 0, W, &r);
  if (!rank) MPI_Send(b, 1, MPI_INT, 1, 0, W);
  MPI_Wait(&r, NO);
#if MPI_VERSION >= 4
  if (rank) MPI_Bcast_c(a, 1, MPI_INT, 0, W); else MPI_Bcast(a, 1, MPI_INT, 0, W);
  if (rank) MPI_Recv_c(b, 1, MPI_INT, 0, 0, W, NO); else MPI_Send(b, 1, MPI_INT, 1, 0, W);
  if (rank) { MPI_Isendrecv(a, 1, MPI_INT, 0, 0, b, 1, MPI_INT, 0, 0, W, &r); MPI_Wait(&r, NO); }
  else MPI_Sendrecv(a, 1, MPI_INT, 1, 0, b, 1, MPI_INT, 1, 0, W, NO);
#endif
"""


def checked(tmp_path, body):
    (tmp_path / "p.c").write_text(PROGRAM % body)
    return portwright.check(tmp_path / "p.c", ranks=[2], timeout=20)


def test_right_use_gives_right_values_and_no_finding(tmp_path):
    report = checked(tmp_path, RIGHT)
    assert report.status == "clean" and "6 collectives" in report.checks[0].detail, report.checks


@pytest.mark.parametrize(
    ("body", "differs"),
    [
        ("MPI_Reduce_scatter(a, b, ones, MPI_INT, rank ? MPI_SUM : MPI_MAX, W);", "operation"),
        ("ones[1] += rank; MPI_Reduce_scatter(a, b, ones, MPI_INT, MPI_SUM, W);", "size"),
        ("MPI_Allreduce(a, b, 1, MPI_2INT, rank ? MPI_MINLOC : MPI_MAXLOC, W);", "operation"),
        ("MPI_Ibcast(a, 1, MPI_INT, rank, W, &r);\nMPI_Wait(&r, NO);", "root"),
        ("if (!rank) { MPI_Ibcast(a, 1, MPI_INT, 0, W, &r);\nMPI_Wait(&r, NO); }", "collective"),
        ("if (rank) MPI_Comm_split(W, 0, 0, &made);", "collective"),
    ],
)
def test_a_mismatch_is_found_at_its_call(tmp_path, body, differs):
    [finding] = checked(tmp_path, body).findings
    assert (finding.code, finding.line) == ("mismatched-collective", 9)
    assert finding.message.endswith(f"another {differs}")
