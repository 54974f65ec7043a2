! ranks: 2
! command: check
! expect: warning
! only: mpich
! cause: MPICH 4.0's binding makes a datatype for the section, and then refuses to reduce it. The program is correct.
program section_reduced_f08
  use mpi_f08
  implicit none
  real :: parts(10, 4), sums(10, 4)
  call MPI_Init()
  parts = 1
  call MPI_Allreduce(parts(1, :), sums(1, :), 4, MPI_REAL, MPI_SUM, MPI_COMM_WORLD)
  call MPI_Finalize()
end program
