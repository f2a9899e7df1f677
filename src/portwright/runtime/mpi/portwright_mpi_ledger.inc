! The inner workings of portwright_mpi.inc: who holds what, and the messages that follow from that.
!
! For each distributed array, every rank keeps the same ledger: which rank wrote each run of bytes last, and which
! others have a current copy. So both ends of a message know of it without asking, only the last writer ever sends,
! and nothing is sent twice. A rank gets what it is about to write as well, so all that it owns is current.

subroutine fail(why)
  character(*), intent(in) :: why
  integer :: error
  write (error_unit, '(2a)') 'portwright_mpi: ', why
  call MPI_Abort(MPI_COMM_WORLD, 70, error)
end subroutine

integer(long) function long_of(x)
  class(*), intent(in) :: x
  long_of = 0
  select type (x)
  type is (integer(c_int8_t)); long_of = x
  type is (integer(c_int16_t)); long_of = x
  type is (integer(c_int32_t)); long_of = x
  type is (integer(long)); long_of = x
  class default; call fail('a bound is not an integer')
  end select
end function

integer(long) function given(x, otherwise)
  class(*), intent(in), optional :: x
  integer(long), intent(in) :: otherwise
  given = otherwise
  if (present(x)) given = long_of(x)
end function

integer(long) function floor_div(a, b)
  integer(long), intent(in) :: a, b
  floor_div = (a - modulo(a, b))/b
end function

integer(long) function address_of(a)
  type(*), dimension(..), target :: a
  address_of = transfer(c_loc(a), address_of)
end function

integer(long) function bytes_of(a)
  type(*), dimension(..) :: a
  if (.not. is_contiguous(a)) call fail('an array with gaps cannot be sent whole')
  bytes_of = sizeof(a)
end function

function memory(start, bytes)
  integer(long), intent(in) :: start, bytes
  integer(c_int8_t), pointer :: memory(:)
  call c_f_pointer(transfer(start, c_null_ptr), memory, [bytes])
end function

! The ledger

integer function arrays_up_to(address) result(low)
  integer(long), intent(in) :: address
  integer :: high, middle
  low = 0; high = s%array_count
  do while (low < high)
    middle = (low + high + 1)/2
    if (s%arrays(middle)%array%start <= address) then
      low = middle
    else
      high = middle - 1
    end if
  end do
end function

function find(address) result(array)
  integer(long), intent(in) :: address
  type(pw_array), pointer :: array
  integer :: n
  array => null()
  n = arrays_up_to(address)
  if (n == 0) return
  if (address < s%arrays(n)%array%limit) array => s%arrays(n)%array
end function

! A new array ends the entries of those that had its addresses before.
subroutine enter(start, bytes)
  integer(long), intent(in) :: start, bytes
  type(pw_entry), pointer :: old(:)
  type(pw_array), pointer :: array
  integer :: before, last
  if (bytes == 0) return
  last = arrays_up_to(start + bytes - 1)
  do before = last, 1, -1
    if (s%arrays(before)%array%limit <= start) exit
    deallocate (s%arrays(before)%array%runs)
    deallocate (s%arrays(before)%array)
  end do
  allocate (array)
  array = pw_array(start, start + bytes, 0, 0, -1, null(), 1, 0, .false.)
  allocate (array%runs(8))
  array%runs(1) = pw_run(start, 0, -1, .true.)
  old => s%arrays
  allocate (s%arrays(before + 1 + s%array_count - last))
  s%arrays = [old(:before), pw_entry(array), old(last + 1:s%array_count)]
  s%array_count = size(s%arrays)
  deallocate (old)
end subroutine

integer(long) function run_end(array, n)
  type(pw_array), intent(in) :: array
  integer, intent(in) :: n
  run_end = array%limit
  if (n < array%count) run_end = array%runs(n + 1)%start
end function

integer function run_at(array, address) result(low)
  type(pw_array), intent(in) :: array
  integer(long), intent(in) :: address
  integer :: high, middle
  low = 1; high = array%count
  do while (low < high)
    middle = (low + high + 1)/2
    if (array%runs(middle)%start <= address) then
      low = middle
    else
      high = middle - 1
    end if
  end do
