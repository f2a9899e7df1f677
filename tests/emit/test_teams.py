"""One parallel region around a time loop."""

from support.c_prelude import PRELUDE
from support.emitting import port

TEAM = "one team around the time loop"


def teamed(ported):
    """Only the regions that can have one team, with that candidate first."""
    proposals = ((region, [c for c in found if c.label == TEAM]) for region, found in ported.proposals)
    ported.proposals = [(region, found) for region, found in proposals if found]
    return ported


def test_threads_stay_together_through_swaps_sums_and_exits(tmp_path):
    ported = port(
        tmp_path,
        PRELUDE
        + r"""
double relax(int steps, int n, double *a, double *b, double limit)
{
    double change = -1;
    int t, i;
    for (t = 0; t < steps; t++) {
        for (i = 1; i < n - 1; i++) b[i] = a[i - 1] - a[i + 1] + t;
        change = 0;
        b[0] = t;
        for (i = 1; i < n - 1; i++) change += fabs(b[i] - a[i]);
        if (change > limit) break; /* diverged */
        double *old = a;
        a = b, b = old;
    }
    return change;
}
int index_kept(int n)
{
    int t;
    for (t = 0; t < n; t++) {
        for (int i = 0; i < 99; i++) x[i] += y[i + 1];
        for (int i = 0; i < 99; i++) y[i] -= x[i];
    }
    return t;
}
void bound_changes(int n)
{
    for (int t = 0; t < n; t++) {
        for (int i = 0; i < 99; i++) x[i] += y[i + 1];
        for (int i = 0; i < 99; i++) y[i] -= x[i];
        if (x[0] > 3) n--;
    }
}
void name_outlives_its_step(int n)
{
    for (int t = 0; t < n; t++) {
        double first = x[0];
        for (int i = 0; i < 99; i++) x[i] += first;
        for (int i = 0; i < 99; i++) y[i] -= x[i + 1];
    }
}
void skips(int n)
{
    for (int t = 0; t < n; t++) {
        for (int i = 0; i < 99; i++) x[i] += y[i + 1];
        if (x[0] > 3) continue;
        for (int i = 0; i < 99; i++) y[i] -= x[i];
    }
}
void prints(int n)
{
    for (int t = 0; t < n; t++) {
        for (int i = 0; i < 99; i++) x[i] += y[i + 1];
        puts("step");
        for (int i = 0; i < 99; i++) y[i] -= x[i];
    }
}
int main(void)
{
    show("start", 0);
    show("apart", relax(9, 500, x, y, 1e99));
    show("left early", relax(30, 500, x, y, 1e5));
    show("overlapping", relax(3, 20, x, x + 1, 1e99));
    show("no step", relax(0, 500, 0, 0, 0));
    return 0;
}
""",
    )
    assert {region.function.name for region, _ in teamed(ported).proposals} == {"relax"}
    assert ported.function("relax").count("omp parallel") == 1
    assert ported.check() == {"relax"}
    assert ported.races() == []
    always_overlapping = ported.data(traced=True).replace(b"500, x, y", b"20, x, x + 1")
    assert "ran" not in ported.run(always_overlapping, ["-fopenmp"], traced=True, threads=(2,))[0].stderr
    assert "relax" not in {r.function.name for r, _ in port(tmp_path / "build", ported.data()).proposals}


def test_fortran_time_loops_keep_indices_that_are_needed_later(tmp_path):
    ported = port(
        tmp_path,
        """subroutine relax(steps, n, a, b, total)
  integer :: steps, t
  real(8) :: a(n), b(n), total
  do t = 1, steps
    do i = 2, n - 1
      b(i) = a(i - 1) - a(i + 1) + t
    end do
    total = 0
    do k = 2, 4
      b(k) = b(k - 1) + 1
    end do
    do i = 1, n
      a(i) = b(i)
      total = total + abs(b(i))
    end do
    if (total > 1e6) exit
  end do
end
subroutine last_index(n, a, b, k)
  real(8) :: a(n), b(n)
  do it = 1, 3
    do i = 2, n
      b(i) = a(i - 1)
    end do
    do k = 2, 4
      b(k) = b(k - 1) + 1
    end do
    do i = 2, n
      a(i) = b(i - 1)
    end do
  end do
end
program main
  real(8) :: a(300), b(300), total
  a = [(mod(i * i, 7), i = 1, 300)]
  b = 0
  call relax(40, 300, a, b, total)
  call last_index(300, a, b, k)
  print *, total, k, a
end
""",
        "t.f90",
    )
    assert {region.function.name for region, _ in teamed(ported).proposals} == {"relax"}
    assert ported.check() == {"relax"}
    assert ported.races() == []
