! Discrete-ordinates radiation transport on the lattice problem: a source amid a checkerboard of absorbers in a
! scattering medium. Upwind sweeps for each direction, with source iteration.
! Usage: radiation [cells per side] [directions per quadrant] [iterations]
program radiation
  implicit none
  integer, parameter :: dp = kind(1.0d0)
  real(dp), parameter :: pi = 3.14159265358979323846_dp
  real(dp), allocatable :: total(:, :), scatter(:, :), source(:, :), emission(:, :), flux(:, :), psi(:, :)
  real(dp) :: h, angle, mu, eta, weight, leakage, emitted, removed
  integer :: n, directions, iterations, it, m, i, j, bi, bj, si, sj, i0, i1, j0, j1

  n = argument(1, 280)
  directions = 4 * argument(2, 12)
  iterations = argument(3, 30)
  h = 7.0_dp / n
  weight = 1.0_dp / directions
  allocate (total(n, n), scatter(n, n), source(n, n), emission(n, n), flux(n, n), psi(0:n + 1, 0:n + 1))
  do j = 1, n
    do i = 1, n
      bi = 7 * (i - 1) / n
      bj = 7 * (j - 1) / n
      total(i, j) = 1
      scatter(i, j) = 1
      source(i, j) = 0
      if (bi == 3 .and. bj == 3) then
        source(i, j) = 1
      else if (min(bi, bj) >= 1 .and. max(bi, bj) <= 5 .and. mod(bi + bj, 2) == 0) then
        total(i, j) = 10
        scatter(i, j) = 0
      end if
    end do
  end do

  flux = 0
  psi = 0  ! its outer ring is the vacuum boundary
  do it = 1, iterations
    emission = source + scatter * flux
    flux = 0
    leakage = 0
    do m = 1, directions
      angle = 2 * pi * (m - 0.5_dp) / directions
      mu = abs(cos(angle)) / h
      eta = abs(sin(angle)) / h
      si = merge(1, -1, cos(angle) > 0)
      sj = merge(1, -1, sin(angle) > 0)
      i0 = merge(1, n, si > 0)
      j0 = merge(1, n, sj > 0)
      i1 = n + 1 - i0
      j1 = n + 1 - j0
      do j = j0, j1, sj
        do i = i0, i1, si
          psi(i, j) = (emission(i, j) + mu * psi(i - si, j) + eta * psi(i, j - sj)) / (total(i, j) + mu + eta)
          flux(i, j) = flux(i, j) + weight * psi(i, j)
        end do
      end do
      leakage = leakage + weight * h * h * (mu * sum(psi(i1, 1:n)) + eta * sum(psi(1:n, j1)))
    end do
  end do

  ! What the last sweep emitted has either collided or left the domain.
  emitted = h * h * sum(emission)
  removed = h * h * sum(total * flux) + leakage
  print '(a, es25.17)', 'absorbed', h * h * sum((total - scatter) * flux)
  print '(a, es25.17)', 'leaked', leakage
  print '(a, es25.17)', 'peak flux', maxval(flux)
  if (abs(removed / emitted - 1) < 1.0e-10_dp) then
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
end program radiation
