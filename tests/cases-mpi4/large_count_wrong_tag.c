/*
 * ranks: 2
 * command: run
 * expect: deadlock
 * only: mpich
 * says: tag 1
 * says: tag 2
 * cause: A large-count receive expects another tag than the large-count send has.
 */
#include <mpi.h>

int main(int argc, char **argv) {
    int rank;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    double cells[4] = {0};
    if (rank == 0)
        MPI_Send_c(cells, 4, MPI_DOUBLE, 1, 1, MPI_COMM_WORLD); /* CITE */
    else
        MPI_Recv_c(cells, 4, MPI_DOUBLE, 0, 2, MPI_COMM_WORLD, MPI_STATUS_IGNORE); /* CITE */
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Finalize();
    return 0;
}
