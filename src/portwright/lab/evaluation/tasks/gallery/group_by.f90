! A filtered group-by on a table of sales, stored by column: for each window of days, the count, the revenue and
! the largest order of every store.
! Usage: group_by [rows] [windows]
program group_by
  implicit none
  integer, parameter :: dp = kind(1.0d0), i8 = selected_int_kind(18), stores = 200, days = 360
  integer, allocatable :: store(:), day(:), quantity(:)
  real(dp), allocatable :: price(:)
  real(dp) :: revenue(stores), all_revenue, expected_revenue
  integer :: orders(stores), largest(stores)
  integer :: rows, windows, window, first, last, i, g, all_orders, expected_orders
  integer(i8) :: seed

  rows = argument(1, 4000000)
  windows = argument(2, 30)
  allocate (store(rows), day(rows), quantity(rows), price(rows))
  seed = 42
  do i = 1, rows
    seed = mod(seed * 48271_i8, 2147483647_i8)
    store(i) = 1 + int(mod(seed, int(stores, i8)))
    day(i) = int(mod(seed / 256, int(days, i8)))
    quantity(i) = 1 + int(mod(seed / 131072, 50_i8))
    price(i) = 0.01_dp * (100 + mod(seed, 9973_i8))
  end do

  all_orders = 0
  all_revenue = 0
  do window = 1, windows
    first = (window - 1) * days / windows
    last = window * days / windows - 1
    orders = 0
    revenue = 0
    largest = 0
    do i = 1, rows
      if (quantity(i) >= 10 .and. day(i) >= first .and. day(i) <= last) then
        g = store(i)
        orders(g) = orders(g) + 1
        revenue(g) = revenue(g) + quantity(i) * price(i)
        largest(g) = max(largest(g), quantity(i))
      end if
    end do
    g = maxloc(revenue, 1)
    print '(a, i4, a, i4, i9, i4, es25.17)', 'from day', first, ': best store', g, orders(g), largest(g), revenue(g)
    all_orders = all_orders + sum(orders)
    all_revenue = all_revenue + sum(revenue)
  end do

  ! The windows and the stores partition the rows that pass the filter.
  expected_orders = count(quantity >= 10)
  expected_revenue = sum(quantity * price, mask=quantity >= 10)
  if (all_orders == expected_orders .and. abs(all_revenue / expected_revenue - 1) < 1.0e-9_dp) then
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
end program group_by
