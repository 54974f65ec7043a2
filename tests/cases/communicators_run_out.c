/*
 * ranks: 1
 * command: check
 * expect: error
 * cause: Each step makes a communicator and none is freed, until MPICH has no more.
 * code: leak
 * only: mpich
 */
#include <mpi.h>

int main(int argc, char **argv) {
    MPI_Comm copy;
    MPI_Init(&argc, &argv);
    for (int step = 0; step < 100000; step++) MPI_Comm_dup(MPI_COMM_WORLD, &copy); /* CITE */
    MPI_Finalize();
    return 0;
}
