"""Offload ports of the ways in which programs hold their data."""

import shutil

import pytest

import portwright

pytestmark = pytest.mark.slow

MODULE_DATA = """\
module field
  implicit none
  real(8), allocatable :: u(:,:), v(:,:)
  real(8) :: scale = 0.25d0
  real(8), parameter :: w(2) = [1d0, 1d0]
contains
  real(8) function mean(i, j)
    integer, intent(in) :: i, j
    mean = scale * w(mod(i,2)+1) * (u(i-1,j) + u(i+1,j) + u(i,j-1) + u(i,j+1))
  end function
  subroutine setup(n)
    integer, intent(in) :: n
    integer :: i
    allocate(u(0:n+1,0:n+1), v(0:n+1,0:n+1))
    u = 0; v = 0
    do i = 1, n
      u(i, 3) = u(i-1, 3) + 1
    end do
  end subroutine
  subroutine step(n, change, norm)
    integer, intent(in) :: n
    real(8), intent(out) :: change, norm
    integer :: i, j
    u(0, 1:n) = u(n, 1:n)
    !$omp parallel do private(i)
    do j = 1, n
      do i = 1, n
        v(i,j) = mean(i, j)
      end do
    end do
    !$omp end parallel do
    change = maxval(abs(v - u))
    norm = sqrt(sum(v**2)) / n
    u = v
  end subroutine
end module
program main
  use field
  implicit none
  integer :: k
  real(8) :: change, norm
  call setup(60)
  do k = 1, 20
    call step(60, change, norm)
  end do
  print *, change, norm
end
"""

COMMON = """\
      program m
      real*8 a(2000), b(2000)
      common /d/ a, b
      call init
      do 10 k = 1, 30
        call step
 10   continue
      call show
      end
      subroutine init
      real*8 a(2000), b(2000)
      common /d/ a, b
      do 10 i = 1, 2000
        a(i) = mod(i, 7)
 10   continue
      end
      subroutine step
      real*8 a(2000), b(2000)
      common /d/ a, b
      do 10 i = 2, 1999
        b(i) = (a(i-1) + a(i+1)) / 2
 10   continue
      do 20 i = 2, 1999
        a(i) = b(i)
 20   continue
      end
      subroutine show
      real*8 a(2000), b(2000)
      common /d/ a, b
      print *, a(5)
      end
"""

COMPONENTS = """\
module g
  type grid
    integer :: n
    real(8) :: h
    real(8), allocatable :: u(:), v(:)
  end type
contains
  subroutine step(s)
    type(grid), intent(inout) :: s
    integer :: i
    do i = 2, s%n - 1
      s%v(i) = s%h * (s%u(i-1) + s%u(i+1))
    end do
    s%u(2:s%n-1) = s%v(2:s%n-1)
  end subroutine
end module
use g
type(grid) :: s
s%n = 3000; s%h = 0.5d0
allocate(s%u(s%n), s%v(s%n))
s%u = 1; s%u(7) = 9
do k = 1, 9
  call step(s)
end do
print *, s%u(8)
end
"""

NO_MAIN = """\
subroutine spmv(n, row, col, a, x, y)
  integer :: n, row(*), col(*), i, k
  real(8) :: a(*), x(*), y(*), s
  do i = 1, n
    s = 0
    do k = row(i), row(i+1) - 1
      s = s + a(k) * x(col(k))
    end do
    y(i) = s
  end do
end
subroutine scal(a, s)
  real(8) :: a(:,:), s
  integer :: i, j
  do j = 1, size(a,2)
    do i = 1, size(a,1)
      a(i,j) = a(i,j) * s
    end do
  end do
end
"""

GLOBALS = """\
#include <complex.h>
#include <stdio.h>
#include <stdlib.h>
static int n = 300;
static double *u, table[300];
static double at(int i, int j) { return u[i * n + j] * table[j]; }
static void smooth(int m, double *a, double *tmp) {
  for (int i = 0; i < m; i++) {
    for (int j = 0; j < m; j++) tmp[j] = a[i * m + j] + 1;
    for (int j = 0; j < m; j++) a[i * m + j] = tmp[m - 1 - j] / 2;
  }
}
int main(void) {
  u = malloc(n * n * sizeof *u);
  double *tmp = malloc(n * sizeof *tmp);
  double complex z = 1;
  for (int j = 1; j < 300; j++) table[j] = table[j - 1] + 0.1;
#pragma omp parallel for
  for (int i = 0; i < n; i++)
#pragma omp simd
    for (int j = 0; j < n; j++) u[i * n + j] = i + j % 5;
  for (int t = 0; t < 3; t++) {
    smooth(n, u, tmp);
    for (int i = 0; i < n; i++) z += at(i, i) + I * at(i, 1);
#pragma GCC unroll 2
    for (int i = 1; i < 9; i++) u[i] += u[i - 1];
  }
  printf("%.17g %.17g %g\\n", creal(z), cimag(z), tmp[3]);
}
"""

