! Each rank makes 37 MPI calls, at any count of ranks.
program counted
  use mpi
  implicit none
  integer :: rank, ranks, ghost, step, ring, requests(2), statuses(MPI_STATUS_SIZE, 2), ierr

  call MPI_Init(ierr)
  call MPI_Comm_dup(MPI_COMM_WORLD, ring, ierr)
  call MPI_Comm_rank(ring, rank, ierr)
  call MPI_Comm_size(ring, ranks, ierr)
  do step = 1, 10
    call MPI_Irecv(ghost, 1, MPI_INTEGER, modulo(rank - 1, ranks), step, ring, requests(1), ierr)
    call MPI_Isend(rank, 1, MPI_INTEGER, modulo(rank + 1, ranks), step, ring, requests(2), ierr)
    call MPI_Waitall(2, requests, statuses, ierr)
  end do
  call MPI_Allreduce(rank, ghost, 1, MPI_INTEGER, MPI_SUM, ring, ierr)
  call MPI_Comm_free(ring, ierr)
  call MPI_Finalize(ierr)
end program
