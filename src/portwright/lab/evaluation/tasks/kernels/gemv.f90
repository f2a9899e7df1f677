subroutine gemv(m, n, a, x, y) bind(c)
  implicit none
  integer, value :: m, n
  real(8), intent(in) :: a(m, n), x(n)
  real(8), intent(out) :: y(m)

  integer :: i, j
  !$omp parallel do
  do i = 1, m
    y(i) = 0
    do j = 1, n
      y(i) = y(i) + a(i, j) * x(j)
    end do
  end do
end subroutine gemv
