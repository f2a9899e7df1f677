! Less common forms.
module queues
  implicit none
  type, abstract :: queue
  contains
    procedure(take), deferred :: take
  end type
  abstract interface
    subroutine take(self, value)
      import :: queue
      class(queue), intent(inout) :: self
      integer, intent(out) :: value
    end subroutine
  end interface
  type, extends(queue) :: counter
    integer :: next = 1
  contains
    procedure :: take => count_up
  end type
contains
  subroutine count_up(self, value)
    class(counter), intent(inout) :: self
    integer, intent(out) :: value
    value = self%next; self%next = value + 1
  end subroutine
end module

module tables
  implicit none
  integer, parameter :: n = 3
  type, abstract :: table
  contains
    procedure(take), deferred :: take
  end type
  abstract interface
    subroutine take(self, key, value)
      import :: table
      class(table), intent(in) :: self
      character(*), intent(in) :: key
      real, intent(out) :: value
    end subroutine
  end interface
  type, extends(table) :: lengths
  contains
    procedure :: take => length_of
  end type
  type :: field
    real, allocatable :: u(:, :), v(:, :)
    real :: corner(n) = 1
    character(len=4) :: tags(2) = ['a', 'b']
    logical :: flags(2) = .false.
    character(len=:), pointer :: label => null()
    procedure(visit), pointer :: visitor => null()
  contains
    procedure, pass(self) :: offset
    procedure :: norm
  end type
  abstract interface
    subroutine visit(self, by)
      import :: field
      class(field), intent(inout) :: self
      real, intent(in) :: by
    end subroutine
  end interface
  type(field), parameter :: blank = field(null(), null())
  character(*), parameter :: colours(*) = [character(5) :: 'red', 'green']
  real, parameter :: steps(n) = [1.0, 2.0, 4.0], inverse(n) = 1 / steps, total = sum(steps)
  integer, parameter :: squares(0:99) = reshape(spread([1, 4, 9, 16], 2, 25), [100])
  real, allocatable :: cache(:)
  enum, bind(c)
    enumerator :: low = 1, high
  end enum
contains
  subroutine length_of(self, key, value)
    class(lengths), intent(in) :: self
    character(*), intent(in) :: key
    real, intent(out) :: value
    value = len(key)
  end subroutine
  function offset(by, self) result(moved)
    real, intent(in) :: by
    class(field), intent(in) :: self
    real :: moved(size(self%u, 1), size(self%u, 2))
    moved = self%u + by
  end function
  elemental real function norm(self)
    class(field), intent(in) :: self
    norm = sum(self%corner**2)
  end function
  subroutine raise(self, by)
    class(field), intent(inout) :: self
    real, intent(in) :: by
    self%u = self%u + by
  end subroutine
  subroutine outer(x, y, z)
    real, optional :: x(:), y(3)
    real, allocatable, optional :: z(:)
    call inner(x, y, z)
  end subroutine
  subroutine inner(x, y, z)
    real, optional :: x(3), y(:), z(:)
    print *, present(x), present(y)
    if (present(x)) x(2) = -x(2)
  end subroutine
  function as_lengths(any) result(p)
    class(table), intent(in), target :: any
    type(lengths), pointer :: p
    select type (any)
    type is (lengths)
      p => any
    end select
  end function
  subroutine aim(p, x)
    real, pointer, intent(out) :: p(:)
    real, target :: x(0:)
    p => x
  end subroutine
  function tagged(k) result(names)
    integer, intent(in) :: k
    character(len=k) :: names(2)
    names = ['first ', 'second']
  end function
  recursive function sorted(a) result(s)
    integer, intent(in) :: a(:)
    integer :: s(size(a))
    s = a
    if (size(a) > 1) s = [sorted(pack(a(2:), a(2:) < a(1))), a(1), sorted(pack(a(2:), a(2:) >= a(1)))]
  end function
  function applied(f, x) result(y)
    interface
      function f(x)
        real, intent(in) :: x(:)
        real :: f(size(x))
      end function
    end interface
    real, intent(in) :: x(:)
    real, allocatable :: y(:)
    y = f(f(x))
  end function
end module

program corners
  use queues, only: queue, counter
  use tables
  implicit none
  class(queue), allocatable :: q
  class(table), allocatable :: t
  type(field) :: f, fs(2)
  type(field), allocatable :: grown(:)
  real, target :: x(6)
  real, pointer :: p(:)
  real, pointer, contiguous :: whole(:, :)
  real, allocatable :: none(:), wide(:, :, :, :)
  integer(8) :: big(3)
  integer(1) :: small(3)
  character(len=:), allocatable, target :: word
  character(len=6), allocatable :: list(:)
  integer :: i, k
  real :: r

  allocate (counter :: q); allocate (lengths :: t)
  call q%take(k); call q%take(value=k); call t%take('four', r); print *, k, r, associated(as_lengths(t))
  f = blank; allocate (f%u(0:1, 2), f%v(0:1, 2)); f%u = 1; f%v = f%offset(2.0)
  f%visitor => raise; call f%visitor(0.5); f%u(:, 1) = f%v(:, 2) * f%u(:, 2); print *, f%u, f%tags, f%flags
  fs = f; fs(2)%corner = steps; fs(1)%u = fs(2)%v(:, 1:1); print *, fs%norm(), fs%corner(2), fs%tags(1), shape(fs(1)%u)
  grown = [f]; grown = [grown, fs]; grown = grown(2:); print *, size(grown), grown(2)%corner, lbound(grown(2)%u)
  print *, colours, len(colours), inverse, total, squares(98), high, findloc(colours, 'green')
  x = [(real(i), i = 1, 6)]
  call outer(x(::2)); call outer(y=x, z=none); call outer(); print *, x
  call aim(p, x(2:5)); print *, lbound(p), p(0); whole(1:2, 1:3) => x; print *, sum(whole, 2)
  print *, tagged(3), sorted([3, 1, 4, 1, 5, 9, 2, 6]), applied(halved, x(:2))
  list = tagged(4); list = [list, 'third ']; list(:)(1:1) = '*'; print *, list, len_trim(list), maxval(len_trim(list))
  word = 'abcd'; f%label => word; fs(1) = f
  associate (w => word)
    w = 'xy'
  end associate
  print *, word, len(word), fs(1)%label
  big = 2_8**[31, 32, 40]; small = [100_1, 20_1, 1_1]; print *, sum(big), maxloc(big, kind=8), small - 1_1, size(big, kind=8)
  allocate (wide(2, 0:1, 2, 2)); wide = 1; wide(:, 1, :, 2) = reshape([1, 2, 3, 4], [2, 2]); print *, sum(wide, 4)
  cache = x(6:1:-2); cache = cache(2:) - cache(:2); print *, cache, [real ::], [x(:0), 1.0]
  k = 3; x(:k) = x(k + 1:) + x(2:k + 1); i = -2; x(6:1:i) = x(1:3); print *, x
contains
  function halved(v)
    real, intent(in) :: v(:)
    real :: halved(size(v))
    halved = v / 2
  end function
end program
