/*
 * ranks: 2
 * command: run
 * expect: clean
 * build: -pthread
 * cause: Nothing is wrong: both main threads wait in a receive, and a second thread of each rank sends after 3 seconds.
 */
#include <mpi.h>
#include <pthread.h>
#include <unistd.h>

static int peer;

static void *send_late(void *unused) {
    sleep(3);
    MPI_Send(&peer, 1, MPI_INT, peer, 0, MPI_COMM_WORLD);
    return unused;
}

int main(int argc, char **argv) {
    int rank, provided, in;
    pthread_t sender;
    MPI_Init_thread(&argc, &argv, MPI_THREAD_MULTIPLE, &provided);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    peer = 1 - rank;
    pthread_create(&sender, NULL, send_late, NULL);
    MPI_Recv(&in, 1, MPI_INT, peer, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    pthread_join(sender, NULL);
    MPI_Finalize();
    return 0;
}
