module shared_state
  implicit none
  integer :: mine = 0, scratch_index
  real(8), allocatable :: own(:)
  !$omp threadprivate(mine, own)
contains
  subroutine orphaned(n, work, totals)
    integer, intent(in) :: n
    integer :: work(0:n), totals(2), i, j
    !$omp do private(work) reduction(+:totals) schedule(dynamic, n/2)
    do i = 1, 50
      do j = 0, n
        work(j) = i + j
      end do
      totals(1 + mod(i, 2)) = totals(1 + mod(i, 2)) + sum(work)
    end do
  end subroutine
end module

program threads
  use shared_state
  !$ use omp_lib
  implicit none
  integer, parameter :: n = 200
  integer :: i, j, k, step, last, team, total, bits, highest, ticket, counts(0:3), grid(n, 20), work(0:4), totals(2)
  integer :: tickets(n), order(10), pair(2)
  integer :: seed, table(3), blocked, result
  !$ integer(omp_lock_kind) :: lock
  common /per_thread/ seed, table
  common /plain/ blocked
  !$omp threadprivate(/per_thread/)
  integer, allocatable :: heap(:)
  real(8) :: a(n), b(n), t
  complex :: z
  logical :: every, odd
  character(8) :: label

  team = 1
  !$ call omp_set_num_threads(3)
  !$omp parallel
  !$omp master
  !$ team = omp_get_num_threads()
  !$omp end master
  !$omp end parallel
  print *, team

  ! Inner indexes are private without being listed.
  j = -1
  !$omp parallel do
  do i = 1, n
    do j = 1, 20
      do scratch_index = 1, 2
        grid(i, j) = i*j + scratch_index
      end do
    end do
  end do
  print *, sum(grid)

  total = 0; counts = 1; z = 0; every = .true.; odd = .false.; bits = 0; highest = -5
  !$omp parallel do default(none) shared(grid) private(k, label) lastprivate(last) if(n > 10) &
  !$omp& reduction(+:total, counts, z) reduction(.and.:every) reduction(.neqv.:odd) &
  !$omp& reduction(ior:bits) reduction(max:highest)
  do i = n, 1, -1
    write (label, '(i8)') i
    read (label, *) k
    if (k == 7) cycle
    total = total + grid(k, 1)
    counts(mod(k, 4)) = counts(mod(k, 4)) + 1
    z = z + cmplx(k, 1)
    every = every .and. k > 0
    odd = odd .neqv. k > 0
    bits = ior(bits, k)
    highest = max(highest, -k)
    last = k
  end do
  !$omp end parallel do
  print *, total, counts, z, every, odd, bits, highest, last

  step = -3; total = 0
  allocate (heap(0:2))
  heap = 5
  !$omp parallel do collapse(2) firstprivate(heap) private(pair, blocked) reduction(+:total)
  do i = 20, 1, step
    do j = 1, size(grid, 2)
      pair = [i, j]
      blocked = sum(pair)
      heap(1) = blocked
      total = total + sum(heap)
    end do
  end do
  print *, total, heap

  mine = 4; seed = 7; table = [1, 2, 3]; total = 0; totals = 0; ticket = 0; highest = 0; k = 0
  !$ call omp_init_lock(lock)
  !$omp parallel default(private) shared(total, totals, work, ticket, tickets, highest, k, lock) &
  !$omp& private(last) copyin(mine, /per_thread/)
  allocate (own(2))
  own = mine + seed
  !$ seed = omp_get_thread_num()
  !$omp barrier
  !$omp critical (adding)
  total = total + int(own(2)) + table(3) + seed
  !$omp end critical (adding)
  call orphaned(4, work, totals)
  !$omp single
  last = 11
  !$omp end single copyprivate(last)
  !$omp do
  do i = 1, n
    !$omp atomic capture
    ticket = ticket + 1
    j = ticket
    !$omp end atomic
    tickets(j) = j
    !$omp atomic
    highest = max(highest, i + last)
    !$ call omp_set_lock(lock)
    k = k + 1
    !$ call omp_unset_lock(lock)
  end do
  !$omp end do nowait
  !$omp atomic
  total = total - 1
  !$omp end parallel
  print *, total, totals, sum(tickets), highest, k

  b = [(i, i = 1, n)]
  !$omp parallel workshare
  a = 2*b
  a(:5) = a(n - 4:)
  t = sum(a)
  a = a + t
  !$omp end parallel workshare
  print *, a(1), a(n)

  !$omp parallel do
  !$ do i = 1, 10
  !$   order(i) = 0
  !$ end do
  k = 0
  !$omp parallel do ordered schedule(static, 1)
  do i = 1, 10
    !$omp ordered
    k = k + 1
    order(k) = i
    !$omp end ordered
  end do
  !$omp parallel sections
  pair(1) = 1
  !$omp section
  pair(2) = 2
  !$omp end parallel sections
  print *, order, pair

  !$omp parallel
  !$omp single
  result = fibonacci(10)
  !$omp task depend(out: pair(1))
  pair(1) = 10
  !$omp end task
  !$omp task depend(in: pair(1))
  pair(2) = pair(1) + 1
  !$omp end task
  !$omp end single
  !$omp end parallel
  t = 0
  !$omp simd reduction(+:t)
  do i = 1, n
    t = t + b(i)
  end do
  print *, result, pair, t
contains
  recursive function fibonacci(m) result(value)
    integer, intent(in) :: m
    integer :: value, x, y
    value = m
    if (m < 2) return
    !$omp task shared(x)
    x = fibonacci(m - 1)
    !$omp end task
    y = fibonacci(m - 2)
    !$omp taskwait
    value = x + y
  end function
end program
