subroutine jacobi(n, sweeps, f, u) bind(c)
  implicit none
  integer, value :: n, sweeps
  real(8), intent(in) :: f(n, n)
  real(8), intent(inout) :: u(n, n)

  real(8), allocatable :: old(:, :)
  integer :: sweep, i, j
  do sweep = 1, sweeps
    old = u
    !$omp parallel do
    do j = 2, n - 1
      do i = 2, n - 1
        u(i, j) = 0.25d0 * (f(i, j) + old(i, j - 1) + old(i, j + 1) + old(i - 1, j) + old(i + 1, j))
      end do
    end do
  end do
end subroutine jacobi
