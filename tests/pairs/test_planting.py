"""Which faults are planted, and that they are valid code."""

import subprocess

import pytest

from portwright.pairs.strength.fault import Kind
from portwright.pairs.strength.planting import faults_in
from portwright.source.edits import apply_edits
from support.parsing import parse

C = """#define AT(i, j) b[(i) * n + (j)]
static double twice(double x) { double y; y = 2 * x; return y; }
double f(int n, double a[n][n], double *b, int *bins) {
    int i, j;
    double s = 0, t;
    for (i = 0; i < n; i++) b[i] = 1;
    #pragma omp parallel for default(none) shared(n, a, b, bins) \\
        private(i, j, t) reduction(+: s)
    for (i = 0; i < n; i++)
        for (j = n - 1; j >= 0; j--) {
            t = twice(AT(i, j));
            if (t > 0) a[i][j] = t; else s += t;
            #pragma omp atomic
            bins[0]++;
        }
    #pragma omp target map(tofrom: b[0:n], s) map(to: bins[0:1])
    b[0] = s;
    return s;
}
"""
FIXED = """      SUBROUTINE F(N, A, S)
      REAL A(N, N)
      DOUBLE PRECISION S, T
C$OMP PARALLEL DO PRIVATE(I, T)
C$OMP&REDUCTION(+:S)
      DO 10 J = 1, N
      DO 10 I = N, 1, -1                                                00000070
         T = A(I,
C a comment between
     &       J)
C$OMP CRITICAL
         IF (T .GT. 0) S = S + T
C$OMP END CRITICAL
   10 A(I, J) = T + 1
      END
"""
FREE = """subroutine f(n, a, last)\r
  integer(8) :: a(n, n)\r
  !$omp parallel do &\r
  !$omp firstprivate(last) lastprivate(last)\r
  rows: do j = 1, n\r
    do i = 1, n\r
      a(i, j) = a(i, j) + last ! a comment\r
    end do\r
    last = j\r
  end do rows\r
end\r
"""
CPP = """#include <vector>
template <class T> void f(std::vector<std::vector<T>> &a, std::vector<bool> &seen) {
    #pragma omp parallel for
    for (std::size_t i = 0; i < a.size(); ++i)
        for (std::size_t j = 0; j < a[i].size(); ++j) { a[i][j] *= 2; seen[j] = true; }
}
void g(std::vector<std::vector<double>> &a, std::vector<bool> &seen) { f(a, seen); }
"""
SOURCES = {"t.c": (C, {7, 16}), "t.f": (FIXED, {4}), "t.f90": (FREE, {3}), "t.cpp": (CPP, {3})}


def planted(tmp_path, name, seed=0):
    text, lines = SOURCES[name]
    return faults_in(parse(tmp_path, text, name), {str(tmp_path / name): lines}, seed)


def changes(faults, kind):
    return {fault.change for fault in faults if fault.kind is kind}


@pytest.mark.parametrize("name", SOURCES)
def test_every_fault_is_another_valid_program(tmp_path, name):
    text, faults = SOURCES[name][0].encode(), planted(tmp_path, name)
    assert {fault.kind for fault in faults} == set(Kind) - ({Kind.CLAUSE} if name == "t.cpp" else set())
    variants = [apply_edits(text, fault.edits) for fault in faults]
    assert len({text, *variants}) == len(variants) + 1
    files = [tmp_path / f"{number}{name}" for number in range(len(variants))]
    for file, data in zip(files, variants, strict=True):
        file.write_bytes(data)
    built = subprocess.run(["gcc", "-fsyntax-only", "-w", "-fopenmp", *files], capture_output=True, text=True)
    assert built.returncode == 0, built.stderr


def test_faults_in_c_stay_within_what_changed_and_what_it_calls(tmp_path):
    faults = planted(tmp_path, "t.c")
    assert {fault.line for fault in faults} == {2, 7, 9, 10, 11, 12, 13, 16, 17}
    assert changes(faults, Kind.CLAUSE) == {
        *("`private(j)` is dropped", "`private(t)` is dropped", "`reduction(+: s)` is dropped", "`atomic` is dropped"),
        "`map(tofrom: b[0:n])` becomes `map(to: b[0:n])`",
        "`map(tofrom: s)` becomes `map(to: s)`",
        "`map(to: bins[0:1])` becomes `map(alloc: bins[0:1])`",
    }
    assert changes(faults, Kind.INDEX) == {"`AT(i, j)` becomes `AT(j, i)`", "`a[i][j]` becomes `a[j][i]`"}
    (early,) = (fault for fault in faults if fault.change == "the loop over `j` ends one early")
    assert b"j >= (0) + 1;" in apply_edits(C.encode(), early.edits)


def test_an_index_that_fortran_makes_private_anyway_is_no_fault(tmp_path):
    dropped = {"`private(t)` is dropped", "`reduction(+:s)` is dropped", "`critical` is dropped"}
    assert changes(planted(tmp_path, "t.f"), Kind.CLAUSE) == dropped


def test_the_seed_decides_and_the_kinds_take_turns(tmp_path):
    faults = planted(tmp_path, "t.c")
    assert faults == planted(tmp_path, "t.c") != planted(tmp_path, "t.c", seed=1)
    assert [fault.kind for fault in faults[:8]] == [*Kind, *Kind]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        (
            "t.c",
            "#include <stdio.h>\nint a[2];\nint main(void) { for (int i = 0; i < 2; i++) a[i] = 5;\n"
            'printf("%d %d", a[0], a[1]); }',
        ),
        ("t.f90", "integer a(2)\n\ndo i = 1, 2\na(i) = 5\nend do\nprint *, a\nend\n"),
    ],
)
def test_a_flip_changes_the_named_bit_of_one_value(tmp_path, name, text):
    (flip,) = (f for f in faults_in(parse(tmp_path, text, name), {str(tmp_path / name): {3}}, 0) if f.kind is Kind.BIT)
    (tmp_path / name).write_bytes(apply_edits(text.encode(), flip.edits))
    subprocess.run(["gfortran", name], cwd=tmp_path, check=True)
    first, second = map(int, subprocess.run([tmp_path / "a.out"], capture_output=True).stdout.split())
    assert (first % 2**32, second) == (5 ^ 1 << int(flip.change.split()[1]), 5)
