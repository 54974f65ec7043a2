/*
 * ranks: 2
 * command: run
 * expect: warning
 * verdict: application
 * culprit: 1
 * says: room for 4
 * cause: The library rejects rank 1's receive, and the launcher may kill rank 0 first.
 */
#include <mpi.h>

int main(int argc, char **argv) {
    int rank, cells[8] = {0};
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    if (rank == 0)
        MPI_Send(cells, 8, MPI_INT, 1, 0, MPI_COMM_WORLD); /* CITE */
    else
        MPI_Recv(cells, 1, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE); /* CITE */
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Finalize();
    return 0;
}
