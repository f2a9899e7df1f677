"""Ported Fortran prints what the original does. All values are whole numbers, so sums are exact in any order."""

import pytest

from support.emitting import port

DATA = """\
module fields
  implicit none
  integer, parameter :: dp = kind(1d0)
  real(dp) :: x(4000), y(4000)
  integer :: bin(4000)
contains
  subroutine show(name, value)
    character(*), intent(in) :: name
    real(dp), intent(in) :: value
    integer(8) :: hash
    integer :: i
    hash = 0
    do i = 1, 4000
      hash = modulo(hash*31 + int(x(i) + 3*y(i), 8), 1000000007_8)
      x(i) = mod(i, 7) + 1
      y(i) = mod(i, 5)
      bin(i) = mod(i*i, 11) + 1
    end do
    print *, name, value, hash
  end subroutine
"""

SHARING = (
    DATA
    + """
  real(dp) function last_values(from, n, step)
    integer, intent(in) :: from, n, step
    integer :: i
    real(dp) :: t
    t = -1
    do i = from, n, step
      t = x(i)*2
      y(i) = t
    end do
    last_values = t + 100*i
  end function

  subroutine spread_out(m, v)
    integer, intent(in) :: m
    real(dp), intent(inout) :: v(m)
    integer :: j
    ! portwright: skip
    do j = 1, m
      v(j) = v(j) + j
    end do
  end subroutine

  subroutine dummy_work(n, m, work)
    integer, intent(in) :: n, m
    real(dp), intent(inout) :: work(0:m, 2)
    integer :: i, j
    do i = 1, n
      do j = 0, m - 1
        work(j, 2) = x(i + j)
      end do
      call spread_out(m, work(0, 2))
      do j = 0, m - 1
        y(i) = y(i) + work(m - 1 - j, 2)*j
      end do
    end do
  end subroutine

  subroutine unsized_work(n, m, work)
    integer, intent(in) :: n, m
    real(dp), intent(inout) :: work(*)
    integer :: i, j
    do i = n, 1, -1
      do j = 1, m
        work(j) = x(i + j)
      end do
      do j = 1, m
        y(i) = y(i) + work(m + 1 - j)*j
      end do
    end do
  end subroutine

  subroutine too_big_for_a_stack(n)
    integer, intent(in) :: n
    real(dp), save :: work(3000000)
    integer :: i, j
    do i = 1, n
      do j = 1, 3000000
        work(j) = i + mod(j, 3)
      end do
      y(i) = work(3000000 - i)
    end do
  end subroutine

  real(dp) function allocated_work(n, m)
    integer, intent(in) :: n, m
    real(dp), allocatable :: work(:)
    integer :: i, j
    allocate(work(-1:m))
    work = 5
    do i = 1, n
      do j = 1, m
        work(j) = x(i + j)
      end do
      y(i) = work(m) + work(1) + work(-1)
    end do
    allocated_work = work(1) + 10*work(0)
  end function

  real(dp) function scalars(n)
    integer, intent(in) :: n
    real(dp) :: total, most
    logical :: every
    integer :: i
    total = 1
    most = -3
    every = .true.
    do i = 1, n
      total = total + x(i)
      most = max(most, x(i))
      every = every .and. x(i) < 7
    end do
    scalars = total + 1d4*most + merge(1d5, 0d0, every)
  end function

  subroutine element(n, k, out)
    integer, intent(in) :: n, k
    real(dp), intent(inout) :: out(11)
    integer :: i
    do i = 1, n
      out(k) = out( k ) + x(i)
    end do
  end subroutine

  subroutine bins(n, out)
    integer, intent(in) :: n
    real(dp), intent(inout) :: out(:)
    integer :: i
    do i = 1, n
      out(bin(i)) = out(bin(i)) + x(i)
    end do
  end subroutine

  subroutine unsized_bins(n, out)
    integer, intent(in) :: n
    real(dp), intent(inout) :: out(*)
    integer :: i
    do i = 1, n
      out(bin(i)) = out(bin(i)) + x(i)
    end do
  end subroutine
end module

program main
  use fields
  real(dp) :: work(100), out(11)
  integer :: n
  x = 0; y = 0; work = 1; out = 2
  call show('start', 0d0)
  n = 0
  do while (n < 200)
    call show('up', last_values(3, n, 2))
    call show('down', last_values(n, 3, -3))
    call dummy_work(n, 30, work)
    call show('dummy', sum(work) + work(33))
    call unsized_work(n, 30, work)
    call show('unsized', sum(work) + work(2))
    call show('allocated', allocated_work(n, 9))
    call show('scalars', scalars(n))
    call element(n, 3, out)
    call bins(n, out)
    call unsized_bins(n, out)
    print *, out
    n = 3*n + 1
  end do
  call too_big_for_a_stack(3)
  call show('big', 0d0)
end program
"""
)


