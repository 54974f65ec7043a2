! ranks: 2
! command: check
! expect: error
! cause: A call lacks its ierror argument, which mpif.h cannot tell the compiler.
! says: error[missing-ierror]
program ierror_left_out
  implicit none
  include 'mpif.h'
  integer :: ierror, value = 0

  call MPI_Init(ierror)
  call MPI_Barrier(MPI_COMM_WORLD, & ! SPARE
                   ierror)
  call MPI_Bcast(value, 1, MPI_INTEGER, 0, MPI_COMM_WORLD) ! CITE
  call MPI_Finalize(ierror)
end program
