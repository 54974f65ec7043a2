/*
 * ranks: 2
 * command: run
 * expect: stall
 * cause: Both ranks spin on MPI_Test and MPI_Wtime for a message that each sends only afterwards.
 */
#include <mpi.h>
#include <stdio.h>

int main(int argc, char **argv) {
    int rank;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    int value, arrived = 0;
    double waited = 0, start = MPI_Wtime();
    MPI_Request request;
    MPI_Irecv(&value, 1, MPI_INT, 1 - rank, 0, MPI_COMM_WORLD, &request); /* CITE */
    while (!arrived) {
        MPI_Test(&request, &arrived, MPI_STATUS_IGNORE);
        waited = MPI_Wtime() - start;
    }
    MPI_Send(&rank, 1, MPI_INT, 1 - rank, 0, MPI_COMM_WORLD);
    printf("waited %g s\n", waited);
    MPI_Finalize();
    return 0;
}
