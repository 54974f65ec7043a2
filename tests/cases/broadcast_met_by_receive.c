/*
 * ranks: 2
 * command: run
 * expect: deadlock
 * cause: A broadcast does not match a receive. The root has long left it when the job hangs.
 */
#include <mpi.h>

int main(int argc, char **argv) {
    int rank, steps = 10;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    if (rank == 0)
        MPI_Bcast(&steps, 1, MPI_INT, 0, MPI_COMM_WORLD); /* CITE */
    else
        MPI_Recv(&steps, 1, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE); /* CITE */
    MPI_Finalize();
    return 0;
}
