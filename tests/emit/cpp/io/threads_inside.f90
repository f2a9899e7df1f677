! Clauses that name host variables, arguments, module variables, records and pointers.
module grid
  implicit none
  type cell
    integer :: id = 3
    real, allocatable :: values(:)
  end type
  integer :: k, hits(2)
  integer, save :: calls
  real :: buffer(4)
  common /buffers/ buffer
  !$omp threadprivate(calls)
contains
  subroutine smooth(a, total, scale, name, flag)
    real, intent(inout) :: a(:, :)
    real, intent(out) :: total
    real, intent(in), optional :: scale
    character(*) :: name
    logical :: flag
    real :: row(size(a, 1))
    integer :: i, j
    total = 0
    !$omp parallel do private(row, name, buffer) firstprivate(scale) reduction(+:total, hits) reduction(.or.:flag)
    do j = 1, size(a, 2)
      name = 'abc'
      row = a(:, j)*scale
      do k = 1, 4
        buffer(k) = row(k) + len_trim(name)
      end do
      a(:, j) = buffer
      do 10 i = 1, 4
        if (a(i, j) < 6) go to 10
        total = total + a(i, j)
        hits(1 + mod(i, 2)) = hits(1 + mod(i, 2)) + 1
10    continue
      flag = flag .or. j == 3
    end do
  end subroutine

  subroutine last_values(given, n)
    integer :: n, given(0:n), automatic(n), fixed(2), i
    integer, allocatable :: heap(:)
    allocate (heap(2))
    fixed = 7; given = 8
    !$omp parallel do firstprivate(fixed, given) lastprivate(given, automatic, fixed, heap) private(buffer)
    do i = 1, 9
      buffer = i
      given(1) = i; automatic = int(buffer(1)); fixed(1) = i; heap = i
    end do
    print *, automatic, fixed, heap
  end subroutine
end module

program inside
  use grid
  implicit none
  integer :: i, j, n, last, wave(0:6, 0:6)
  integer(8) :: big
  real, target :: a(4, 6)
  real, pointer :: column(:), one
  real :: total, t
  type(cell) :: c
  complex(8) :: z
  character(5) :: name
  logical :: flag
  n = 6; hits = 0; flag = .false.; name = 'same'
  a = reshape([(i, i = 1, 24)], shape(a))
  call smooth(a, total, 0.5, name, flag)
  print *, total, hits, flag, name
  call last_values(hits, 1)
  print *, hits
  call hosted
  print *, total, last, big

  z = 0
  !$omp parallel do private(c)
  do i = 1, n
    c%values(2) = i
    !$omp atomic
    z = z + cmplx(c%values(2), size(c%values), 8)
  end do
  print *, z

  wave = 1
  !$omp parallel do ordered(2)
  do j = 1, n
    do i = 1, n
      !$omp ordered depend(sink: j - 1, i) depend(sink: j, i - 1)
      wave(i, j) = wave(i - 1, j) + wave(i, j - 1)
      !$omp ordered depend(source)
    end do
  end do
  print *, wave(n, n)

  !$omp parallel
  calls = 0
  !$omp single
  !$omp taskloop grainsize(2) shared(wave)
  do i = 1, n
    wave(i, 0) = i
  end do
  !$omp end taskloop
  !$omp end single nowait
  !$omp end parallel
  print *, wave(:, 0)
contains
  subroutine hosted
    total = 0; big = 1
    c%values = [1, 2]
    !$omp parallel do private(t, column, one) firstprivate(c) lastprivate(last) reduction(+:total) reduction(*:big)
    do j = 1, n
      column => a(:, j)
      one => a(1, j)
      t = 0
      do i = 1, 4
        t = t + column(i)
      end do
      c%values(1) = t
      total = total + sum(c%values) + c%id + one
      big = big*j
      last = j
    end do
  end subroutine
end program
