! ranks: 2
! command: races
! expect: clean
! build: -fopenmp
! cause: Nothing is wrong. Threads update the interior, which interleaves with the rows that are under way.
program halo
  use mpi_f08
  implicit none
  integer, parameter :: n = 100
  real(8), asynchronous :: u(0:n, n)
  type(MPI_Datatype) :: row
  type(MPI_Request) :: requests(2)
  integer :: rank, provided, step, i, j
  real(8) :: total
  call MPI_Init_thread(MPI_THREAD_FUNNELED, provided)
  call MPI_Comm_rank(MPI_COMM_WORLD, rank)
  call MPI_Type_vector(n, 1, n + 1, MPI_DOUBLE_PRECISION, row)
  call MPI_Type_commit(row)
  u = rank
  do step = 1, 20
    call MPI_Irecv(u(0, 1), 1, row, 1 - rank, 0, MPI_COMM_WORLD, requests(1))
    call MPI_Isend(u(n, 1), 1, row, 1 - rank, 0, MPI_COMM_WORLD, requests(2))
    !$omp parallel do num_threads(2)
    do j = 1, n
      do i = 1, n - 1
        u(i, j) = (u(i, j) + u(i + 1, j)) / 2
      end do
    end do
    total = sum(u(1:n, :))
    call MPI_Waitall(2, requests, MPI_STATUSES_IGNORE)
    u(n, :) = u(0, :)
    call MPI_Allreduce(MPI_IN_PLACE, total, 1, MPI_DOUBLE_PRECISION, MPI_SUM, MPI_COMM_WORLD)
  end do
  print *, total
  call MPI_Type_free(row)
  call MPI_Finalize()
end program
