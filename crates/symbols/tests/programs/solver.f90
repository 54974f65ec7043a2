module halo
  interface
    subroutine mark() bind(c)
    end subroutine
  end interface
contains
  subroutine exchange()
    call mark() ! in exchange
  end subroutine
end module

subroutine relax()
  use halo
  call mark() ! in relax
end subroutine

program solver
  use halo
  call exchange()
  call relax()
  call mark() ! in solver
end program
