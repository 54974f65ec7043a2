/*
 * ranks: 3
 * command: run
 * expect: stall
 * verdict: environment
 * culprit: 1
 * cause: Rank 1 is stopped by a signal, as by a debugger or a scheduler, while the others wait for it.
 */
#include <mpi.h>
#include <signal.h>

int main(int argc, char **argv) {
    int rank;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    if (rank == 1)
        raise(SIGSTOP);
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Finalize();
    return 0;
}
