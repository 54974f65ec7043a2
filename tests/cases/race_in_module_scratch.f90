! ranks: 0
! command: races
! expect: error
! build: -fopenmp
! cause: The subroutine's work array belongs to its module, so all threads share it.
module smoothing
  implicit none
  real(8) :: work(50)
contains
  subroutine smooth(column)
    real(8), intent(inout) :: column(50)
    work = 0.5d0 * column + 1 ! CITE
    column(2:49) = work(1:48) + work(3:50) ! CITE
  end subroutine
end module

program race_in_module_scratch
  use smoothing
  implicit none
  integer :: j
  real(8), allocatable :: field(:, :)

  allocate (field(50, 8), source=1d0)
  !$omp parallel do num_threads(2)
  do j = 1, 8
    call smooth(field(:, j))
  end do
  print *, sum(field)
end program