end function

! Makes a run start at this address, and returns its number.
integer function cut_at(array, address) result(n)
  type(pw_array), intent(inout) :: array
  integer(long), value :: address
  type(pw_run), pointer :: old(:)
  integer :: later
  n = array%count + 1
  if (address >= array%limit) return
  n = run_at(array, address)
  if (array%runs(n)%start == address) return
  if (array%count == size(array%runs)) then
    old => array%runs
    allocate (array%runs(2*size(old)))
    array%runs(:size(old)) = old
    deallocate (old)
  end if
  do later = array%count, n, -1
    array%runs(later + 1) = array%runs(later)
  end do
  array%count = array%count + 1
  n = n + 1
  array%runs(n)%start = address
end function

subroutine join_runs(array)
  type(pw_array), intent(inout) :: array
  type(pw_run) :: last, run
  integer :: n, kept
  kept = 1
  do n = 2, array%count
    last = array%runs(kept); run = array%runs(n)
    if (run%owner == last%owner .and. run%holders == last%holders .and. (run%everywhere .eqv. last%everywhere)) cycle
    kept = kept + 1
    array%runs(kept) = run
  end do
  array%count = kept
end subroutine

! No bit for a far rank, which is then sent the run whenever it needs it.
integer(long) function holder_bit(run, rank)
  type(pw_run), intent(in) :: run
  integer, intent(in) :: rank
  holder_bit = ishft(1_long, min(64, modulo(rank - run%owner + 32, s%ranks)))
end function

logical function holds(run, rank)
  type(pw_run), intent(in) :: run
  integer, intent(in) :: rank
  holds = run%everywhere .or. run%owner == rank
  if (.not. holds) holds = iand(run%holders, holder_bit(run, rank)) /= 0
end function

! Messages

subroutine add_piece(piece)
  type(pw_piece), intent(in) :: piece
  type(pw_piece), pointer :: old(:)
  if (s%piece_count == size(s%pieces)) then
    old => s%pieces
    allocate (s%pieces(2*size(old)))
    s%pieces(:size(old)) = old
    deallocate (old)
  end if
  s%piece_count = s%piece_count + 1
  s%pieces(s%piece_count) = piece
end subroutine

subroutine transfer_bytes(from, to, order, start, limit)
  integer, intent(in) :: from, to, order
  integer(long), intent(in) :: start, limit
  if (from == to .or. start >= limit) return
  if (from == s%rank) call add_piece(pw_piece(start, limit, to, 1, order, 0))
  if (to == s%rank) call add_piece(pw_piece(start, limit, from, 0, order, 0))
end subroutine

! Addresses differ between ranks, so arrays go into a message in the order in which they were first asked for.
integer function order_of(array)
  type(pw_array), intent(inout) :: array
  if (array%exchange /= s%exchange) then
    s%next_order = s%next_order + 1
    array%exchange = s%exchange; array%order = s%next_order
  end if
  order_of = array%order
end function

logical function precedes(a, b)
  type(pw_piece), intent(in) :: a, b
  precedes = a%start < b%start
  if (a%order /= b%order) precedes = a%order < b%order
  if (a%peer /= b%peer) precedes = a%peer < b%peer
  if (a%sends /= b%sends) precedes = a%sends < b%sends
end function

subroutine sort_pieces()
  type(pw_piece) :: piece
  integer :: gap, n, place
  gap = s%piece_count
  do while (gap > 1)
    gap = max(1, 5*gap/11)
    do n = gap + 1, s%piece_count
      piece = s%pieces(n)
      do place = n, gap + 1, -gap
        if (.not. precedes(piece, s%pieces(place - gap))) exit
        s%pieces(place) = s%pieces(place - gap)
      end do
      s%pieces(place) = piece
    end do
  end do
end subroutine

