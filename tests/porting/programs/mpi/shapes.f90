! Whole numbers keep every sum exact. A statement that must be split says so.
module fields
  implicit none
  integer, parameter :: dp = kind(1.0d0)
  real(dp) :: table(80)
  type body
    real(dp) :: x, v
  end type
  type field
    real(dp), allocatable :: cells(:, :)
  end type
contains
  subroutine relax(old, new, n)
    type(field), intent(inout) :: old, new
    integer, intent(in) :: n
    real(dp), allocatable :: spare(:, :)
    integer :: i, j
    if (.not. allocated(old%cells)) allocate (old%cells(n, 0:n + 1), source=1.0_dp)
    if (.not. allocated(new%cells)) allocate (new%cells(n, 0:n + 1), source=2.0_dp)
    do j = 1, n ! split
      do i = 1, n
        new%cells(i, j) = old%cells(i, j - 1) + old%cells(i, j + 1)
      end do
    end do
    if (n > 4) print *, 'sum', sum(new%cells) ! split
    if (n < 4) print *, new%cells(1, n)
    if (maxval(new%cells) > 1.0e6_dp) return ! split
    if (sum(new%cells - old%cells) > 0) then ! split
      new%cells(:, 1) = new%cells(:, n) ! split
      print *, new%cells(2, 1)
    end if
    call move_alloc(old%cells, spare)
    call move_alloc(new%cells, old%cells)
    call move_alloc(spare, new%cells)
  end subroutine

  subroutine smooth(from, to, change)
    real(dp), intent(in) :: from(0:, 0:)
    real(dp), intent(inout) :: to(0:, 0:), change
    integer :: i, j
    do j = 1, ubound(from, 2) - 1 ! split
      do i = 1, ubound(from, 1) - 1
        to(i, j) = from(i, j - 1) - from(i, j + 1) + from(i - 1, j)
        change = change + to(i, j)
      end do
    end do
  end subroutine

  subroutine scale_columns(a, rows, n)
    integer, intent(in) :: rows, n
    real(dp), intent(inout) :: a(rows, *)
    integer :: j
    do j = n, 2, -1 ! split
      a(:, j) = a(:, j) + j
    end do
    print *, a(2, n)
  end subroutine

  subroutine report(x)
    real(dp), intent(in) :: x
    integer :: k
    do k = 1, 2
      print *, x + table(k)
    end do
  end subroutine
end module

program shapes
  use fields
  implicit none
  real(dp), allocatable :: u(:, :), v(:, :), w(:, :), f(:, :, :), g(:, :, :), a(:), b(:), c(:, :, :), d(:, :, :)
  real(dp), pointer :: p(:), q(:), r(:)
  type(field) :: one, other
  type(body), allocatable :: bodies(:)
  real(dp) :: change, started, now, noise, totals(3)
  integer :: n, offset, i, j, k, step, largest, unit
  logical :: any_negative, there

  read (*, *) n
  open (newunit=unit, file='input.txt', status='old', action='read')
  read (unit, *) offset
  inquire (file='missing.txt', exist=there)
  do i = 1, 80 ! split
    table(i) = i
  end do

  allocate (u(0:n + 1, 0:n + 1), v(0:n + 1, 0:n + 1))
  u = 1 ! split
  v = 0 ! split
  change = 3
  do step = 1, 3
    call smooth(u, v, change)
    call relax(one, other, n)
    v(:, 0) = v(:, n) ! split
    v(0, :) = v(1, :) + step ! split
    call move_alloc(u, w)
    call move_alloc(v, u)
    call move_alloc(w, v)
    if (step == 2) print *, u(1, n)
  end do
  w = u + v ! split
  w(:, 2:n + 1) = w(:, 1:n) - w(:, 3:n + 2) ! split
  w = 2*w(:, 1:n) ! split
  call scale_columns(w, n + 2, n)
  call report(w(2, 2))
  print *, change, sum(w), maxval(w), minval(w + 1) ! split
  print *, maxval(abs(w - sum(w))) ! split
  call random_number(noise)
  now = 0
  do j = 1, n ! split
    now = max(now, noise)
    largest = int(1.0e6_dp*noise)
  end do
  if (largest /= int(1.0e6_dp*noise) .or. now /= noise) stop 8
  do j = 1, n
    print '(*(f8.0))', (u(i, j), i = 0, n)
  end do

  allocate (f(n, n, 3), g(n, n, 3))
  do j = 1, n ! split
    do i = 1, n
      do k = 1, 3
        f(i, j, k) = i + j*k
      end do
    end do
  end do
  do j = 1, n ! split
    do k = 1, 3
      g(:, j, k) = f(:, modulo(j - 2, n) + 1, k) - 2*f(:, mod(j, n) + 1, k)
    end do
  end do
  f = g*f ! split
  allocate (c(0:n, -1:n, n), d(n, n, n))
  c = 1 ! split
  do step = 1, 2
    do k = 1, n ! split
      do j = 1, n
        do i = 1, n
          c(i, j, k) = c(i, j, k) + i*k - j*step
        end do
      end do
    end do
    do k = 2, n - 1 ! split
      do j = 2, n
        do i = 2, n - 1
          d(i, j, k) = c(i - 1, j, k - 1) - c(i, j - 1, k + 1)
        end do
      end do
    end do
    print '(*(f8.0))', d(2:n - 1, 2:n, 2:n - 1)
  end do
  print '(*(f8.0))', f

  allocate (p(n), q(n), bodies(n))
  ! portwright: safe
  do i = 1, n ! split
    p(i) = i
    q(i) = 0
    bodies(i) = body(i, 0)
  end do
  do step = 1, 3
    ! portwright: safe
    do i = 2, n ! split
      q(i) = p(i) + p(i - 1)
    end do
    r => p
    p => q
    q => r
  end do
  totals = 10
  largest = -1
  any_negative = .false.
  do i = 1, n ! split
    do k = 1, n
      bodies(i)%v = bodies(i)%v + bodies(k)%x - p(i)
    end do
    totals(mod(i, 3) + 1) = totals(mod(i, 3) + 1) + p(i)
    largest = max(largest, int(p(i)))
    any_negative = any_negative .or. p(i) < 2
  end do
  print *, i, totals, largest, any_negative, there, bodies(n)%v, dot_product(p, q)

  allocate (a(n)); allocate (b(2*n)); b = 0
  do concurrent (i = 1:2*n) ! split
    b(i) = i*i
  end do
  do concurrent (i = 1:n, j = 1:n, i /= j) ! split
    u(i, j) = v(i, j + 1) + b(i)
  end do
  print *, u(1, n), u(n, 1)
  a = b(1:2*n:2)
  where (a > 9) a = -a
  ! Ranks that disagreed about the time would make different numbers of turns.
  call cpu_time(started)
  do
    change = sum(b) ! split
    call cpu_time(now)
    if (now - started > 0.002) exit
  end do
  open (11, file='output.txt', position='append')
  write (11, *) a, change + offset
  close (11)
  stop 3
end program
