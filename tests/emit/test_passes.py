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
    "tridiagonal solves with work arrays, one of them kept": (
        """
    double *ratio = b[70];
    for (int t = 0; t < 2; t++)
        for (int i = 0; i < n; i++) {
            double pivot;
            double sum[m + 1];
            ratio[0] = 0.5, sum[0] = c[i][0];
            for (int j = 1; j <= m; j++) {
                pivot = 1 / (4 - a[i][j] * ratio[j - 1]);
                ratio[j] = pivot;
                sum[j] = (c[i][j] + sum[j - 1]) * pivot;
            }
            for (int j = m - 1; j >= 0; j--)
                c[i][j] = sum[j] + ratio[j] * c[i][j + 1];
        }
""",
        "work arrays expanded",
    ),
}

FORTRAN_KERNELS = {
    "tridiagonal solves with work arrays, one of them kept": (
        """
  double precision :: ratio(72), total(72)
  ratio = 0
  do j = 1, n
    ratio(1) = 0.5d0
    total(1) = c(1, j)
    do i = 2, m
      ratio(i) = 1 / (4 - a(i, j) * ratio(i - 1))
      total(i) = (c(i, j) + total(i - 1)) * ratio(i)
    end do
    do i = m - 1, 1, -1
      c(i, j) = total(i) + ratio(i) * c(i + 1, j)
    end do
  end do
  b(:, 1) = ratio
""",
        "work arrays expanded",
    ),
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


@pytest.mark.parametrize("first", ["", "if (i % 2) w[0] = 1;"])
def test_an_array_that_carries_values_between_rows_is_not_expanded(tmp_path, first):
    body = f"""
    double *w = b[0];
    for (int i = 0; i < n; i++) {{
        {first}
        for (int j = 1; j <= m; j++)
            w[j] = w[j - 1] / 2 + a[i][j];
        w[0] = c[i][0] = w[m];
    }}
"""
    assert not any("expanded" in candidate.label for candidate in restructure(tmp_path, c_kernel(body))[2])


@pytest.mark.parametrize("kind", ["a product and its transpose", "back substitution"])
def test_exact_keeps_the_order_of_sums(tmp_path, kind):
    body, step = C_KERNELS[kind]
    assert all(c.reorders for c in restructure(tmp_path, c_kernel(body))[2] if step in c.label)
    assert not any(step in c.label or c.reorders for c in restructure(tmp_path, c_kernel(body), exact=True)[2])


def test_partial_sums_of_a_small_fixed_size_keep_their_own_team(tmp_path):
    body = """
    for (int i = 0; i < 30; i++)
        for (int j = 0; j < 30; j++) b[0][j] += a[i][j];
"""
    (text,) = (c.text for c in restructure(tmp_path, c_kernel(body))[2] if "omp ordered" in c.text)
    assert "omp parallel for" in text