def test_private_copies_and_reductions(tmp_path):
    ported = port(tmp_path, SHARING, "t.f90", ["-std=f2008"])
    assert ported.check(["-fcheck=bounds"]) == {
        *("last_values", "dummy_work", "unsized_work", "too_big_for_a_stack", "allocated_work"),
        *("scalars", "element", "bins", "unsized_bins"),
    }
    for name in ("dummy_work", "unsized_work", "too_big_for_a_stack", "bins"):
        assert "allocate(pw_" in ported.function(name)
    assert ported.races() == []
    assert ported.is_stable()


GUARDS = (
    DATA
    + """
  subroutine staged(n, widths)
    integer, intent(in) :: n, widths(2)
    integer :: i, j
    do i = 0, n - 1
      do j = 1, widths(1)
        y(i*widths(2) + j) = 2*y(i*widths(2) + j) - i
      end do
    end do
  end subroutine

  subroutine named(n, m, ld)
    integer, intent(in) :: n, m, ld
    integer :: i, j
    columns: do i = 0, n - 1
      rows: do j = 1, m
        if (j == 3) cycle rows
        y(i*ld + j) = 2*y(i*ld + j) - i
      end do rows
    end do columns
  end subroutine

  subroutine crowded(n, ld)
    integer, intent(in) :: n, ld
    integer :: i, j
    x(1) = 4; do i = 1, n; y(i) = y(i) + 1; end do; x(2) = 5
    x(3) = 6
    do i = 0, n; do j = 1, 5; y(i*ld + j) = 2*y(i*ld + j) + i; end do; end do
  end subroutine
end module

program main
  use fields
  integer :: k
  x = 0; y = 0
  call show('start', 0d0)
  do k = 0, 150, 50
    call staged(20, [60, k])
    call named(20, 60, k)
    call crowded(20, k)
    call show('guards', 0d0)
  end do
end program
"""
)


def test_guards_keep_a_renamed_copy_of_the_loop(tmp_path):
    ported = port(tmp_path, GUARDS, "t.f90")
    assert ported.check() == {"staged", "named", "crowded"}
    assert "end do columns_serial" in ported.function("named")
    assert ported.is_stable()


FIXED = """\
      SUBROUTINE FLAT(N, M, LD, A)
      DOUBLE PRECISION A(*)
      DO 9 I = 1, N
         DO 9 J = 1, M
            IF (J .EQ. 2) GO TO 9
C           A remark between the lines.
            A((I-1)*LD + J) = 2*A((I-1)*LD + J) +
     1                        I
    9 CONTINUE
      END
      SUBROUTINE SWEEP(N, A)
      DOUBLE PRECISION A(30, 30)
      DO 20 J = 2, N
      DO 20 I = 1, N
   20 A(I, J) = A(I, J-1) + I
      END
      SUBROUTINE NEST(N, A)
      DOUBLE PRECISION A(30, 30)
      DO 20 J = 1, N
      DO 20 I = 1, N
   20 A(I, J) = A(I, J) + I
      END
      SUBROUTINE AGAIN(N, A)
      DOUBLE PRECISION A(*)
      K = 0
   30 DO 40 I = 1, N
         A(I) = A(I) + K
   40 CONTINUE
      K = K + 1
      IF (K .LT. 3) GO TO 30
      END
      SUBROUTINE WIDE(NUMBEROFELEMENTS, ARRAYWITHALONGNAME, S)
      DOUBLE PRECISION ARRAYWITHALONGNAME(*), S(2)
      DO 50 I = 1, NUMBEROFELEMENTS
         TEMPORARYNUMBERONE = ARRAYWITHALONGNAME(I)
         TEMPORARYNUMBERTWO = TEMPORARYNUMBERONE + 1
         TEMPORARYNUMBERTHREE = TEMPORARYNUMBERTWO + 1
         ARRAYWITHALONGNAME(I) = TEMPORARYNUMBERTHREE
         S(2) = S(2) + TEMPORARYNUMBERONE*2 + TEMPORARYNUMBERTWO*3 + 123
   50 CONTINUE
      END
      PROGRAM MAIN
      DOUBLE PRECISION A(900), S(2)
      DATA A /900*1D0/, S /2*1D0/
      DO 10 LD = 0, 30, 15
         CALL FLAT(20, 20, LD, A)
         PRINT *, A
   10 CONTINUE
      CALL SWEEP(30, A)
      CALL NEST(30, A)
      CALL AGAIN(900, A)
      CALL WIDE(900, A, S)
      PRINT *, A, S
      END
"""


