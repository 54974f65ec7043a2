! ranks: 2
! command: check
! expect: error
! code: buffer-freed
! says: temporary copy
! cause: The compiler copies the row, and frees the copy before the send is complete.
program section_sent_from_a_temporary
  use mpi
  implicit none
  real, allocatable :: field(:, :)
  real :: ghost(8)
  integer :: rank, request, ierror

  call MPI_Init(ierror)
  call MPI_Comm_rank(MPI_COMM_WORLD, rank, ierror)
  allocate (field(4, 8 + command_argument_count()), source=1.0)
  call MPI_Isend(field(1, :), 8, MPI_REAL, 1 - rank, 0, MPI_COMM_WORLD, request, ierror) ! CITE
  call MPI_Recv(ghost, 8, MPI_REAL, 1 - rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE, ierror)
  call MPI_Wait(request, MPI_STATUS_IGNORE, ierror)
  call MPI_Finalize(ierror)
end program
