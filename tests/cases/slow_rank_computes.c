/*
 * ranks: 3
 * command: run
 * expect: stall
 * verdict: slow
 * culprit: 1
 * says: computing
 * cause: Rank 1's iteration never converges, while the others wait in a reduction.
 */
#include <mpi.h>

static volatile double residual = 1;

static void converge(double tolerance) {
    while (residual > tolerance) residual = 1 + 1 / (1 + residual); /* CITE */
}

int main(int argc, char **argv) {
    int rank;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    converge(rank == 1 ? 1e-9 : 2); /* CITE */
    MPI_Allreduce(MPI_IN_PLACE, &rank, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    MPI_Finalize();
    return 0;
}
