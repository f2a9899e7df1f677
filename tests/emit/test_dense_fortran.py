"""Fortran contractions and factorizations in register tiles, against the original, by gfortran."""

import pytest

from support.dense import ODD_TILES, SMALL_TILES, block_all, compare_with_originals

KERNELS = {
    "product": """
  do j = 1, m
    do i = 1, n
      ! One dot product for each element.
      total = 0
      do k = 1, n
        total = total + a(i, k) * b(k, j)
      end do
      c(i, j) = 1.5d0 * total + c(i, j) / 2
    end do
  end do""",
    "lower_half": """
  do j = 1, n
    do k = m, 1, -1
      total = 2 * b(j, k)
      do i = j, n
        c(i, j) = c(i, j) + total * abs(a(i, k) - b(j, k))
      end do
    end do
  end do""",
    "one_image": """
  do j = 1, m - 2
    do i = 1, n - 2
      total = 0
      do l = 0, 2
        do k = 2, 0, -1
          total = total + a(k + 1, l + 1) * b(i + k, j + l)
        end do
      end do
      c(i, j) = total
    end do
  end do""",
    "in_place": """
  do j = 1, m
    do k = 0, min(2, m - j)
      do i = 1, n
        c(i, j) = c(i, j) + a(i, j + k) * b(i, k + 1)
      end do
    end do
  end do""",
    "elimination": """
  do k = 1, n - 1
    do i = k + 1, n
      a(i, k) = a(i, k) / a(k, k)
    end do
    do j = k + 1, n
      do i = k + 1, n
        a(i, j) = a(i, j) - a(i, k) * a(k, j)
      end do
    end do
  end do""",
    "back_substitution": """
  do j = 1, m
    do k = n, 1, -1
      b(k, j) = b(k, j) / a(k, k)
      do i = 1, k - 1
        b(i, j) = b(i, j) - b(k, j) * a(i, k)
      end do
    end do
  end do""",
    "paths": """
  do k = 1, n
    do j = 1, n
      do i = 1, n
        a(i, j) = min(a(i, j), a(i, k) + a(k, j))
      end do
    end do
  end do""",
    "scratch_column": """
  do j = 1, m
    do i = 1, n
      column(i) = 0
      do k = 1, n
        column(i) = column(i) + b(i, k) * a(k, j)
      end do
    end do
    do i = 1, n
      a(i, j) = column(i)
    end do
  end do""",
}

FIXED = """\
      SUBROUTINE TRY_UPDATE(N, M, LD, A, B, C)
      IMPLICIT DOUBLE PRECISION (A-H, O-Z)
      DIMENSION A(LD, *), B(LD, *), C(LD, *)
      DO 30 J = 1, M
         DO 20 I = 1, N
            TEMP = 0.0D0
            DO 10 L = 1, I
               TEMP = TEMP + A(L, I)*B(L, J)
   10       CONTINUE
C           Scale what was there.
            C(I, J) = TEMP + 0.5D0*C(I, J)
   20    CONTINUE
   30 CONTINUE
      END
      SUBROUTINE TRY_SHARED(N, M, LD, A, B, C)
      DOUBLE PRECISION A(LD, *), B(LD, *), C(LD, *)
      DO 10 J = 1, M
      DO 10 K = 1, N
      DO 10 I = 1, N
   10 C(I, J) = C(I, J) + A(I, K)*B(K, J)
      END
"""

CHECKED = ["-O0", "-fcheck=bounds", "-ffpe-trap=invalid,zero,overflow"]


def source(kernels):
    declarations = (
        "  implicit none\n  integer :: n, m, s, i, j, k, l\n  real(8) :: a(s, s), b(s, s), c(s, s), column(s), total"
    )
    return "".join(
        f"subroutine try_{name}(n, m, s, a, b, c)\n{declarations}{body}\nend subroutine\n"
        for name, body in kernels.items()
    )


@pytest.mark.parametrize(
    ("text", "name", "flags", "sizes"),
    [
        (source(KERNELS), "t.f90", CHECKED, ODD_TILES),
        (source(KERNELS), "t.f90", ["-O2", "-march=native", "-std=f2008"], SMALL_TILES),
        (FIXED, "t.f", CHECKED, ODD_TILES),
    ],
    ids=["checked", "optimized", "fixed form"],
)
def test_ports_give_the_originals_bits(tmp_path, text, name, flags, sizes):
    blocked = block_all(tmp_path, text, name)
    assert [name for name, (_, candidate) in blocked.found.items() if candidate is None] == []
    assert compare_with_originals(tmp_path, blocked, "gfortran", flags, sizes) == ""
