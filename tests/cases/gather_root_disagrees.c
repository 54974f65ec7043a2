/*
 * ranks: 2
 * command: run
 * expect: hang
 * says: root
 * cause: Each rank names itself as the root of one gather.
 */
#include <mpi.h>

int main(int argc, char **argv) {
    int rank;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    int all[2];
    MPI_Gather(&rank, 1, MPI_INT, all, 1, MPI_INT, rank, MPI_COMM_WORLD); /* CITE */
    MPI_Finalize();
    return 0;
}
