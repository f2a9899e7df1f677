subroutine spmv(n, start, column, value, x, y) bind(c)
  implicit none
  integer, value :: n
  integer, intent(in) :: start(0:n), column(0:*)
  real(8), intent(in) :: value(0:*), x(0:n - 1)
  real(8), intent(out) :: y(0:n - 1)

  integer :: row, k
  !$omp parallel do
  do row = 0, n - 1
    y(row) = 0
    do k = start(row), start(row + 1) - 1
      y(row) = y(row) + value(k) * x(column(k))
    end do
  end do
end subroutine spmv
