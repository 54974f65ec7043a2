/*
 * ranks: 2
 * command: run
 * expect: deadlock
 * build: -O2 -s
 * says: MPI_Recv
 * says: +0x
 * says: with -g
 * cause: Both ranks receive first, in a binary without symbols or lines.
 */
#include <mpi.h>

int main(int argc, char **argv) {
    int rank;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    int value;
    MPI_Recv(&value, 1, MPI_INT, 1 - rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    MPI_Finalize();
    return 0;
}
