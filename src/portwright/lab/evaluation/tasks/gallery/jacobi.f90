! Jacobi iteration for Poisson's equation on the unit square.
! Usage: jacobi [interior points per side] [sweeps]
program jacobi
  implicit none
  integer, parameter :: dp = kind(1.0d0)
  real(dp), parameter :: pi = 3.14159265358979323846_dp
  real(dp), allocatable :: u(:, :), unew(:, :), f(:, :)
  real(dp) :: h, change, factor, amplitude, error
  integer :: n, sweeps, sweep, i, j

  n = argument(1, 1000)
  sweeps = argument(2, 400)
  h = 1.0_dp / (n + 1)
  allocate (u(0:n + 1, 0:n + 1), unew(0:n + 1, 0:n + 1), f(n, n))
  u = 0.0_dp
  unew = 0.0_dp
  do j = 1, n
    do i = 1, n
      f(i, j) = 1000 * sin(3 * pi * i * h) * sin(5 * pi * j * h)
    end do
  end do

  do sweep = 1, sweeps
    change = 0.0_dp
    do j = 1, n
      do i = 1, n
        unew(i, j) = 0.25_dp * (u(i - 1, j) + u(i + 1, j) + u(i, j - 1) + u(i, j + 1) + h * h * f(i, j))
        change = change + (unew(i, j) - u(i, j))**2
      end do
    end do
    u(1:n, 1:n) = unew(1:n, 1:n)
    if (sqrt(change) < 1.0e-12_dp) exit
  end do

  ! The source is an eigenvector of the sweep, so every iterate is a known multiple of it.
  factor = 0.5_dp * (cos(3 * pi * h) + cos(5 * pi * h))
  amplitude = 0.25_dp * h * h * (1 - factor**min(sweep, sweeps)) / (1 - factor)
  error = maxval(abs(u(1:n, 1:n) - amplitude * f))
  print '(a, es25.17)', 'last change', sqrt(change)
  print '(a, es25.17)', 'largest value', maxval(u)
  print '(a, es25.17)', 'centre', u(n / 2, n / 2)
  if (error < 1.0e-9_dp) then
    print '(a)', 'PASS'
  else
    print '(a)', 'FAIL'
    stop 1
  end if

contains

  integer function argument(position, default)
    integer, intent(in) :: position, default
    character(len=32) :: text
    argument = default
    if (command_argument_count() < position) return
    call get_command_argument(position, text)
    read (text, *) argument
  end function argument
end program jacobi
