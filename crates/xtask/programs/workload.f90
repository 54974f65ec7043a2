! The per-call workloads of workload.c, through the Fortran bindings: `workload null|self STEPS`.
program workload
  use mpi
  implicit none
  character(len=32) :: name, argument
  integer :: rank, step, steps, request, ierr
  double precision :: sent = 0, received

  call get_command_argument(1, name)
  call get_command_argument(2, argument)
  read (argument, *) steps
  call MPI_Init(ierr)
  call MPI_Comm_rank(MPI_COMM_WORLD, rank, ierr)
  select case (name)
  case ("null")
    do step = 1, steps
      call MPI_Send(sent, 1, MPI_DOUBLE_PRECISION, MPI_PROC_NULL, 0, MPI_COMM_WORLD, ierr)
      call MPI_Recv(received, 1, MPI_DOUBLE_PRECISION, MPI_PROC_NULL, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE, ierr)
    end do
  case ("self")
    do step = 1, steps
      call MPI_Irecv(received, 1, MPI_DOUBLE_PRECISION, rank, 0, MPI_COMM_WORLD, request, ierr)
      call MPI_Send(sent, 1, MPI_DOUBLE_PRECISION, rank, 0, MPI_COMM_WORLD, ierr)
      call MPI_Wait(request, MPI_STATUS_IGNORE, ierr)
    end do
  case default
    error stop "usage: workload null|self STEPS"
  end select
  call MPI_Finalize(ierr)
end program
