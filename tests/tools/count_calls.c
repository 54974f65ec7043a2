/* A user's own PMPI profiler: it counts sends and receives, and sums them up in MPI_Finalize. */
#include <mpi.h>
#include <stdio.h>

static int sends, receives;

int MPI_Send(const void *buffer, int count, MPI_Datatype type, int to, int tag, MPI_Comm comm) {
    sends++;
    return PMPI_Send(buffer, count, type, to, tag, comm);
}

int MPI_Recv(void *buffer, int count, MPI_Datatype type, int from, int tag, MPI_Comm comm, MPI_Status *status) {
    receives++;
    return PMPI_Recv(buffer, count, type, from, tag, comm, status);
}

int MPI_Finalize(void) {
    PMPI_Barrier(MPI_COMM_WORLD);
    printf("tool saw %d sends and %d receives\n", sends, receives);
    return PMPI_Finalize();
}
