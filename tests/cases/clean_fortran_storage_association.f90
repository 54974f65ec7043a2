! ranks: 2
! command: check
! expect: clean
! cause: A common block, an equivalence, complex pairs and a work array that is lent to integers.
subroutine share_indices(indices, n)
  use mpi
  implicit none
  integer :: n, indices(n), ierror
  call MPI_Bcast(indices, n, MPI_INTEGER, 0, MPI_COMM_WORLD, ierror)
end subroutine

program clean_fortran_storage_association
  use mpi
  use, intrinsic :: iso_c_binding
  implicit none
  integer :: nx, ny, nz, bits(4), ierror
  real(8) :: values(2)
  real(8), target :: work(50)
  complex(8) :: wave(3)
  integer, pointer :: indices(:)
  common /sizes/ nx, ny, nz
  equivalence (bits, values)

  call MPI_Init(ierror)
  values = 0
  work = 0
  wave = 0
  call MPI_Bcast(nx, 3, MPI_INTEGER, 0, MPI_COMM_WORLD, ierror)
  call MPI_Bcast(values, 2, MPI_INTEGER, 0, MPI_COMM_WORLD, ierror)
  call MPI_Bcast(wave, 6, MPI_DOUBLE_PRECISION, 0, MPI_COMM_WORLD, ierror)
  call MPI_Bcast(work(11), 8, MPI_INTEGER, 0, MPI_COMM_WORLD, ierror)
  call c_f_pointer(c_loc(work), indices, [50])
  call share_indices(indices, 50)
  call MPI_Finalize(ierror)
end program
