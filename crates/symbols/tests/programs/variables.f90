module fields
  implicit none
  real(8) :: density(-2:2, 3)
  integer, allocatable :: cells(:)
end module

program variables
  use fields
  implicit none
  interface
    subroutine show(anything)
      !GCC$ ATTRIBUTES NO_ARG_CHECK :: anything
      type(*) :: anything
    end subroutine
  end interface
  type settings
    integer :: steps
    complex :: phase
  end type
  type(settings) :: chosen
  real, save :: kept(7)
  integer :: first, second, whole(8)
  real :: part(2)
  common /shared/ first, second
  equivalence (whole(3), part(1))
  call show(density(-1, 1))
  call show(chosen%phase)
  call show(kept)
  call show(second)
  call show(whole)
  call show(part)
end program
