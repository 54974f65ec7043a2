! ranks: 2
! command: run
! expect: deadlock
! says: tag 11
! says: tag 12
! says: fetch_pressure
! cause: A module procedure waits for the pressure's tag, but the other rank sends the velocity's.
module fields
  use mpi
  implicit none
  integer, parameter :: velocity_tag = 11, pressure_tag = 12
contains
  subroutine fetch_pressure(pressure)
    real, intent(out) :: pressure
    integer :: ierr
    call MPI_Recv(pressure, 1, MPI_REAL, 0, pressure_tag, MPI_COMM_WORLD, MPI_STATUS_IGNORE, ierr) ! CITE
  end subroutine
end module

program wrong_tag
  use fields
  implicit none
  integer :: rank, ierr
  real :: pressure = 1

  call MPI_Init(ierr)
  call MPI_Comm_rank(MPI_COMM_WORLD, rank, ierr)
  if (rank == 0) then
    call MPI_Send(pressure, 1, MPI_REAL, 1, velocity_tag, MPI_COMM_WORLD, ierr) ! CITE
  else
    call fetch_pressure(pressure)
  end if
  call MPI_Barrier(MPI_COMM_WORLD, ierr)
  call MPI_Finalize(ierr)
end program
