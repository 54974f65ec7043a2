/*
 * ranks: 3
 * command: run
 * expect: deadlock
 * says: rank 2
 * cause: The ocean (ranks 1-2) expects the flux at its rank 1, but the atmosphere (rank 0) sends it to the ocean's
 *   rank 0.
 */
#include <mpi.h>

int main(int argc, char **argv) {
    int rank;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    double flux = 1;
    MPI_Comm model, coupling;
    MPI_Comm_split(MPI_COMM_WORLD, rank > 0, rank, &model);
    MPI_Intercomm_create(model, 0, MPI_COMM_WORLD, rank > 0 ? 0 : 1, 99, &coupling);
    if (rank == 0)
        MPI_Send(&flux, 1, MPI_DOUBLE, 0, 0, coupling);
    if (rank == 2)
        MPI_Recv(&flux, 1, MPI_DOUBLE, 0, 0, coupling, MPI_STATUS_IGNORE); /* CITE */
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Finalize();
    return 0;
}
