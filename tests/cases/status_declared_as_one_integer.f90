! ranks: 2
! command: check
! expect: error
! code: buffer-overflow
! says: which has only 4
! cause: The status is one integer, and must be an array of MPI_STATUS_SIZE.
program status_declared_as_one_integer
  implicit none
  include 'mpif.h'
  integer :: ierror, rank, value
  ! The end of a heap block has slack, so the job survives.
  integer, allocatable :: status
  call MPI_Init(ierror)
  call MPI_Comm_rank(MPI_COMM_WORLD, rank, ierror)
  allocate (status)
  value = 1
  if (rank == 0) call MPI_Send(value, 1, MPI_INTEGER, 1, 0, MPI_COMM_WORLD, ierror)
  if (rank == 1) call MPI_Recv(value, 1, MPI_INTEGER, 0, 0, MPI_COMM_WORLD, status, ierror) ! CITE
  call MPI_Finalize(ierror)
end program
