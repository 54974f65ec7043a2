/*
 * ranks: 3
 * command: run
 * expect: warning
 * verdict: application
 * culprit: 2
 * says: SIGSEGV
 * cause: Rank 2 writes through a null pointer, and the launcher then kills the others.
 */
#include <mpi.h>
#include <stddef.h>

static double cell;
static double *volatile cells[] = {&cell, &cell, NULL};

int main(int argc, char **argv) {
    int rank;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Barrier(MPI_COMM_WORLD);
    *cells[rank] = 1; /* CITE */
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Finalize();
    return 0;
}