subroutine post_message(piece, lengths, offsets, start)
  type(pw_piece), intent(in) :: piece
  integer, intent(in) :: lengths(:)
  integer(MPI_ADDRESS_KIND), intent(in) :: offsets(:)
  integer(long), intent(in) :: start
  integer(c_int8_t), pointer :: first(:)
  integer, pointer :: old(:)
  integer :: datatype, items, request, error
  first => memory(start, 1_long)
  datatype = MPI_BYTE; items = lengths(1)
  if (size(lengths) > 1) then
    call MPI_Type_create_hindexed(size(lengths), lengths, offsets, MPI_BYTE, datatype, error)
    call MPI_Type_commit(datatype, error)
    items = 1
  end if
  if (piece%sends == 1) then
    call MPI_Isend(first(1), items, datatype, piece%peer, 0, MPI_COMM_WORLD, request, error)
  else
    call MPI_Irecv(first(1), items, datatype, piece%peer, 0, MPI_COMM_WORLD, request, error)
  end if
  if (size(lengths) > 1) call MPI_Type_free(datatype, error)
  if (s%request_count == size(s%requests)) then
    old => s%requests
    allocate (s%requests(2*size(old)))
    s%requests(:size(old)) = old
    deallocate (old)
  end if
  s%request_count = s%request_count + 1
  s%requests(s%request_count) = request
end subroutine

! One message to or from each peer, with a derived datatype where its pieces lie apart.
subroutine post()
  integer(MPI_ADDRESS_KIND) :: offsets(s%piece_count)
  integer :: lengths(s%piece_count), n, kept, items
  integer(long) :: bytes, origin
  type(pw_piece) :: piece, last
  logical :: ends
  s%exchange = s%exchange + 1; s%next_order = 0
  if (s%piece_count == 0) return
  call sort_pieces()
  kept = 1
  do n = 2, s%piece_count
    last = s%pieces(kept); piece = s%pieces(n)
    if (piece%sends == last%sends .and. piece%peer == last%peer .and. piece%order == last%order &
        .and. piece%start <= last%limit) then
      s%pieces(kept)%limit = max(last%limit, piece%limit)
    else
      kept = kept + 1
      s%pieces(kept) = piece
    end if
  end do
  n = 1; items = 0; bytes = 0; origin = 0
  do while (n <= kept)
    piece = s%pieces(n)
    if (items == 0) origin = piece%start
    items = items + 1
    offsets(items) = piece%start - origin
    lengths(items) = int(min(piece%limit - piece%start, most_bytes - bytes))
    s%pieces(n)%start = piece%start + lengths(items)
    bytes = bytes + lengths(items)
    if (s%pieces(n)%start == piece%limit) n = n + 1
    ends = bytes == most_bytes .or. n > kept
    if (.not. ends) ends = s%pieces(n)%peer /= piece%peer .or. s%pieces(n)%sends /= piece%sends
    if (ends) then
      call post_message(piece, lengths(:items), offsets(:items), origin)
      bytes = 0; items = 0
    end if
  end do
  s%piece_count = 0
end subroutine

subroutine await()
  integer :: status(MPI_STATUS_SIZE), n, error
  do n = 1, s%request_count
    call MPI_Wait(s%requests(n), status, error)
  end do
  s%request_count = 0
end subroutine

subroutine broadcast(start, bytes, root)
  integer(long), intent(in) :: start, bytes
  integer, intent(in) :: root
  integer(c_int8_t), pointer :: first(:)
  integer(long) :: done
  integer :: error
  do done = 0, bytes - 1, most_bytes
    first => memory(start + done, 1_long)
    call MPI_Bcast(first(1), int(min(bytes - done, most_bytes)), MPI_BYTE, root, MPI_COMM_WORLD, error)
  end do
end subroutine

! What a loop uses

! The bytes from one value of a subscript to the next.
integer(long) function slab_bytes(a, dim, each) result(bytes)
  type(*), dimension(..) :: a
  integer, intent(in) :: dim
  integer, intent(in), optional :: each
  integer :: n
  if (present(each)) then
    bytes = each
  else
    bytes = sizeof(a)/size(a, kind=long)
  end if
  do n = 1, dim - 1
    bytes = bytes*size(a, n, kind=long)
  end do
end function

