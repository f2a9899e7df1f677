! Derived types, pointers and polymorphism.
module shapes
  implicit none
  type, abstract :: shape
    character(len=:), allocatable :: name
    integer :: id = 7
  contains
    procedure(measure), deferred :: area
    procedure :: describe
    procedure, nopass :: family
  end type
  abstract interface
    real function measure(self)
      import :: shape
      class(shape), intent(in) :: self
    end function
  end interface
  type, extends(shape) :: box
    real :: w = 1, h = 2
  contains
    procedure :: area => box_area
    procedure :: grow
  end type
  type, extends(box) :: crate
    real, allocatable :: load(:)
  contains
    procedure :: area => crate_area
  end type
  type :: slot
    class(shape), allocatable :: item
  end type
contains
  integer function family()
    family = 42
  end function
  subroutine describe(self)
    class(shape), intent(in) :: self
    print *, self%id, self%area()
  end subroutine
  real function box_area(self)
    class(box), intent(in) :: self
    box_area = self%w * self%h
  end function
  real function crate_area(self)
    class(crate), intent(in) :: self
    crate_area = 10 * self%box%area()
  end function
  subroutine grow(self, by)
    class(box), intent(inout) :: self
    real, intent(in), optional :: by
    self%w = self%w + self%area()
    if (present(by)) self%h = self%h * by
  end subroutine
  subroutine renew(b)
    type(box), intent(out) :: b
  end subroutine
  function made(kind) result(s)
    integer, intent(in) :: kind
    class(shape), allocatable :: s
    if (kind == 1) then
      s = box(name='plain', w=3.0)
    else
      allocate (crate :: s)
    end if
  end function
  subroutine show(x)
    class(*), intent(in) :: x
    select type (x)
    class default
      print *, 'other'
    type is (integer)
      print *, 'integer', x
    type is (character(*))
      print *, 'text ', x
    class is (shape)
      print *, 'shape', x%id
    class is (box)
      print *, 'box', x%w
    end select
  end subroutine
  real function total(all)
    class(shape), intent(in) :: all(:)
    integer :: i
    total = sum([(all(i)%area(), i = 1, size(all))])
  end function
end module

module values
  implicit none
  type :: vec
    real :: x = 0, y = 0
  contains
    procedure :: scaled
    generic :: operator(*) => scaled
  end type
  type :: bag
    integer, allocatable :: items(:)
    type(vec) :: vec
    integer :: tags(2) = [5, 6]
    procedure(real_function), pointer, nopass :: f => null()
  end type
  type :: node
    integer :: value
    type(node), pointer :: next => null()
  end type
  type :: chain
    integer :: value = 0
    type(chain), allocatable :: rest
  end type
  type :: handle
    integer :: number = 0
  contains
    final :: release
  end type
  type :: counted
    integer :: copies = 0
  contains
    procedure :: copy
    generic :: assignment(=) => copy
  end type
  type :: owner
    type(counted) :: part
    integer :: plain = 1
  end type
  abstract interface
    real function real_function(x)
      real, intent(in) :: x
    end function
  end interface
  interface operator(+)
    module procedure add
  end interface
  interface assignment(=)
    module procedure from_real
  end interface
  interface vec
    module procedure diagonal
  end interface
contains
  elemental type(vec) function add(a, b)
    type(vec), intent(in) :: a, b
    add = vec(a%x + b%x, a%y + b%y)
  end function
  elemental type(vec) function scaled(a, s)
    class(vec), intent(in) :: a
    real, intent(in) :: s
    scaled = vec(a%x * s, a%y * s)
  end function
  type(vec) function diagonal(n)
    integer, intent(in) :: n
    diagonal = vec(real(n), real(n))
  end function
  elemental subroutine from_real(a, r)
    type(vec), intent(out) :: a
    real, intent(in) :: r
    a%x = r
  end subroutine
  subroutine copy(to, from)
    class(counted), intent(inout) :: to
    type(counted), intent(in) :: from
    to%copies = from%copies + 1
  end subroutine
  subroutine release(h)
    type(handle), intent(inout) :: h
    print *, 'release', h%number
  end subroutine
  subroutine borrow()
    type(handle) :: local
    type(handle), allocatable :: held
    local%number = 1
    allocate (held)
    held%number = 2
    deallocate (held)
  end subroutine
  subroutine clear(b, list)
    type(bag), intent(out) :: b
    integer, allocatable, intent(out), optional :: list(:)
    print *, allocated(b%items), b%tags
    if (present(list)) list = [1, 2]
  end subroutine
  real function square(x)
    real, intent(in) :: x
    square = x * x
  end function
  function middle(a) result(p)
    integer, target, intent(in) :: a(:)
    integer, pointer :: p(:)
    p => a(2:size(a) - 1)
  end function
  subroutine names(list, fixed)
    character(*), intent(inout) :: list(:), fixed(2)
    character(len(list) + 1) :: longer(size(list))
    longer = list // '!'
    print *, len(list), longer, fixed, list(2:)(1:1)
    list(1) = 'z'
  end subroutine
