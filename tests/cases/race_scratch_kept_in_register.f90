! ranks: 0
! command: races
! expect: error
! build: -fopenmp
! says: private(total)
! cause: The running total is shared. An optimiser stores it once, behind the loops.
program product
  implicit none
  integer :: i, j, k
  real(8) :: a(50, 50), c(50, 50), total
  call random_number(a)
  !$omp parallel do num_threads(2)
  do i = 1, 50
    do j = 1, 50
      total = 0 ! CITE
      do k = 1, 50
        total = total + a(i, k) * a(k, j) ! CITE
      end do
      c(i, j) = total ! CITE
    end do
  end do
  print *, c(3, 3)
end program
