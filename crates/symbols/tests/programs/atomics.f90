subroutine directive_loads(flag, value)
  integer :: flag, value
  !$OMP ATOMIC READ  ! caf@
  value = flag
end subroutine

subroutine directive_stores(flag)
  integer :: flag
  !$omp atomic &
  !$omp& write
  flag = &
    ! a comment between the lines
    1
end subroutine

subroutine capture_relaxed(counter, value)
  integer :: counter, value
  !$omp atomic capture
  value = counter
  counter = counter + 1
  !$omp end atomic
end subroutine

subroutine ordered_plain(counter)
  integer :: counter
  ! !$omp atomic write
  !$omp atomic seq_cst
  counter = counter + 1
end subroutine

subroutine reduction_relaxed(total)
  integer :: total, i
  !$omp parallel do &
  !$omp reduction(+:total)
  do i = 1, 100
    total = total + i
  end do
end subroutine

program atomics
end program
