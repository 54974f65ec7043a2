/*
 * ranks: 3
 * command: check
 * expect: warning
 * code: collective-mismatch
 * says: dims [1, 2]
 * cause: Two ranks ask for their places in different grids. The third need not ask, as the call is local.
 */
#include <mpi.h>

int main(int argc, char **argv) {
    int rank, place;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    int dims[2] = {2 - rank, 1 + rank}, periods[2] = {0, 0};
    if (rank < 2)
        MPI_Cart_map(MPI_COMM_WORLD, 2, dims, periods, &place); /* CITE */
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Finalize();
    return 0;
}
