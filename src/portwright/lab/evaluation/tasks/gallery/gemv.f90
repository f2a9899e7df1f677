! Dense matrix-vector products, plain and transposed: power iteration for the largest singular value.
! Usage: gemv [order] [iterations]
program gemv
  implicit none
  integer, parameter :: dp = kind(1.0d0)
  real(dp), parameter :: pi = 3.14159265358979323846_dp
  real(dp), allocatable :: a(:, :), x(:), y(:)
  real(dp) :: sigma, exact
  integer :: n, iterations, i, j, it

  n = argument(1, 3000)
  iterations = argument(2, 60)
  allocate (a(n, n), x(n), y(n))
  do j = 1, n
    do i = 1, n
      a(i, j) = real(min(i, j), dp) / n
    end do
  end do

  x = 1.0_dp
  do it = 1, iterations
    call multiply(n, a, x, y)
    call multiply_transposed(n, a, y, x)
    sigma = sqrt(sqrt(sum(x**2)))
    x = x / sigma**2
  end do

  ! This matrix is the inverse of a second difference, whose spectrum is known.
  exact = 0.25_dp / (n * sin(pi / (4 * n + 2))**2)
  print '(a, es25.17)', 'largest singular value', sigma
  print '(a, 2es25.17)', 'ends of its vector', x(1), x(n)
  if (abs(sigma / exact - 1) < 1.0e-10_dp) then
    print '(a)', 'PASS'
  else
    print '(a)', 'FAIL'
    stop 1
  end if

contains

  subroutine multiply(n, a, x, y)
    integer, intent(in) :: n
    real(dp), intent(in) :: a(n, n), x(n)
    real(dp), intent(out) :: y(n)
    integer :: i, j
    y = 0.0_dp
    do j = 1, n
      do i = 1, n
        y(i) = y(i) + a(i, j) * x(j)
      end do
    end do
  end subroutine multiply

  subroutine multiply_transposed(n, a, x, y)
    integer, intent(in) :: n
    real(dp), intent(in) :: a(n, n), x(n)
    real(dp), intent(out) :: y(n)
    integer :: j
    do j = 1, n
      y(j) = dot_product(a(:, j), x)
    end do
  end subroutine multiply_transposed

  integer function argument(position, default)
    integer, intent(in) :: position, default
    character(len=32) :: text
    argument = default
    if (command_argument_count() < position) return
    call get_command_argument(position, text)
    read (text, *) argument
  end function argument
end program gemv
