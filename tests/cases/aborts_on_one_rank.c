/*
 * ranks: 3
 * command: run
 * expect: warning
 * verdict: application
 * culprit: 1
 * says: MPI_Abort
 * cause: Rank 1 finds a negative density and aborts the job.
 */
#include <mpi.h>

static void check_density(double density) {
    if (density < 0)
        MPI_Abort(MPI_COMM_WORLD, 3); /* CITE */
}

int main(int argc, char **argv) {
    int rank;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Barrier(MPI_COMM_WORLD);
    check_density(rank == 1 ? -1 : 1); /* CITE */
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Finalize();
    return 0;
}
