/*
 * ranks: 2
 * command: run
 * expect: hang
 * only: mpich
 * cause: The sender marks three of its four partitions ready, so neither side completes. The library is not at fault.
 */
#include <mpi.h>

int main(int argc, char **argv) {
    int rank;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    double cells[4] = {0};
    MPI_Request request;
    if (rank == 0)
        MPI_Psend_init(cells, 4, 1, MPI_DOUBLE, 1, 0, MPI_COMM_WORLD, MPI_INFO_NULL, &request);
    else
        MPI_Precv_init(cells, 4, 1, MPI_DOUBLE, 0, 0, MPI_COMM_WORLD, MPI_INFO_NULL, &request);
    MPI_Start(&request);
    for (int partition = 1; rank == 0 && partition < 4; partition++)
        MPI_Pready(partition, request);
    MPI_Wait(&request, MPI_STATUS_IGNORE); /* CITE */
    MPI_Request_free(&request);
    MPI_Finalize();
    return 0;
}