end module

program objects
  use shapes
  use values
  use iso_c_binding
  use iso_fortran_env, only: int64, real128, output_unit
  implicit none
  type(slot) :: slots(2), copies(2)
  class(shape), allocatable :: s, many(:)
  class(shape), pointer :: sp
  class(*), allocatable :: anything
  type(crate), target :: c
  type(box) :: boxes(2)
  type(vec), target :: vs(3)
  type(bag) :: one, two
  type(node), pointer :: head, p
  type(chain) :: links
  type(owner) :: o1, o2
  integer, target :: a(6), k
  integer, pointer :: q(:), q2(:, :), ip
  integer, allocatable :: n, list(:)
  real, pointer :: xs(:)
  procedure(real_function), pointer :: f
  character(len=:), allocatable :: word, words(:)
  character(len=3), target :: short(3) = ['ab ', 'cde', 'f  '], pair(2) = 'xy'
  character(len=:), pointer :: cp
  real(real128) :: quad
  real(10) :: extended
  complex(8) :: z
  integer :: i

  slots(1)%item = made(1); slots(2)%item = made(2); copies = slots
  slots(1)%item%id = 1
  do i = 1, 2
    call copies(i)%item%describe()
    call show(copies(i)%item)
  end do
  print *, copies(1)%item%name, same_type_as(slots(1)%item, slots(2)%item), extends_type_of(slots(2)%item, slots(1)%item)
  call c%grow(); call c%box%grow(by=2.0); call c%box%describe(); print *, c%w, c%h, c%family()
  c%load = [1.0]; call renew(c%box); print *, c%w, allocated(c%load)
  allocate (s, source=c); sp => c; call sp%describe()
  select type (s)
  type is (box)
    print *, 'box'
  class is (box)
    s%w = 0.5
  end select
  print *, s%area(), associated(sp, c)
  allocate (many(0:2), source=c); print *, total(many), total(many(::2)), total(boxes)
  select type (many)
  type is (crate)
    many(0)%w = 0; print *, many%w
  end select
  call show(3); call show('hi'); call show(1.0); anything = 5; call show(anything)
  deallocate (anything); allocate (anything, source='text'); call show(anything)

  ! Assignment copies deeply.
  one = bag([1, 2, 3], vec(1.0, 2.0)); two = one; one%items(1) = 9; one%tags = 0; print *, two%items, two%vec, two%tags
  call clear(one); list = [7]; call clear(two, list); print *, list
  allocate (links%rest); allocate (links%rest%rest); links%rest%value = 1; links%rest%rest%value = 2
  print *, links%rest%value, links%rest%rest%value
  o2 = o1; o1 = o2; print *, o1%part%copies, o1%plain
  vs = [1.0, 2.0, 3.0]; vs = vs(3:1:-1) + vec(2) * 2.0; vs%y = vs%x + vs(3:1:-1)%y; print *, vs
  n = 4; n = n + 1; print *, n
  call borrow()

  nullify (head)
  do i = 1, 3
    allocate (p); p = node(i, head); head => p
  end do
  do while (associated(head))
    print *, head%value; p => head; head => head%next; deallocate (p)
  end do
  a = [(i, i = 1, 6)]; q => a(6:1:-1); a = q; print *, a, associated(q, a), associated(q, a(6:1:-1))
  q(0:) => a(2:4); q2(1:2, 0:2) => a; ip => q(0); ip = -1; print *, lbound(q), q2(:, 0), middle(a)
  a(1:4) = middle(a); xs => vs%y; xs = 0; allocate (q(2:3)); q = 1; print *, a, vs(2), q; deallocate (q)
  call c_f_pointer(c_loc(a), q2, [3, 2]); print *, q2(1, 2), c_associated(c_loc(a)), c_associated(c_null_ptr), c_sizeof(a)
  f => square; one%f => f; print *, one%f(3.0), associated(f, square), associated(two%f)
  associate (row => a(2:3), first => a(1), twice => 2 * a, v => vs(1))
    row = [5, 6]; first = 8; v%x = twice(6)
    block
      integer :: i(2)
      i = row
      write (output_unit, *) i, a, vs(1)
    end block
  end associate

  word = 'abc'; word = word // 'def'; words = short; words = [character(5) :: words, word]; print *, word, len(words), words
  call names(short, pair); call names(words(1:3:2), pair); cp => short(2)(2:3); cp = 'XYZ'; print *, short, words, len(cp)
  deallocate (word); allocate (character(2) :: word); word(:) = 'long'; print *, word, any(short == 'z')

  quad = 0.1_real128; extended = 0.1_10; z = (1.5d0, -2d0); k = 3
  print *, sqrt(quad), quad**k, epsilon(quad), exp(extended), z / (z + 1)**k, sqrt(z), huge(1_int64), 1.0e-4000_real128
end program
