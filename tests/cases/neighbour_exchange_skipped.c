/*
 * ranks: 3
 * command: run
 * expect: hang
 * culprit: 2
 * cause: The last rank of a Cartesian line skips the neighbourhood exchange, so only its neighbour is held in it.
 */
#include <mpi.h>

int main(int argc, char **argv) {
    int rank, size;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    int periodic = 0, ghosts[2];
    MPI_Comm line;
    MPI_Cart_create(MPI_COMM_WORLD, 1, &size, &periodic, 0, &line);
    if (rank != size - 1)
        MPI_Neighbor_allgather(&rank, 1, MPI_INT, ghosts, 1, MPI_INT, line); /* CITE */
    MPI_Finalize();
    return 0;
}