VECTORS = """\
#include <complex>
#include <cstdio>
#include <vector>
class Grid {
public:
  explicit Grid(int n) : n_(n), cells_(n * n, 1.0) {}
  double &operator()(int i, int j) { return cells_[i * n_ + j]; }
  double operator()(int i, int j) const { return cells_[i * n_ + j]; }
private:
  int n_;
  std::vector<double> cells_;
};
template <class T> void scale(std::vector<T> &x, T s) { for (T &v : x) v *= s; }
double pick(const std::vector<double> &x, int i) { return x[i % x.size()]; }
int main() {
  const int n = 64;
  Grid a(n), b(n);
  std::vector<double> x(500, 3), work(n);
  std::vector<float> y(500, 2);
  std::vector<std::vector<double>> m(n, std::vector<double>(n, 1));
  std::complex<double> z = 0;
  a(5, 5) = 9;
  for (int t = 0; t < 4; t++) {
    for (int i = 1; i < n - 1; i++) for (int j = 1; j < n - 1; j++)
      b(i, j) = (a(i - 1, j) + a(i, j + 1)) / 2 + pick(x, j);
    for (int i = 1; i < n - 1; i++) for (int j = 1; j < n - 1; j++) a(i, j) = b(i, j);
    scale(x, 0.5);
    scale(y, 1.5f);
    for (int i = 0; i < n; i++) {
      for (int j = 0; j < n; j++) work[j] = m[i][j] + j;
      for (int j = 0; j < n; j++) m[i][j] = work[n - 1 - j] * i;
    }
  }
  for (int i = 0; i < 500; i++) z += std::complex<double>(x[i], y[i]);
  std::printf("%.17g %g %g %g\\n", a(6, 5), m[3][4], z.real(), z.imag());
}
"""


def verified(tmp_path, name, text):
    (tmp_path / name).write_text(text)
    report = portwright.port(tmp_path / name, to="offload", flags="-O0")
    assert (report.status, report.withdrawn) == ("verified", [])
    assert all(check.status == "passed" for check in report.checks if check.name != "memory")
    return report


@pytest.mark.parametrize(
    ("name", "text", "kernels", "array_bytes"),
    [("t.f90", MODULE_DATA, 5, 62 * 62 * 8), ("t.f", COMMON, 3, 16000), ("t.f90", COMPONENTS, 2, 24000)],
    ids=["module", "common", "components"],
)
def test_fortran_data_that_no_argument_carries_crosses_once(tmp_path, name, text, kernels, array_bytes):
    device = verified(tmp_path, name, text).device
    assert len(device.kernels) == kernels
    assert device.traffic.bytes_to_device + device.traffic.bytes_to_host < 3.1 * array_bytes
    assert len(device.compiled) == kernels * bool(shutil.which("ptxas"))


def test_fortran_procedures_measure_sparse_arrays_and_test_that_others_are_contiguous(tmp_path):
    report = verified(tmp_path, "t.f90", NO_MAIN)
    assert len(report.device.kernels) == 2
    assert "is_contiguous(a)" in report.diff


def test_work_arrays_globals_in_callees_complex_sums_and_the_users_own_directives(tmp_path):
    report = verified(tmp_path, "t.c", GLOBALS)
    assert [kernel.collapsed for kernel in report.device.kernels] == [1, 2, 1]
    assert report.device.traffic.bytes_to_device + report.device.traffic.bytes_to_host < 300 * 300 * 8
    assert "-#pragma omp parallel for" in report.diff


def test_vectors_in_classes_callees_templates_and_other_vectors(tmp_path):
    report = verified(tmp_path, "t.cpp", VECTORS)
    assert len(report.device.kernels) == 5
    assert not report.device.transfers


def test_one_element_of_a_fortran_dummy_moves_by_itself(tmp_path):
    text = """
        subroutine bump(a, n)
          integer a(n)
          do i = 1, n
            a(i) = a(i) + i
          end do
          a(7) = 0
        end
        integer :: a(100) = 1
        do k = 1, 3
          call bump(a, 100)
        end do
        print *, a(7), a(8)
        end
        """
    assert verified(tmp_path, "t.f90", text).device.traffic.bytes_to_device == 400 + 3 * 4
