! ranks: 0
! command: races
! expect: clean
! build: -fopenmp
! cause: Nothing is wrong. Work arrays are automatic, private or threadprivate, and an atomic flag passes one value
!   on.
module columns
  implicit none
  real(8) :: work(40)
  !$omp threadprivate(work)
contains
  subroutine reverse(column)
    real(8), intent(inout) :: column(:)
    real(8) :: automatic(size(column))
    automatic = column(size(column):1:-1)
    work = automatic
    column = work
  end subroutine
end module

program clean_fortran_workshare_and_tasks
  use columns
  use omp_lib
  implicit none
  integer :: j, is_ready, seen, message
  real(8) :: field(40, 30), doubled(40, 30), total
  real(8), allocatable :: copy(:)
  character(12) :: label

  is_ready = 0
  !$omp parallel num_threads(2) private(copy, label, seen)
  if (omp_get_thread_num() == 0) then
    message = 1
    !$omp atomic write seq_cst
    is_ready = 1
  else
    seen = 0
    do while (seen == 0)
      !$omp atomic read seq_cst
      seen = is_ready
    end do
    message = message + 1
  end if
  !$omp workshare
  field = 1
  doubled = 2 * field
  !$omp end workshare
  allocate (copy(40))
  !$omp do schedule(dynamic)
  do j = 1, 30
    write (label, '(i0)') j
    copy(:) = doubled(:, 31 - j) + len_trim(label)
    field(:, j) = copy
    call reverse(field(:, j))
  end do
  !$omp single
  do j = 1, 30
    !$omp task firstprivate(j)
    call reverse(field(:, j))
    !$omp end task
  end do
  !$omp end single
  !$omp workshare
  total = sum(field)
  !$omp end workshare
  !$omp end parallel
  if (nint(total) /= 4440 .or. message /= 2) error stop
end program
