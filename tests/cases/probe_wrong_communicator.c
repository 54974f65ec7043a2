/*
 * ranks: 2
 * command: run
 * expect: deadlock
 * says: coupler
 * cause: The message goes out on a named duplicate of the world, and the receiver probes the world itself.
 */
#include <mpi.h>

int main(int argc, char **argv) {
    int rank;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm duplicate;
    MPI_Comm_dup(MPI_COMM_WORLD, &duplicate);
    MPI_Comm_set_name(duplicate, "coupler");
    if (rank == 0)
        MPI_Send(&rank, 1, MPI_INT, 1, 5, duplicate); /* CITE */
    else
        MPI_Probe(0, 5, MPI_COMM_WORLD, MPI_STATUS_IGNORE); /* CITE */
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Finalize();
    return 0;
}
