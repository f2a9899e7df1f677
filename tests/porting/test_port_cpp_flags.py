"""`port --to cpp` under flags that change what the Fortran means."""

import subprocess

import pytest

import portwright
from portwright.source.errors import InputError
from support.folders import write_files

pytestmark = pytest.mark.slow

UNSET = """\
module shared
  integer :: of_module
end module
program unset
  use shared
  integer :: k, row(2), partly(300), in_common
  integer(1) :: small
  real(16) :: wide
  complex(8) :: z
  logical :: flag
  character(3) :: word, words(2)
  common /c/ in_common
  data partly(2) /4/
  print *, k, row, small, wide, z, flag, ichar(word(3:3)), ichar(words(2)(3:3)), implied
  print *, of_module, in_common, partly(1:2)
  do i = 2, 3
    call again(i)
    call first
    block
      real :: inner(2), one
      print *, inner, one, unassigned()
      inner = 1
      one = 1
    end block
  end do
contains
  function unassigned() result(r)
    real :: r(2)
    r(1) = 1
  end function
end program
subroutine again(n)
  integer, save :: kept, all_kept(2)
  real :: automatic(n), large(100000)
  character(n) :: text
  character(2), save :: kept_text(2)
  print *, kept, all_kept, local, automatic, large(7), ichar(text(n:n)), ichar(kept_text(2)(2:2))
  kept = kept + 1
  all_kept = all_kept + 1
  local = 1
  automatic = 1
  large = 1
  text = 'abc'
end subroutine
subroutine first
  integer :: pair(2)
  print *, pair, lone
  pair = 1
  lone = 1
end subroutine
"""


@pytest.mark.parametrize(
    "flags",
    [
        "-finit-real=nan -finit-integer=-7 -finit-logical=true -finit-character=65",
        "-finit-integer=3 -finit-local-zero -finit-real=-inf",
    ],
)
def test_variables_start_with_the_values_that_the_flags_give(tmp_path, flags):
    source = write_files(tmp_path, {"unset.f90": UNSET}) / "unset.f90"
    report = portwright.port(source, to="cpp", flags=["-O0", *flags.split()], exact=True)
    assert report.status == "verified", report.summary


def test_initial_components_are_refused(tmp_path):
    text = "type t\ninteger :: n\nend type\ntype(t) :: x\nprint *, x%n\nend\n"
    with pytest.raises(InputError, match=r"a.f90:4: .*-finit-derived"):
        portwright.port(write_files(tmp_path, {"a.f90": text}), to="cpp", flags=["-finit-derived", "-finit-local-zero"])


SIZED = """\
#ifndef STEPS
#define STEPS 2
#endif
#define FIXED 3
subroutine fill(total)
  integer :: total, a(CELLS)
  a = STEPS * FIXED
#ifdef LOUD
  a = 0
#endif
  total = sum(a)
end subroutine
program sized
  call fill(k)
  print '(i0)', k
end program
"""


def build(folder, command):
    return subprocess.run(f"{command} && ./a.out", shell=True, cwd=folder, capture_output=True, text=True)


def test_a_translation_refuses_other_values_of_its_macros(tmp_path):
    out = tmp_path / "out"
    report = portwright.port(write_files(tmp_path / "in", {"s.F90": SIZED}), to="cpp", flags=["-DCELLS=10"], output=out)
    assert any(note.endswith("CELLS=10, FIXED=3, LOUD undefined, STEPS=2.") for note in report.notes)
    for same in ("", "-DCELLS=10 -DSTEPS=2 -DFIXED=9"):
        assert build(out, f"g++ -std=c++17 {same} s.cpp").stdout == "60\n"
    for other in ("-DCELLS=20", "-DSTEPS=3", "-DLOUD"):
        assert "translate the Fortran again" in build(out, f"g++ -std=c++17 -E {other} s.cpp").stderr


def test_a_translation_builds_with_the_flags_of_the_fortran(tmp_path):
    files = {"s.F90": "call show(N * T)\nend\n", "show.f90": "subroutine show(k)\n  print '(i0)', k\nend\n"}
    source = write_files(tmp_path / "in", files)
    portwright.port(source, to="cpp", flags=["-DN=10", "-DT=2"], output=tmp_path / "out")
    assert build(tmp_path / "out", "g++ -std=c++17 -DN=10 -DT=2 s.cpp show.cpp").stdout == "20\n"


def test_the_fortran_beside_a_translation_refuses_them_too(tmp_path):
    out, folder = tmp_path / "out", write_files(tmp_path / "in", {"s.F90": SIZED})
    assert portwright.port(folder, to="cpp", only=["fill"], flags=["-DCELLS=10"], output=out).status == "verified"
    assert build(out, "gfortran -DCELLS=10 s.F90 s.cpp -lstdc++").stdout == "60\n"
    assert "with CELLS=10" in build(out, "gfortran -DCELLS=20 -c s.F90").stderr
    (out / "s.F90").write_text((out / "s.F90").read_text().replace("define FIXED 3", "define FIXED 4"))
    assert "with FIXED=3" in build(out, "gfortran -DCELLS=10 -c s.F90").stderr


def test_a_macro_that_moves_with_the_code_is_not_asked_of_the_fortran(tmp_path):
    text = SIZED.replace("  total = sum(a)", "#define TWICE(x) (2 * (x))\n  total = TWICE(sum(a))")
    folder = write_files(tmp_path / "in", {"s.F90": text})
    assert portwright.port(folder, to="cpp", only=["fill"], flags=["-DCELLS=10"]).status == "verified"
