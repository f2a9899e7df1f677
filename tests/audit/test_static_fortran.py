from support.auditing import assert_audit


def test_free_form(tmp_path):
    text = """
subroutine loops(a, b, n, total)
  implicit none
  integer :: n, i, j
  real :: a(n, n), b(n), t, total, top, w(3)
  logical :: fine
  !$omp parallel do private(T, w) &  ! temporaries
  !$omp& reduction(+:total)
  do j = 1, n
    t = b(j)
    w = t
    do i = 1, n
      a(i, j) = w(2)
    end do
    total = total + t
  end do
  !$omp parallel do default(shared) &
  !$omp   shared(a, t, &
  !$omp          b)
  do j = 1, n
    t = b(j)  ! expect missing-private t fixed
    a(:, j) = t
  end do
  !$omp end parallel do
  !$omp parallel do
  do j = 2, n
    a(:, j) = a(:, j - 1)  ! expect loop-dependence a
  end do
  top = 0; fine = .true.
  !$omp parallel do
  do j = 1, n
    top = max(top, b(j))  ! expect missing-reduction top fixed
    fine = fine .and. b(j) > 0  ! expect missing-reduction fine fixed
  end do
  !$omp simd
  do j = 2, n
    b(j) = b(j - 1)  ! expect unsafe-simd b fixed
  end do
  !$omp end simd
  print *, top, fine
end subroutine

subroutine regions(a, b, n)
  use omp_lib
  implicit none
  integer :: n, i, me, count, old, lo, slots(0:63)
  real :: a(n), b(n), scale
  !$omp parallel private(me, old, lo)
  me = 0
  !$ me = omp_get_thread_num()
  slots(me) = 1
  !$omp do
  do i = 1, n
    a(i) = i  ! expect unsafe-nowait a fixed
  end do
  !$omp end do nowait
  !$omp single
  scale = a(n)
  !$omp end single
  !$omp atomic capture
  old = count
  count = count + 1
  !$omp end atomic
  if (n > 3) then
    !$omp critical (one)
    b(1) = b(1) + scale
    !$omp end critical (one)
  else
    !$omp single
    b(2) = 0
    !$omp end single
  end if
  !$omp barrier
  !$omp workshare
  b = a
  !$omp end workshare
  !$omp sections
  !$omp section
  a(1) = 0
  a(2) = a(1)  ! expect unprotected-access a
  !$omp section
  b(1) = a(2)
  !$omp end sections
  !$omp end parallel
  !$omp parallel private(lo)
  lo = 1
  call own_part(lo)
  a(lo) = 0
  !$omp end parallel
end subroutine

subroutine offload
  real :: y(100)
  integer :: i
  y = 1
  !$omp target teams distribute parallel do map(to: y(1:100))
  do i = 1, 100
    y(i) = 2 * y(i)
  end do
  print *, y(1)  ! expect wrong-map y fixed
end subroutine
"""
    assert_audit(tmp_path, text, "t.f90")


def test_fixed_form_with_windows_line_ends(tmp_path):
    text = """\
      SUBROUTINE SWEEP(A, N, S)
      DIMENSION A(N, N)
      COMMON /WORK/ U, V
      COMMON /OWN/ W
C$OMP THREADPRIVATE(/OWN/)
C$OMP PARALLEL DO DEFAULT(SHARED) SCHEDULE(STATIC)
C$OMP&PRIVATE(/WORK/) SHARED(A, N) FIRSTPRIVATE(S) NUM_THREADS(4)
      DO 10 J = 1, N
      DO 10 I = 1, N
         U = A(I, J)
         W = U
         TEMP = W * S ! expect missing-private TEMP fixed
         A(I, J) = TEMP
   10 CONTINUE
*$OMP PARALLEL DO
      DO 20 J = 1, N
   20 S = S + A(1, J) ! expect missing-reduction S fixed
      END
"""
    fixed = assert_audit(tmp_path, text.replace("\n", "\r\n"), "t.f")
    assert "NUM_THREADS(4)\r\nC$OMP& PRIVATE(TEMP)\r\n" in fixed
