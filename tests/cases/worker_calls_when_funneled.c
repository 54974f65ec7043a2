/*
 * ranks: 2
 * command: check
 * expect: error
 * cause: A worker calls MPI although the thread level allows only the main thread to.
 * code: thread-level
 * build: -pthread
 * only: mpich
 */
#include <mpi.h>
#include <pthread.h>

static void *work(void *result) {
    MPI_Barrier(MPI_COMM_WORLD); /* CITE */
    return result;
}

int main(int argc, char **argv) {
    int provided;
    pthread_t worker;
    MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &provided); /* CITE */
    pthread_create(&worker, NULL, work, NULL);
    pthread_join(worker, NULL);
    MPI_Barrier(MPI_COMM_WORLD); /* SPARE */
    MPI_Finalize();
    return 0;
}
