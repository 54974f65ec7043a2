! ranks: 3
! command: run
! expect: clean
! cause: Nothing is wrong: MPI calls a Fortran reduction operator back, which calls MPI again, in a program that
!   includes mpif.h.
subroutine add_integers(from, into, count, datatype)
  implicit none
  include 'mpif.h'
  integer :: count, datatype, from(count), into(count), bytes, ierr
  call MPI_Type_size(datatype, bytes, ierr)
  if (bytes == 4) into = into + from
end subroutine

program clean_user_operation
  implicit none
  include 'mpif.h'
  external add_integers
  integer :: rank, total, operation, ierr
  call MPI_Init(ierr)
  call MPI_Comm_rank(MPI_COMM_WORLD, rank, ierr)
  call MPI_Op_create(add_integers, .true., operation, ierr)
  call MPI_Allreduce(rank, total, 1, MPI_INTEGER, operation, MPI_COMM_WORLD, ierr)
  if (total /= 3) error stop "reduction"
  call MPI_Op_free(operation, ierr)
  call MPI_Finalize(ierr)
end program
