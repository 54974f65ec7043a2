/*
 * ranks: 2
 * command: run
 * expect: stall
 * verdict: environment
 * link: ../faults/finalize_never_returns.c
 * says: MPI_Finalize
 * cause: The program is right, and every rank has reached MPI_Finalize, which never returns.
 */
#include <mpi.h>

int main(int argc, char **argv) {
    int rank;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Finalize();
    return 0;
}
