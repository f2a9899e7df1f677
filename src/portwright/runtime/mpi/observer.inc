
! For verification only: a digest of what each split statement wrote, and blocks chosen to be awkward.

! In turn an empty block, one of a single iteration, and a long one.
subroutine pw_skew()
  integer :: rank, length
  call get_environment_variable('PW_SKEW', length=length)
  if (length == 0 .or. s%ranks < 2) return
  s%cuts(0) = 0
  do rank = 0, s%ranks - 1
    s%cuts(rank + 1) = s%cuts(rank) + merge(int(mod(rank, 3), long), s%trips/((s%ranks + 1)/3)/2 + 1, mod(rank, 3) < 2)
  end do
  s%cuts = min(s%cuts, s%trips)
  s%cuts(s%ranks) = s%trips; s%cuts_given = .true.
end subroutine

subroutine report() bind(c, name='')
  integer(long) :: seen(5, 0:4095), sites
  common /pw_mpi_seen/ seen, sites
  integer(long), save :: total(5, 0:4095)
  character(1024) :: path
  integer :: site, unit, error
  call MPI_Reduce(seen, total, int(5*sites), MPI_INTEGER8, MPI_SUM, 0, MPI_COMM_WORLD, error)
  call get_environment_variable('PW_OBSERVED', path)
  if (s%rank > 0 .or. path == '') return
  open (newunit=unit, file=path, action='write')
  do site = 0, int(sites) - 1
    write (unit, '(5(i0, 1x))') seen(1:2, site), total(3, site), mod(total(4, site), 2147483647_long), seen(5, site)
  end do
  close (unit)
end subroutine

! Each byte is weighted by its place, so the digest does not depend on which rank saw it.
subroutine digest(seen, first_key, start, limit)
  integer(long), intent(inout) :: seen(5)
  integer(long), intent(in) :: first_key, start, limit
  integer(long), parameter :: prime = 2147483647_long
  integer(c_int8_t), pointer :: bytes(:)
  integer(long) :: key, n
  if (seen(1) > 4 .and. iand(seen(1), seen(1) - 1) /= 0) return
  bytes => memory(start, limit - start)
  key = mod(mod(first_key, prime)*48271 + seen(1), prime) + 1
  do n = 1, limit - start
    key = mod(key*16807, prime)
    seen(4) = mod(seen(4) + key*(bytes(n) + 129), prime)
  end do
  seen(3) = seen(3) + (limit - start)/2
end subroutine

! Without `x`, what the last split statement wrote.
subroutine pw_observe(site, x)
  integer, intent(in) :: site
  type(*), dimension(..), target, optional :: x
  integer(long) :: seen(5, 0:4095), sites
  common /pw_mpi_seen/ seen, sites
  integer(long) :: from, to, k, plane, start, limit
  integer :: n
  if (present(x)) then
    if (s%rank == s%ranks - 1) call digest(seen(:, site), 7_long, address_of(x), address_of(x) + bytes_of(x))
    return
  end if
  if (sites == 0) n = c_atexit(c_funloc(report))
  sites = max(sites, site + 1_long)
  seen(:, site) = seen(:, site) + [1_long, merge(1_long, 0_long, s%split), 0_long, 0_long, s%trips]
  if (seen(1, site) > 4 .and. iand(seen(1, site), seen(1, site) - 1) /= 0) return
  from = 0; to = merge(s%trips, 0_long, s%rank == 0)
  if (s%split) from = s%cuts(s%rank)
  if (s%split) to = s%cuts(s%rank + 1)
  do n = 1, s%use_count
    do k = from, merge(to, from, s%uses(n)%kind >= writes) - 1
      do plane = 0, s%uses(n)%planes - 1
        if (range_of(s%uses(n), k, k + 1, plane, start, limit)) call digest(seen(:, site), k*1021 + plane*31 + n, start, limit)
      end do
    end do
  end do
end subroutine
