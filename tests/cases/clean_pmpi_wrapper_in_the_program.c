/*
 * ranks: 2
 * command: run
 * expect: clean
 * prints: 2 barriers
 * cause: Nothing is wrong: the executable itself wraps an MPI function, so those calls reach the library only by their
 *   PMPI_ name.
 */
#include <mpi.h>
#include <stdio.h>

static int barriers;

int MPI_Barrier(MPI_Comm comm) {
    barriers++;
    return PMPI_Barrier(comm);
}

int main(int argc, char **argv) {
    int rank;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Barrier(MPI_COMM_WORLD);
    if (rank == 0)
        PMPI_Barrier(MPI_COMM_WORLD);
    else
        MPI_Barrier(MPI_COMM_WORLD);
    printf("%d barriers\n", barriers);
    MPI_Finalize();
    return 0;
}
