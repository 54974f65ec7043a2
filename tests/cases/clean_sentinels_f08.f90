! ranks: 2
! command: run
! expect: clean
! cause: Nothing is wrong: Fortran's MPI_IN_PLACE, ignored statuses, strings and array sections keep
!   their meaning.
program clean_sentinels
  use mpi_f08
  implicit none
  integer :: rank, total, first, length, grid(2, 3)
  integer, asynchronous :: ghost
  character(len=MPI_MAX_OBJECT_NAME) :: name
  type(MPI_Request) :: requests(2)
  type(MPI_Status) :: status

  call MPI_Init()
  call MPI_Comm_rank(MPI_COMM_WORLD, rank)
  total = rank + 1
  call MPI_Allreduce(MPI_IN_PLACE, total, 1, MPI_INTEGER, MPI_SUM, MPI_COMM_WORLD)
  if (total /= 3) error stop "reduction"

  grid = rank
  call MPI_Bcast(grid(1, :), 3, MPI_INTEGER, 1, MPI_COMM_WORLD)
  if (any(grid(1, :) /= 1) .or. any(grid(2, :) /= rank)) error stop "section"

  requests(1) = MPI_REQUEST_NULL
  call MPI_Irecv(ghost, 1, MPI_INTEGER, MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD, requests(2))
  call MPI_Send(rank, 1, MPI_INTEGER, 1 - rank, 6, MPI_COMM_WORLD)
  call MPI_Waitany(2, requests, first, status)
  if (status%MPI_TAG /= 6 .or. ghost /= 1 - rank) error stop "wildcard"
  call MPI_Waitall(2, requests, MPI_STATUSES_IGNORE)

  call MPI_Comm_set_name(MPI_COMM_WORLD, "everyone")
  call MPI_Comm_get_name(MPI_COMM_WORLD, name, length)
  if (name(:length) /= "everyone") error stop "name"
  call MPI_Finalize()
end program