subroutine note(kind, a, low, high, stride, lower, dim, plane, each)
  integer, intent(in) :: kind
  type(*), dimension(..), target :: a
  integer(long), intent(in) :: low, high, stride, plane
  integer, intent(in), optional :: lower(:), dim, each
  type(pw_use), pointer :: old(:)
  type(pw_use) :: new
  integer(long) :: start, slab, origin
  integer :: along, last, lowest(15)
  last = rank(a); along = last; lowest = 1
  if (present(dim)) along = dim
  if (present(lower)) lowest(:last) = lower
  ! The bounds were worked out for a stride that is positive, in an array without gaps.
  s%split = s%split .and. (kind == reads_fixed .or. stride > 0) .and. is_contiguous(a)
  new = pw_use(0, 0, 0, 0, 0, 0, far, 0, 0, 0, 0, 0, null(), kind)
  if (size(a, kind=long) /= 0 .and. s%trips > 0) then
    start = address_of(a); slab = slab_bytes(a, along, each)
    new%planes = 1
    if (kind /= spreads) then
      new%array => find(start)
      if (.not. associated(new%array)) call fail('an array is used as a distributed one, but was never announced')
      new%floor = new%array%start; new%ceiling = new%array%limit
    else if (.not. present(each)) then
      new%floor = start; new%ceiling = start + sizeof(a)
    end if
    if (along < last) then
      new%distance = slab_bytes(a, along + 1, each)
      if (plane /= far) start = start + (plane - lowest(last))*slab_bytes(a, last, each)
      new%planes = slab_bytes(a, merge(last, last + 1, plane /= far), each)/new%distance
      if (start < new%floor .or. start + new%planes*new%distance > new%ceiling) new%planes = 0
      new%floor = start; new%ceiling = start + new%distance
    end if
    origin = start + (stride*s%lowest - lowest(along))*slab
    new%stride = stride*slab*s%step; new%low = origin + low*slab; new%high = origin + (high + 1)*slab
    new%slab = slab; new%below = -low*slab; new%above = high*slab
    if (low > high) new%planes = 0
  end if
  if (s%use_count == size(s%uses)) then
    old => s%uses
    allocate (s%uses(2*size(old)))
    s%uses(:size(old)) = old
    deallocate (old)
  end if
  s%use_count = s%use_count + 1
  s%uses(s%use_count) = new
end subroutine

! The bytes that iterations `from` up to `to` use in one plane, from 0; false if there are none.
logical function range_of(item, from, to, plane, start, limit)
  type(pw_use), intent(in) :: item
  integer(long), intent(in) :: from, to, plane
  integer(long), intent(out) :: start, limit
  start = max(item%stride*from + item%low, item%floor) + plane*item%distance
  limit = min(item%stride*(to - 1) + item%high, item%ceiling) + plane*item%distance
  range_of = from < to .and. start < limit
end function

! The decomposition

! Gives each iteration to the rank that owns the middle of what it uses, if that makes fair blocks.
logical function follows(item)
  type(pw_use), intent(in) :: item
  integer(long) :: k, at
  integer :: rank, n, owner
  follows = .false.
  if (item%planes == 0) return
  k = 0; rank = -1
  do while (k < s%trips)
    at = item%stride*k + (item%low + item%high)/2
    if (at >= item%ceiling) exit
    if (at < item%floor) then
      k = k + (item%floor - at + item%stride - 1)/item%stride
      cycle
    end if
    n = run_at(item%array, at); owner = item%array%runs(n)%owner
    if (owner >= 0 .and. owner < rank) return
    s%cuts(rank + 1:owner) = merge(0_long, k, rank < 0)
    rank = max(rank, owner)
    k = k + (run_end(item%array, n) - at + item%stride - 1)/item%stride
  end do
  if (rank < 0) return
  s%cuts(rank + 1:) = s%trips
  follows = maxval(s%cuts(1:) - s%cuts(:s%ranks - 1)) <= (s%trips + s%ranks - 1)/s%ranks*9/8 + 2
  ! A loop along an edge of the array stays with the rank that has that edge.
  if (item%stride*s%trips*item%planes <= (item%array%limit - item%array%start)/(4*s%ranks)) follows = .true.
end function