def as_cards(text):
    return "".join(f"{line:72}PW{number:06d}\r\n" for number, line in enumerate(text.splitlines()))


def with_tabs(text):
    def tabbed(line):
        return line if line[0] == "C" else line[:5].strip() + "\t" + line[5].strip() + line[6:]

    return "".join(tabbed(line) for line in text.splitlines(keepends=True))


@pytest.mark.parametrize("saved", [str, as_cards, with_tabs])
def test_fixed_form_with_labels_and_shared_ends(tmp_path, saved):
    ported = port(tmp_path, saved(FIXED), "t.f", ["-std=legacy"])
    assert ported.check() == {"flat", "sweep", "nest", "again", "wide"}
    text = ported.text()
    assert "!$OMP PARALLEL DO" in text
    assert all(
        len(line) <= 72
        for line in text.splitlines()
        if line not in saved(FIXED) and "\t" not in line and line[72:74] != "PW"
    )
    assert text.count("\r") in (0, text.count("\n"))
    assert ported.is_stable()


SIZES = """\
program main
  implicit none
  integer, parameter :: width = 20, stride = 30
  integer :: a(2000), i, j
  a = 1
  do i = 0, width - 1
    do j = 1, width
      a(i*stride + j) = 2*a(i*stride + j) + i
#ifdef RUNNING
      a(1) = a(1) + a(i*stride + j)
#endif
    end do
  end do
  print *, a
end program
"""


def test_a_rebuild_with_other_constants_is_right_or_does_not_compile(tmp_path):
    ported = port(tmp_path, SIZES, "t.F90")
    assert ported.check() == {"main"}
    assert ported.compile(ported.data().replace(b"width = 20", b"width = 25")).returncode == 0
    assert "Division by zero" in ported.compile(ported.data().replace(b"width = 20", b"width = 40")).stderr
    assert "portwright" in ported.compile(ported.data(), ["-DRUNNING"]).stderr


CONCURRENT = """\
subroutine fill(n, a)
  integer :: n, a(n, n), i, j
  i = -5
  cells: do concurrent (i = 1:n, j = n:1:-2, i /= j)  ! off the diagonal
    if (i == 3) cycle cells
    a(i, j) = a(i, j) + i + 100*j
  end do cells
  print *, i
end subroutine
subroutine inside(n, a)
  integer :: n, a(n, n), i, j
  do j = 1, n
    do concurrent (i = 1:n)
      a(i, j) = 2*a(i, j) + i
    end do
    forall (i = 1:n) a(i, j) = a(i, j) + j
  end do
end subroutine
integer :: a(200, 200)
a = 1
call fill(200, a)
call inside(200, a)
print *, a
end
"""


def test_do_concurrent_becomes_ordinary_loops_with_their_own_indices(tmp_path):
    ported = port(tmp_path, CONCURRENT, "t.f90")
    assert ported.check() == {"fill", "inside"}
    text = ported.function("fill")
    assert text.index("do j = n, 1, -2") < text.index("cells: do i = 1, n") < text.index("! off the diagonal")
    assert ported.is_stable()


IMPLICIT = """\
subroutine total(n, k, a, out)
  dimension a(n), out(2)
  do i = 1, n
    t = a(i)*2
    out(k) = out(k) + t
  end do
  print *, t, i, out
end subroutine
dimension a(50), out(2)
a = 3
out = 1
call total(50, 2, a, out)
end
"""


def test_implicitly_typed_variables_outlive_a_new_block(tmp_path):
    ported = port(tmp_path, IMPLICIT, "t.f90")
    assert "end block" in ported.function("total")
    assert ported.check() == {"total"}
