"""A work array that each iteration sweeps in a direction of its own."""

import pytest

from support.emitting import port
from support.verdicts import describe, marked_loop

FORTRAN = """subroutine sweep(n, mu, psi, total)
  real(8) :: mu(9), psi(0:n + 1), total(n)
  integer :: step, first, last
  do m = 1, 9  ! HERE
    step = merge(1, {down}, mu(m) > 0)
    first = merge(1, n, step > 0)
    last = merge(n, {end}, step > 0)
    do i = first, last, step
      {store} psi(i) = psi({upwind}) * mu(m) + i
      total(i) = total(i) + psi(i)
    end do
  end do
end
"""
UPWIND = {"down": -1, "end": 1, "upwind": "i - step", "store": ""}


def test_a_sweep_that_reads_upwind_gets_a_copy(tmp_path):
    main = """program t
  real(8) :: mu(9) = [1, -1, -2, 3, 2, -1, 0, 2, -3], psi(0:13) = 5, total(12) = 0
  call sweep(12, mu, psi, total)
  print *, psi, total
  call sweep(11, -mu, psi, total)
  print *, psi, total
end
"""
    source = FORTRAN.format(**UPWIND) + main
    assert "first-last-heap(psi)" in describe(marked_loop(tmp_path, source, "t.f90"))
    assert port(tmp_path, source, "t.f90").check() == {"sweep"}


@pytest.mark.parametrize(
    "change",
    [
        {"upwind": "i + step"},
        {"upwind": "i - 1"},
        {"upwind": "i - merge(1, -1, mu(m) > 1)"},
        {"down": -2},
        {"end": 2},
        {"store": "if (mu(m) < 3)"},
    ],
    ids=["downwind", "fixed side", "another choice", "skips", "stops short", "conditional"],
)
def test_near_misses_stay_serial(tmp_path, change):
    assert marked_loop(tmp_path, FORTRAN.format(**UPWIND | change), "t.f90").verdict in ("serial", "unknown")