subroutine choose_cuts()
  integer :: kind, n, rank
  do kind = writes, reads, reads - writes
    do n = 1, s%use_count
      if (s%uses(n)%kind /= kind) cycle
      if (follows(s%uses(n))) return
    end do
  end do
  do rank = 0, s%ranks
    s%cuts(rank) = s%trips/s%ranks*rank + mod(s%trips, int(s%ranks, long))*rank/s%ranks
  end do
end subroutine

! Two ranks that claimed the same bytes would overwrite each other's values with stale ones.
logical function writes_are_apart() result(apart)
  integer(long) :: plane, start, limit, reached
  integer :: n, rank
  do n = 1, s%use_count
    do plane = 0, merge(s%uses(n)%planes, 0_long, s%uses(n)%kind >= writes) - 1
      do rank = 0, s%ranks - 1
        if (range_of(s%uses(n), s%cuts(rank), s%cuts(rank + 1), plane, start, limit)) &
          call add_piece(pw_piece(start, limit, 0, 0, 0, rank))
      end do
    end do
  end do
  call sort_pieces()
  apart = .true.; reached = 0; rank = -1
  do n = 1, s%piece_count
    apart = apart .and. (s%pieces(n)%start >= reached .or. s%pieces(n)%writer == rank)
    reached = max(reached, s%pieces(n)%limit); rank = s%pieces(n)%writer
  end do
  s%piece_count = 0
end function

! The communication

! For all ranks. With `lent`, the ledger does not count on them keeping it.
subroutine fetch_for_all(array, from, to, lent)
  type(pw_array), intent(inout) :: array
  integer(long), intent(in) :: from, to
  logical, intent(in) :: lent
  integer(long) :: start, limit
  integer :: n, first, last, rank, order
  order = order_of(array)
  start = max(from, array%start); limit = min(to, array%limit)
  if (start >= limit .or. .not. array%scattered) return
  first = run_at(array, start); last = run_at(array, limit - 1)
  if (all(array%runs(first:last)%everywhere)) return
  if (.not. lent) first = cut_at(array, start)
  if (.not. lent) last = cut_at(array, limit) - 1
  do n = first, last
    do rank = 0, s%ranks - 1
      if (holds(array%runs(n), rank)) cycle
      call transfer_bytes(array%runs(n)%owner, rank, order, max(start, array%runs(n)%start), min(limit, run_end(array, n)))
    end do
    if (.not. lent) array%runs(n) = pw_run(array%runs(n)%start, 0, array%runs(n)%owner, .true.)
  end do
  if (.not. lent .and. start == array%start .and. limit == array%limit) array%scattered = .false.
end subroutine

subroutine fetch(array, start, limit, rank)
  type(pw_array), intent(inout) :: array
  integer(long), intent(in) :: start, limit
  integer, intent(in) :: rank
  type(pw_run) :: run
  integer :: n, first
  if (start >= limit) return
  first = cut_at(array, start)
  do n = first, cut_at(array, limit) - 1
    run = array%runs(n)
    if (holds(run, rank)) cycle
    call transfer_bytes(run%owner, rank, array%order, run%start, run_end(array, n))
    array%runs(n)%holders = ior(run%holders, holder_bit(run, rank))
  end do
end subroutine

! Only the two ends of a message note a face, so the work does not grow with the number of ranks.
subroutine fetch_face(item, slab, start, limit, rank)
  type(pw_use), intent(in) :: item
  integer(long), intent(in) :: slab, start, limit
  integer, intent(in) :: rank
  integer(long) :: line
  integer :: first, last
  first = run_at(item%array, slab); last = run_at(item%array, slab + item%slab - 1)
  if (rank /= s%rank .and. all(item%array%runs(first:last)%owner /= s%rank)) return
  do line = slab + item%face(1), slab + item%face(2) - 1, item%line
    call fetch(item%array, max(start, line + item%face(3)), min(limit, line + item%face(4)), rank)
  end do
end subroutine

