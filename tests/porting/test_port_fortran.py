"""Whole ports of ordinary Fortran programs, rebuilt and run as a user would."""

import subprocess

import pytest

import portwright

pytestmark = pytest.mark.slow


def output(source, *flags):
    subprocess.run(["gfortran", "-O1", *flags, source.name, "-o", "app"], cwd=source.parent, check=True)
    command = "ulimit -s 8192; OMP_NUM_THREADS=3 ./app"
    return subprocess.run(command, shell=True, cwd=source.parent, check=True, capture_output=True).stdout


def ported(tmp_path, text, name="t.f90"):
    (tmp_path / name).write_text(text)
    report = portwright.port(tmp_path / name, to="openmp", output=tmp_path / "out", keep="all", budget=0)
    assert (report.status, report.withdrawn) == ("verified", []), report.summary
    assert output(tmp_path / "out" / name, "-fopenmp") == output(tmp_path / name)
    return report


LARGE = """\
program main
  integer, parameter :: n = 1600
  integer :: grid(n, n), only_inside(n, n), total(4), i
  do i = 1, 4
    call column(i, total(i:), 1)
  end do
  do i = 1, n
    grid(:, i) = i
  end do
  call inside()
  print *, total, sum(grid(3, :)), fresh(1), fresh(2)
contains
  subroutine inside()
    only_inside = grid
    call column(5, only_inside, 1)
    total(1) = sum(only_inside(:, 1))
  end subroutine
  integer function fresh(k)
    type cell
      integer :: count = 0
    end type
    type(cell) :: cells(100000)
    cells(k)%count = 1
    fresh = sum(cells%count)
  end function
end program
subroutine column(k, x, m)
  integer x(m), work(3000000)
  work = k
  x(1) = sum(work(::k))
end subroutine
"""


def test_large_locals_stay_off_every_stack(tmp_path):
    report = ported(tmp_path, LARGE)
    assert {loop.line: loop.changed for loop in report.loops} == {4: False, 7: True}
    assert "large-locals" in [reason.code for reason in report.loops[0].reasons]
