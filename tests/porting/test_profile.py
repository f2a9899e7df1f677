"""What a profile finds out about loops: their time, their operations and the memory that they touch."""

import pytest

from portwright.analysis.program import Analysis
from portwright.engines.compiler import CompilerEngine
from portwright.front.load import load_program
from portwright.porting.profile import profile_loops
from portwright.run.machine import Machine
from portwright.verify.probe import Subject
from portwright.verify.profile import profile_regions
from portwright.verify.reference import Reference
from portwright.verify.roofline import Roofs
from support.porting import opened


def test_samples_fall_to_the_loops_on_the_stack(tmp_path):
    text = """
    #include <time.h>
    volatile int sink;
    static void spin(void) {
      for (int i = 0; i < 100000; i++) sink = i;
    }
    int main(int argc, char **argv) {
      for (int i = 1; i < argc; i++) sink = 0;
      while (clock() < CLOCKS_PER_SEC / 5)
        spin();
    }"""
    project = opened(tmp_path, text)
    analysis = Analysis(load_program(project.units, project.root).program, project.options)
    seconds, profile = profile_loops(project, analysis, project.options, lambda _: None)
    share = {facts.loop.span.line: seconds[facts.loop.id] / profile.seconds for facts in analysis.loops()}
    assert share[9] >= share[5] > 0.5 > share[8]
    assert profile.possible_speedup == 1


COUNTED_C = """
#include <stdio.h>
enum { N = 400, LONG = 1 << 19 };
static double a[N][N], x[LONG], y[LONG];
static double square(double v) { return v * v; }
void fill(void) { for (int i = 0; i < LONG; i++) x[i] = y[i] = i; }
void triangle(double s) {
  for (int i = 0; i < N; i++)
    for (int j = 0; j < i; j++)
      if (j >= 0) a[i][j] += s * s * square(x[j]); else a[i][j] -= 2 * x[j] * x[j] * x[j];
}
void stream(void) {
  for (int i = 0; i < LONG; i++) { double v = 2 * x[i]; y[i] += v; }
}
int main(void) {
  fill(), triangle(3);
  for (int k = 0; k < 2; k++) stream(), printf("%g %g\\n", a[9][3], y[77]);
}"""

COUNTED_FORTRAN = """
module data
  real(8) :: a(400, 400) = 0, x(2**19), y(2**19)
end module
subroutine triangle(s)
  use data
  real(8) :: s
  do 10 i = 1, 400
  do 10 j = 1, i - 1
10  a(j, i) = a(j, i) + (s * s) * (x(j) * x(j))
end
subroutine stream()
  use data
  y = y + 2 * x
end
use data
x = 1
y = 1
call triangle(3d0)
do k = 1, 2
  call stream()
  print *, a(3, 9), y(77)
end do
end
"""


@pytest.mark.parametrize(("name", "text"), [("t.c", COUNTED_C), ("t.f90", COUNTED_FORTRAN)], ids=["c", "fortran"])
def test_operations_and_touched_memory_are_counted(tmp_path, name, text):
    project = opened(tmp_path, text, name)
    analysis = Analysis(load_program(project.units, project.root).program, project.options)
    regions = CompilerEngine(analysis, project.options).regions()
    profile = profile_regions(Subject(project, analysis), Reference(project, project.cases), regions)
    uses, (case,) = {region.function.name: use for region, use in profile.uses.items()}, project.cases
    assert profile.agreed
    assert uses["triangle"].operations[case] == 3 * 400 * 399 // 2
    assert uses["stream"].operations[case] == 2 * 2 * 2**19
    assert uses["stream"].touched[case] == pytest.approx(2 * 2 * 8 * 2**19, rel=0.5)


def test_the_lower_roof_sets_the_least_time():
    roofs = Roofs(Machine(2, 2**15, 2**20, 2**25, 64, 32), 100e9, 200e9, 80e9, 20e9)
    assert roofs.least_seconds(1e9, 1e9, 1e9, single=False) == (0.05, "memory bandwidth")
    assert roofs.least_seconds(1e9, 1e9, 8e6, single=False) == (0.0125, "cache bandwidth")
    assert roofs.least_seconds(1e9, 1e9, 1e6, single=False) == (0.01, "arithmetic")
    assert roofs.least_seconds(4e9, 1e9, 1e6, single=True) == (0.02, "arithmetic")
