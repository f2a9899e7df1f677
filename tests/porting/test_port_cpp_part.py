"""`port --to cpp --only`, which leaves the rest in Fortran."""

import subprocess

import pytest

import portwright
from portwright.source.errors import InputError
from support.folders import write_files

pytestmark = pytest.mark.slow

FILES = {
    "fields.f90": """\
module fields
  implicit none
  integer, parameter :: levels = 3
  real(8) :: weights(0:levels) = [1, 2, 3, 4]
  integer :: calls = 0
contains
  subroutine blend(grid, label, shift)
    real(8), intent(inout) :: grid(:, :)
    character(*), intent(out) :: label
    real(8), intent(in), optional :: shift
    ! Weigh, then shift.
    grid = grid*weights(levels) + half(grid(1, 1))
    if (present(shift)) grid = grid + shift
    calls = calls + 1
    write (label, '(a, i2)') 'call', calls
  end subroutine
  pure real(8) function half(x)
    real(8), intent(in) :: x
    half = x/2
  end function
  subroutine report
    print *, calls, half(3d0)
  end subroutine
end module
""",
    "old.f": """\
      COMPLEX FUNCTION TWIST(N, VALUES, ISNEGATIVE, ALONGNAME, ANOTHER)
      LOGICAL ISNEGATIVE
      REAL VALUES(N)
      COMMON /STATE/ SCALE, COUNT
      COUNT = COUNT + 1
      CALL NOTE(N + 1)
      ISNEGATIVE = VALUES(N) .LT. 0
      TWIST = CMPLX(VALUES(1)*SCALE, ALONGNAME - ANOTHER)
      END
      SUBROUTINE NOTE(K)
      PRINT *, 'note', K
      END
""",
    "main.f90": """\
program main
  use fields
  real(8) :: grid(3, 2)
  character(8) :: label
  complex :: twist, z
  logical :: negative
  common /state/ scale, count
  grid = reshape([1, 2, 3, 4, 5, 6], [3, 2])
  weights(3) = 10
  scale = 2
  call blend(grid(1:3:2, :), label)
  call blend(grid, label, shift=0.5d0)
  z = twist(2, [1., -1.], negative, 5., 3.)
  print *, grid, label, z, negative, count
  call report
end program
""",
}


def test_chosen_procedures_move_and_share_data_with_the_rest(tmp_path):
    write_files(tmp_path / "in", FILES)
    out = tmp_path / "out"
    report = portwright.port([tmp_path / "in"], to=["cpp"], only=["blend", "TWIST"], output=out)
    assert (report.status, report.summary) == ("verified", "3 procedures translated to C++")
    assert (out / "main.f90").read_text() == FILES["main.f90"]
    assert "bind(C)" in (out / "old.f").read_text()
    assert "COUNT + 1" not in (out / "old.f").read_text()
    assert "// Weigh, then shift." in (out / "fields.cpp").read_text()
    build = "gfortran -w fields.f90 old.f main.f90 fields.cpp old.cpp -lstdc++ -o mixed && ./mixed"
    assert b"call 2" in subprocess.run(build, shell=True, cwd=out, capture_output=True, check=True).stdout


@pytest.mark.parametrize(("name", "message"), [("report", r"fields.f90:22: input or output"), ("gone", "is named")])
def test_what_cannot_move_alone_is_refused(tmp_path, name, message):
    write_files(tmp_path, FILES)
    with pytest.raises(InputError, match=message):
        portwright.port([tmp_path], to=["cpp"], only=[name])
