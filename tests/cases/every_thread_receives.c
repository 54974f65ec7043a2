/*
 * ranks: 2
 * command: run
 * expect: hang
 * build: -pthread
 * cause: Both threads of both ranks wait in a receive.
 */
#include <mpi.h>
#include <pthread.h>

static int peer;

static void *listen_for_commands(void *unused) {
    int command;
    MPI_Recv(&command, 1, MPI_INT, peer, 1, MPI_COMM_WORLD, MPI_STATUS_IGNORE); /* CITE */
    return unused;
}

int main(int argc, char **argv) {
    int rank, provided;
    MPI_Init_thread(&argc, &argv, MPI_THREAD_MULTIPLE, &provided);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    int data;
    pthread_t listener;
    peer = 1 - rank;
    pthread_create(&listener, NULL, listen_for_commands, NULL);
    MPI_Recv(&data, 1, MPI_INT, peer, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE); /* CITE */
    pthread_join(listener, NULL);
    MPI_Finalize();
    return 0;
}
