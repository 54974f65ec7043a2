/*
 * ranks: 2
 * command: check
 * expect: error
 * cause: The rank is asked for before MPI has started.
 * code: outside-mpi
 */
#include <mpi.h>

int main(int argc, char **argv) {
    int rank;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank); /* CITE */
    MPI_Init(&argc, &argv);
    MPI_Finalize();
    return 0;
}
