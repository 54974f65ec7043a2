/*
 * ranks: 2
 * command: check
 * expect: error
 * code: buffer-overflow
 * says: reads 48 bytes from `edge`, which has only 40
 * cause: A helper with many arguments sends more than its caller's array holds.
 */
#include <mpi.h>

static void exchange(const double *out, double *in, int count, int peer) {
    MPI_Sendrecv(out, count, MPI_DOUBLE, peer, 0, in, count, MPI_DOUBLE, peer, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

int main(int argc, char **argv) {
    int rank;
    double edge[5] = {0}; /* CITE */
    double ghost[6];      /* SPARE */
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    exchange(edge, ghost, 6, 1 - rank); /* CITE */
    MPI_Finalize();
    return 0;
}
