/* Imitates an MPI whose shutdown hangs, as it does when the process manager is gone.
 * Built as a shared library and linked ahead of MPI, so it sits below the probe. */
#include <mpi.h>
#include <unistd.h>

int PMPI_Finalize(void) {
    for (;;)
        pause();
}

__typeof__(PMPI_Finalize) MPI_Finalize __attribute__((alias("PMPI_Finalize")));
