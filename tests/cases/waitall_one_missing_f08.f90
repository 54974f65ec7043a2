! ranks: 3
! command: run
! expect: deadlock
! culprit: 2
! cause: Rank 0 waits for a value from each worker; rank 2 has nothing to add and sends none.
program waitall_one_missing
  use mpi_f08
  implicit none
  integer :: rank
  integer, asynchronous :: from_first, from_second
  type(MPI_Request) :: requests(2)

  call MPI_Init()
  call MPI_Comm_rank(MPI_COMM_WORLD, rank)
  if (rank == 0) then
    call MPI_Irecv(from_first, 1, MPI_INTEGER, 1, 0, MPI_COMM_WORLD, requests(1)) ! SPARE
    call MPI_Irecv(from_second, 1, MPI_INTEGER, 2, 0, MPI_COMM_WORLD, requests(2)) ! CITE
    call MPI_Waitall(2, requests, MPI_STATUSES_IGNORE)
  else if (rank == 1) then
    call MPI_Send(rank, 1, MPI_INTEGER, 0, 0, MPI_COMM_WORLD)
  end if
  call MPI_Finalize()
end program
