! ranks: 0
! command: races
! expect: error
! build: -fopenmp
! cause: The loop lacks `reduction(+:energy)`.
program race_reduction_missing
  implicit none
  integer :: i
  real(8) :: energy, speed(1000)

  call random_number(speed)
  energy = 0
  !$omp parallel do num_threads(2)
  do i = 1, size(speed)
    energy = energy + speed(i)**2 ! CITE
  end do
  print *, energy ! SPARE
end program
