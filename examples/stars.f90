! Stars on a spiral, moving under each other's gravity.
module gravity
  implicit none
  integer, parameter :: dp = kind(1.0d0)
  real(dp), parameter :: softening = 1.0e-2_dp
contains

  subroutine accelerate(n, x, y, ax, ay)
    integer, intent(in) :: n
    real(dp), intent(in) :: x(n), y(n)
    real(dp), intent(out) :: ax(n), ay(n)
    real(dp) :: dx, dy, pull
    integer :: i, j

    do i = 1, n
      ax(i) = 0
      ay(i) = 0
      do j = 1, n
        dx = x(j) - x(i)
        dy = y(j) - y(i)
        pull = 1 / (n * sqrt(dx**2 + dy**2 + softening)**3)
        ax(i) = ax(i) + dx * pull
        ay(i) = ay(i) + dy * pull
      end do
    end do
  end subroutine accelerate

end module gravity

program stars
  use gravity
  implicit none
  integer, parameter :: n = 3000, steps = 10
  real(dp), parameter :: dt = 1.0e-2_dp
  real(dp) :: x(n), y(n), vx(n), vy(n), ax(n), ay(n), energy
  integer :: i, t

  do i = 1, n
    x(i) = sqrt(real(i, dp) / n) * cos(2.4_dp * i)
    y(i) = sqrt(real(i, dp) / n) * sin(2.4_dp * i)
  end do
  vx = -y
  vy = x

  do t = 1, steps
    call accelerate(n, x, y, ax, ay)
    vx = vx + dt * ax
    vy = vy + dt * ay
    x = x + dt * vx
    y = y + dt * vy
  end do

  energy = 0
  do i = 1, n
    energy = energy + (vx(i)**2 + vy(i)**2) / (2 * n)
  end do
  print '(a, f16.12)', 'kinetic energy', energy
end program stars