subroutine fetch_use(item)
  type(pw_use), intent(in) :: item
  integer(long) :: plane, start, limit, low, high, slab
  integer :: rank, order
  order = order_of(item%array)
  do plane = 0, merge(item%planes, 0_long, item%array%scattered) - 1
    if (item%kind == reads_fixed) then
      if (range_of(item, 0_long, 1_long, plane, start, limit)) call fetch_for_all(item%array, start, limit, .false.)
      cycle
    end if
    do rank = 0, s%ranks - 1
      if (.not. range_of(item, s%cuts(rank), s%cuts(rank + 1), plane, start, limit)) cycle
      if (item%line == 0) then
        call fetch(item%array, start, limit, rank)
        cycle
      end if
      low = item%stride*s%cuts(rank) + item%low + plane*item%distance
      high = item%stride*(s%cuts(rank + 1) - 1) + item%high + plane*item%distance
      call fetch(item%array, max(start, low + item%below), min(limit, high - item%above), rank)
      do slab = low, low + item%below - 1, item%slab
        call fetch_face(item, slab, start, limit, rank)
      end do
      do slab = high - item%above, high - 1, item%slab
        call fetch_face(item, slab, start, limit, rank)
      end do
    end do
  end do
end subroutine

subroutine take_over(item)
  type(pw_use), intent(in) :: item
  integer(long) :: plane, start, limit
  integer :: rank, n, first
  do plane = 0, item%planes - 1
    do rank = 0, s%ranks - 1
      if (.not. range_of(item, s%cuts(rank), s%cuts(rank + 1), plane, start, limit)) cycle
      item%array%scattered = .true.; item%array%window_end = item%array%window_start
      first = cut_at(item%array, start)
      do n = first, cut_at(item%array, limit) - 1
        item%array%runs(n) = pw_run(item%array%runs(n)%start, 0, rank, .false.)
      end do
    end do
  end do
  if (item%planes > 0) call join_runs(item%array)
end subroutine

subroutine spread_use(item, order)
  type(pw_use), intent(in) :: item
  integer, intent(in) :: order
  integer(long) :: plane, start, limit
  integer :: rank, other
  do plane = 0, item%planes - 1
    do rank = 0, s%ranks - 1
      if (.not. range_of(item, s%cuts(rank), s%cuts(rank + 1), plane, start, limit)) cycle
      do other = merge(0, s%rank, rank == s%rank), merge(s%ranks - 1, s%rank, rank == s%rank)
        call transfer_bytes(rank, other, order, start, limit)
      end do
    end do
  end do
end subroutine

! The interior of this rank's block is what reads nothing that is arriving, and writes nothing that is leaving.
subroutine order_parts()
  integer(long) :: from, to, low, high, plane, start, limit, first, last, parts(2, 3)
  type(pw_piece) :: piece
  type(pw_use) :: item
  integer :: p, n
  from = s%cuts(s%rank); to = s%cuts(s%rank + 1)
  ! Where pieces and planes are both many, finding the interior would take longer than the messages.
  low = from; high = merge(from, to, s%in_order .or. any(s%piece_count*s%uses(:s%use_count)%planes > 50000))
  do p = 1, s%piece_count
    do n = 1, merge(s%use_count, 0, low < high)
      piece = s%pieces(p); item = s%uses(n)
      if (piece%sends == 1 .and. item%kind /= writes) cycle
      do plane = 0, item%planes - 1
        if (.not. range_of(item, from, to, plane, start, limit)) cycle
        if (start >= piece%limit .or. piece%start >= limit) cycle
        first = from; last = to - 1
        if (item%stride > 0) then
          first = floor_div(piece%start - item%high - plane*item%distance, item%stride) + 1
          last = floor_div(piece%limit - 1 - item%low - plane*item%distance, item%stride)
        end if
        if (first >= high .or. last < low) cycle
        if (first - low < high - 1 - last) then
          low = last + 1
        else
          high = first
        end if
      end do
    end do
  end do
  s%early_parts = merge(1, 0, low < high)
  if (low >= high) then
    low = from; high = to
  end if
  parts = reshape([low, high, from, low, high, to], [2, 3])
  do p = 1, 3
    if (parts(1, p) >= parts(2, p)) cycle
    s%part_count = s%part_count + 1
    s%parts(:, s%part_count) = parts(:, p)
  end do
end subroutine

