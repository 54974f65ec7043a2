! Like `strided` in kernels.c.
function strided(values, n, step) bind(c) result(nothing)
    use iso_c_binding, only: c_double, c_long
    real(c_double), intent(inout) :: values(0:8191)
    integer(c_long), value :: n, step
    integer(c_long) :: nothing, i
    do i = 0, n - 1
        values(4096 + i*step) = values(i*step) + 1
    end do
    nothing = 0
end function
