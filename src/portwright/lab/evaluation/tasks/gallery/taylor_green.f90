! The decaying Taylor-Green vortex, stepped with a D2Q9 lattice Boltzmann method in a periodic box.
! Usage: taylor_green [cells per side] [steps]
module lattice
  implicit none
  integer, parameter :: dp = kind(1.0d0)
  integer, parameter :: cx(9) = [0, 1, 0, -1, 0, 1, -1, -1, 1], cy(9) = [0, 0, 1, 0, -1, 1, 1, -1, -1]
  real(dp), parameter :: w(9) = [16, 4, 4, 4, 4, 1, 1, 1, 1] / 36.0_dp
contains

  pure real(dp) function equilibrium(q, rho, u, v)
    integer, intent(in) :: q
    real(dp), intent(in) :: rho, u, v
    real(dp) :: cu
    cu = cx(q) * u + cy(q) * v
    equilibrium = w(q) * rho * (1 + 3 * cu + 4.5_dp * cu**2 - 1.5_dp * (u**2 + v**2))
  end function equilibrium

  subroutine collide(n, omega, f, post, energy)
    integer, intent(in) :: n
    real(dp), intent(in) :: omega, f(n, n, 9)
    real(dp), intent(out) :: post(n, n, 9), energy
    real(dp) :: rho, u, v
    integer :: i, j, q
    energy = 0
    do j = 1, n
      do i = 1, n
        rho = 0
        u = 0
        v = 0
        do q = 1, 9
          rho = rho + f(i, j, q)
          u = u + cx(q) * f(i, j, q)
          v = v + cy(q) * f(i, j, q)
        end do
        u = u / rho
        v = v / rho
        energy = energy + 0.5_dp * (u**2 + v**2)
        do q = 1, 9
          post(i, j, q) = f(i, j, q) + omega * (equilibrium(q, rho, u, v) - f(i, j, q))
        end do
      end do
    end do
    energy = energy / n**2
  end subroutine collide

  subroutine propagate(n, post, f)
    integer, intent(in) :: n
    real(dp), intent(in) :: post(n, n, 9)
    real(dp), intent(out) :: f(n, n, 9)
    integer :: i, j, q
    do q = 1, 9
      do j = 1, n
        do i = 1, n
          f(i, j, q) = post(modulo(i - 1 - cx(q), n) + 1, modulo(j - 1 - cy(q), n) + 1, q)
        end do
      end do
    end do
  end subroutine propagate
end module lattice

program taylor_green
  use lattice
  implicit none
  real(dp), parameter :: pi = 3.14159265358979323846_dp, speed = 0.02_dp, viscosity = 1.0_dp / 6
  real(dp), allocatable :: f(:, :, :), post(:, :, :)
  real(dp) :: k, x, y, rho, energy, rate
  integer :: n, steps, step, i, j, q

  n = argument(1, 300)
  steps = argument(2, 200)
  allocate (f(n, n, 9), post(n, n, 9))
  k = 2 * pi / n
  do j = 1, n
    do i = 1, n
      x = k * i
      y = k * j
      rho = 1 - 0.75_dp * speed**2 * (cos(2 * x) + cos(2 * y))
      do q = 1, 9
        f(i, j, q) = equilibrium(q, rho, -speed * cos(x) * sin(y), speed * sin(x) * cos(y))
      end do
    end do
  end do

  do step = 1, steps
    call collide(n, 1 / (3 * viscosity + 0.5_dp), f, post, energy)
    call propagate(n, post, f)
  end do

  ! The Navier-Stokes solution loses energy at the rate 4 nu k^2.
  rate = -log(energy / (0.25_dp * speed**2)) / (steps - 1)
  print '(a, es25.17)', 'kinetic energy', energy
  print '(a, es25.17)', 'decay rate', rate
  print '(a, es25.17)', 'mean density', sum(f) / n**2
  if (abs(rate / (4 * viscosity * k**2) - 1) < 0.02_dp) then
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
end program taylor_green
