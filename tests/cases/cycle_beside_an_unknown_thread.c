/*
 * ranks: 2
 * command: run
 * expect: stall
 * build: -pthread
 * says: heartbeat
 * cause: Both ranks receive first, but each has a thread outside MPI that might yet send, so nothing is proven.
 */
#include <mpi.h>
#include <pthread.h>
#include <unistd.h>

static void *heartbeat(void *unused) {
    sleep(600);
    return unused;
}

int main(int argc, char **argv) {
    int rank, provided;
    MPI_Init_thread(&argc, &argv, MPI_THREAD_MULTIPLE, &provided);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    int value;
    pthread_t thread;
    pthread_create(&thread, NULL, heartbeat, NULL);
    MPI_Recv(&value, 1, MPI_INT, 1 - rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE); /* CITE */
    MPI_Finalize();
    return 0;
}
