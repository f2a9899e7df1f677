"""Fused passes, blocked solves and recurrences side by side, against the original."""

import pytest

from support.nests import c_kernel, check_against_original, fortran_kernel, restructure

# The body, and the step that is checked.
C_KERNELS = {
    "a product and its transpose": (
        """
    for (int i = 0; i < n; i++)
        for (int j = 0; j < m; j++)
            c[0][i] += a[i][j] * c[2][j];
    for (int j = 1; j < m; j++)
        for (int i = 0; i < n; i++)
            b[1][j + 1] = b[1][j + 1] + a[i][j] * c[0][i];
""",
        "partial sums",
    ),
    "forward substitution": (
        """
    for (int i = 0; i < n; i++) {
        c[0][i] = b[0][i];
        for (int j = 0; j < i; j++)
            c[0][i] += a[i][j] * c[0][j];
        c[0][i] /= a[i][i];
    }
""",
        "split into blocks",
    ),
    "back substitution": (
        """
    for (int i = n - 1; i >= 0; i--) {
        for (int j = i + 1; j < n; j++)
            c[0][i] += a[i][j] * c[0][j];
        c[0][i] /= a[i][i];
    }
""",
        "split into blocks",
    ),
    "a sweep in place, backwards": (
        """
    for (int t = 0; t < m; t++)
        for (int i = n; i >= 1; i--)
            for (int j = n; j > 0; j--)
                a[i][j] = (a[i + 1][j - 1] + a[i][j + 1] + a[i - 1][j] + a[i][j - 1]) / 4;
""",
        "rows interleaved",
    ),
    "a filter along each row": (
        """
    for (int i = 0; i < n; i++) {
        double state = b[i][0];
        for (int j = 0; j < m; j++) {
            state = a[i][j] * state + 1;
            c[i][j] = state;
        }
    }
    for (int i = 0; i < n; i++)
        for (int j = 0; j < m; j++)
            b[i][j] += c[i][j];
""",
        "across an outer loop",
    ),
}

FORTRAN_KERNELS = {
    "a product and its transpose": (
        """
  do j = 1, n
    do i = 2, m
      c(j, 1) = c(j, 1) + a(i, j) * c(i, 2)
      b(i, 1) = b(i, 1) + a(i, j) * c(j, 3)
    end do
  end do
""",
        "partial sums",
    ),
    "substitution by columns": (
        """
  do j = n, 1, -1
    c(j, 1) = c(j, 1) / a(j, j)
    do i = 1, j - 1
      c(i, 1) = c(i, 1) + a(i, j) * c(j, 1)
    end do
  end do
""",
        "split into blocks",
    ),
    "a sweep in place": (
        """
  do t = 1, m
    do j = n, 2, -1
      do i = 2, n
        a(i, j) = (a(i - 1, j) + a(i + 1, j) + a(i, j - 1) + a(i, j + 1)) / 4
      end do
    end do
  end do
""",
        "rows interleaved",
    ),
}


@pytest.mark.parametrize("kind", C_KERNELS)
def test_c(tmp_path, kind):
    body, step = C_KERNELS[kind]
    check_against_original(tmp_path, c_kernel(body), only=step)


@pytest.mark.parametrize("kind", FORTRAN_KERNELS)
def test_fortran(tmp_path, kind):
    body, step = FORTRAN_KERNELS[kind]
    check_against_original(tmp_path, fortran_kernel(body), "t.f90", only=step)


@pytest.mark.parametrize("kind", ["a product and its transpose", "back substitution"])
def test_exact_keeps_the_order_of_sums(tmp_path, kind):
    body, step = C_KERNELS[kind]
    assert all(c.reorders for c in restructure(tmp_path, c_kernel(body))[2] if step in c.label)
    assert not any(step in c.label or c.reorders for c in restructure(tmp_path, c_kernel(body), exact=True)[2])
