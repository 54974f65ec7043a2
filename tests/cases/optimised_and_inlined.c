/*
 * ranks: 2
 * command: run
 * expect: deadlock
 * build: -O2
 * says: receive_ghost
 * cause: Both ranks receive first, in a function that is inlined into main.
 */
#include <mpi.h>

static inline __attribute__((always_inline)) int receive_ghost(int peer) {
    int ghost;
    MPI_Recv(&ghost, 1, MPI_INT, peer, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE); /* CITE */
    return ghost;
}

int main(int argc, char **argv) {
    int rank;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    int ghost = receive_ghost(1 - rank); /* CITE */
    MPI_Send(&ghost, 1, MPI_INT, 1 - rank, 0, MPI_COMM_WORLD);
    MPI_Finalize();
    return 0;
}
