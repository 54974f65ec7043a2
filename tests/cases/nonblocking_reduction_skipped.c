/*
 * ranks: 3
 * command: run
 * expect: deadlock
 * culprit: 2
 * cause: Rank 2 has converged and leaves without joining the nonblocking reduction that the others wait for.
 */
#include <mpi.h>

int main(int argc, char **argv) {
    int rank;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    double residual = rank == 2 ? 0 : 1, worst;
    if (residual > 0) {
        MPI_Request request;
        MPI_Iallreduce(&residual, &worst, 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD, &request); /* CITE */
        MPI_Wait(&request, MPI_STATUS_IGNORE);
    }
    MPI_Finalize();
    return 0;
}
