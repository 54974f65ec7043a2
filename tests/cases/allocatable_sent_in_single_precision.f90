! ranks: 2
! command: check
! expect: error
! code: buffer-type
! says: `density`, which holds real(kind=8)
! cause: A module's double precision array is summed as MPI_REAL.
module fields
  implicit none
  real(8), allocatable :: density(:) ! CITE
end module

program allocatable_sent_in_single_precision
  use mpi
  use fields
  implicit none
  integer :: ierror

  call MPI_Init(ierror)
  allocate (density(10), source=1d0)
  call MPI_Allreduce(MPI_IN_PLACE, density, 10, MPI_REAL, MPI_SUM, MPI_COMM_WORLD, ierror) ! CITE
  call MPI_Finalize(ierror)
end program
