/*
 * ranks: 2
 * command: run
 * expect: stall
 * verdict: slow
 * culprit: 1
 * build: -pthread
 * says: lock
 * cause: An early return leaves a mutex locked on rank 1, which then waits for it outside MPI.
 */
#include <mpi.h>
#include <pthread.h>
#include <stdio.h>

static pthread_mutex_t log_mutex = PTHREAD_MUTEX_INITIALIZER;

static void log_step(int quiet) {
    pthread_mutex_lock(&log_mutex); /* CITE */
    if (quiet)
        return;
    puts("step");
    pthread_mutex_unlock(&log_mutex);
}

int main(int argc, char **argv) {
    int rank;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    log_step(rank == 1);
    log_step(0); /* CITE */
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Finalize();
    return 0;
}
