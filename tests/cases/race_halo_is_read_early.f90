! ranks: 2
! command: races
! expect: error
! cause: The loop that should compute the interior while the halo is under way begins one row too early.
! code: buffer-race
program halo
  use mpi
  implicit none
  integer, parameter :: n = 100
  real(8), asynchronous :: u(0:n, n)
  real(8) :: next(n, n)
  integer :: rank, row, requests(2), error, i, j
  call MPI_Init(error)
  call MPI_Comm_rank(MPI_COMM_WORLD, rank, error)
  call MPI_Type_vector(n, 1, n + 1, MPI_DOUBLE_PRECISION, row, error)
  call MPI_Type_commit(row, error)
  u = rank
  call MPI_Irecv(u(0, 1), 1, row, 1 - rank, 0, MPI_COMM_WORLD, requests(1), error) ! CITE
  call MPI_Isend(u(n, 1), 1, row, 1 - rank, 0, MPI_COMM_WORLD, requests(2), error) ! SPARE
  do j = 1, n
    do i = 1, n
      next(i, j) = u(i - 1, j) + u(i, j) ! CITE
    end do
  end do
  call MPI_Waitall(2, requests, MPI_STATUSES_IGNORE, error)
  print *, sum(next)
  call MPI_Type_free(row, error)
  call MPI_Finalize(error)
end program