subroutine bring_slabs(a, low, high, lower, each, streams)
  type(*), dimension(..), target :: a
  integer(long), intent(in) :: low, high
  integer, intent(in), optional :: lower(:), each
  logical, intent(in) :: streams
  integer(long) :: origin, slab
  if (s%inside .or. size(a, kind=long) == 0) return
  slab = slab_bytes(a, rank(a), each)
  origin = address_of(a) - slab
  if (present(lower)) origin = address_of(a) - lower(rank(a))*slab
  call bring(address_of(a), origin + low*slab, origin + (high + 1)*slab, streams)
end subroutine

subroutine bring(base, from, to, streams)
  integer(long), intent(in) :: base, from, to
  logical, value :: streams
  type(pw_array), pointer :: array
  integer(long) :: start, limit, behind, low, high
  integer :: n, error
  if (s%inside .or. base == 0) return
  array => find(base)
  if (.not. associated(array)) return
  start = max(from, array%start); limit = min(to, array%limit)
  if (start >= limit .or. .not. array%scattered) return
  if (streams .and. start >= array%window_start .and. limit <= array%window_end) return
  if (all(array%runs(run_at(array, start):run_at(array, limit - 1))%everywhere)) return
  ! Only a pass that moves on through the array gives anything up. After a jump back, what comes is kept.
  if (streams .and. array%window_start < array%window_end .and. start < array%window_start) then
    streams = .false.; start = start - window; limit = limit + window
  end if
  if (streams .and. array%window_start < array%window_end) then
    behind = max(array%window_start - page, array%start)
    do n = run_at(array, behind), run_at(array, start)
      low = (max(array%runs(n)%start, behind) + page - 1)/page*page
      high = min(run_end(array, n), start)/page*page
      if (low < high .and. .not. holds(array%runs(n), s%rank)) error = c_madvise(low, high - low, 4_c_int)
    end do
  end if
  if (streams) then
    limit = max(limit, start + window)
    array%window_start = start; array%window_end = limit
  end if
  call fetch_for_all(array, start, limit, streams)
  call join_runs(array)
  call post()
  call await()
end subroutine

! Copies of files, which last until the program ends

function copy_name(number) result(path)
  integer, intent(in) :: number
  character(:), allocatable :: path
  integer :: rest
  path = ''; rest = number
  do while (rest > 0)
    path = achar(iachar('0') + mod(rest, 10))//path; rest = rest/10
  end do
  path = trim(s%folder)//'/'//path
end function

function new_copy_name() result(path)
  character(:), allocatable :: path
  if (s%file_count == 0) then
    call get_environment_variable('TMPDIR', s%folder)
    if (s%folder == '') s%folder = '/tmp'
    path = trim(s%folder)//'/portwright-XXXXXX'//c_null_char
    if (.not. c_associated(c_mkdtemp(path))) call fail('a temporary folder cannot be made')
    s%folder = path(:len(path) - 1)
  end if
  s%file_count = s%file_count + 1
  path = copy_name(s%file_count)
end function

! Rank 0 reads `file` to its end, and each rank that `keeps` it writes it to `path`.
subroutine copy_file(file, path, keeps)
  type(c_ptr), intent(in) :: file
  character(*), intent(in) :: path
  logical, intent(in) :: keeps
  integer(c_int8_t), allocatable, target :: buffer(:)
  integer(c_size_t), target :: bytes
  type(c_ptr) :: copy
  allocate (buffer(window))
  copy = c_null_ptr
  if (keeps) copy = c_fopen(path//c_null_char, 'wb'//c_null_char)
  if (keeps .and. .not. c_associated(copy)) call fail('a temporary file cannot be made')
  do
    if (s%rank == 0) bytes = c_fread(buffer, 1_c_size_t, window, file)
    call pw_agree(bytes)
    if (bytes == 0) exit
    call broadcast(address_of(buffer), bytes, 0)
    if (.not. keeps) cycle
    if (c_fwrite(buffer, 1_c_size_t, bytes, copy) /= bytes) call fail('a temporary file cannot be written')
  end do
  if (.not. keeps) return
  if (c_fclose(copy) /= 0) call fail('a temporary file cannot be written')
end subroutine
