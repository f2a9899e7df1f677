"""Generated callers of Fortran procedures run every loop, and show what each one writes."""

import re

import pytest

from portwright.analysis.program import Analysis
from portwright.front.load import load_program
from portwright.run.project import open_project
from portwright.source.options import Options
from portwright.verify.harness import generate_harness

# Each `+1`, unspaced, is a place where a wrong port must change the output.
OLD = """\
      subroutine scale(trans, m, n, alpha, a, lda, x, incx, twice)
      character trans
      logical twice
      double precision alpha, a(lda, *), x(*)
      complex z
      common /work/ k, z(50), total
      if (lda .lt. max(1, m)) stop 3
      if (trans .eq. 'N' .and. alpha .eq. 0) then
         do 10 j = 1, n
         do 10 i = 1, m
   10    a(i, j) = a(i, j)+1
      else if (trans .eq. 'T' .and. .not. twice) then
         do 20 i = 1, m
   20    x(1 + (i - 1) * incx) = alpha+1
      end if
      do 30 i = 1, k
   30 z(i) = z(i) * total+1
      end
      real function gather(n, x, map)
      real x(n)
      integer map(n)
      gather = 0
      do 10 i = 1, n
   10 gather = gather + x(map(i))+1
      end
"""
MODERN = """\
module fields
  implicit none
  private
  public :: grid, relax, blend, table, doubled
  type grid
    integer :: nx, ny
    real(8), allocatable :: u(:, :)
    real(8), pointer :: weights(:)
  end type
  real(8), allocatable :: table(:)
  interface blend
    module procedure blend_real
  end interface
contains
  subroutine relax(g, out)
    class(grid), intent(inout) :: g
    real(8), allocatable :: out(:)
    integer :: i
    allocate(out(g%nx))
    do i = 1, g%nx
      out(i) = g%weights(i)+1
      table(i) = out(i)+1
    end do
    call halo(g)
  end subroutine
  subroutine halo(g)
    class(grid) :: g
    integer :: j
    do j = 1, g%ny
      g%u(0, j) = g%u(g%nx + 1, j)+1
    end do
  end subroutine
  subroutine blend_real(a, b)
    real :: a(:, :), b(:)
    integer :: j
    do j = 1, size(a, 2)
      a(:, j) = a(:, j) * b+1
    end do
  end subroutine
  function doubled(x) result(y)
    integer :: x(0:), y(size(x)), i
    do i = 1, size(x)
      y(i) = 2 * x(i - 1)+1
    end do
  end function
end module
subroutine outside(n, a) bind(c, name='Outside')
  integer(4), value :: n
  real(4) :: a(n)
  do i = 1, n
    a(i) = i+1
  end do
end subroutine
"""


def harness_for(tmp_path, name, text):
    source = tmp_path / "user" / name
    source.parent.mkdir()
    source.write_text(text)
    project = open_project([source], Options(), tmp_path / "scratch")
    analysis = Analysis(load_program(project.units, project.root).program, Options())
    return generate_harness(analysis, analysis.functions(), project)


def output(harness, overlay):
    build = harness.project.build(overlay)
    results = [build.run(case) for case in harness.checks]
    assert all(result.ok for result in results)
    return [result.stdout for result in results]


@pytest.mark.slow
@pytest.mark.parametrize(("name", "text"), [("old.f", OLD), ("modern.f90", MODERN)], ids=["old", "modern"])
def test_a_change_to_any_store_changes_the_output(tmp_path, name, text):
    harness = harness_for(tmp_path, name, text)
    assert harness.skipped == {} and harness.timing
    original = output(harness, {})
    assert output(harness, {name: text.encode()}) == original
    for store in re.finditer(r"\+1\n", text):
        changed = text[: store.start()] + "+2\n" + text[store.end() :]
        assert output(harness, {name: changed.encode()}) != original, text[: store.end()].splitlines()[-1]


def test_a_procedure_that_cannot_be_called_says_why(tmp_path):
    text = "subroutine s(f, a)\nexternal f\nreal a(9)\ndo i = 1, 9\na(i) = f(i)\nend do\nend\n"
    assert harness_for(tmp_path, "t.f90", text).skipped == {"s_": "it takes a procedure, which cannot be made up"}
