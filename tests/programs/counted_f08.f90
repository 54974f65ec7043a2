! Each rank makes 37 MPI calls. The bindings handle the array sections and the gather's counts with calls of their own.
program counted_f08
  use mpi_f08
  implicit none
  integer :: rank, ranks, step, grid(2, 4) = 0, gathered(2)

  call MPI_Init()
  call MPI_Comm_rank(MPI_COMM_WORLD, rank)
  call MPI_Comm_size(MPI_COMM_WORLD, ranks)
  if (ranks /= size(gathered)) error stop "needs 2 ranks"
  do step = 1, 11
    call MPI_Bcast(grid(1, :), 4, MPI_INTEGER, 0, MPI_COMM_WORLD)
    call MPI_Allgatherv(rank, 1, MPI_INTEGER, gathered, [1, 1], [0, 1], MPI_INTEGER, MPI_COMM_WORLD)
    call MPI_Barrier(MPI_COMM_WORLD)
  end do
  call MPI_Finalize()
end program
