/*
 * ranks: 2
 * command: run
 * expect: clean
 * build: -pthread
 * cause: Nothing is wrong: 300 short-lived threads each post a receive and a send, which the main thread completes
 *   after they are gone.
 */
#include <assert.h>
#include <mpi.h>
#include <pthread.h>

struct exchange {
    int peer, tag, received;
    MPI_Request requests[2];
};

static void *post(void *argument) {
    struct exchange *it = argument;
    MPI_Irecv(&it->received, 1, MPI_INT, it->peer, it->tag, MPI_COMM_WORLD, &it->requests[0]);
    MPI_Isend(&it->tag, 1, MPI_INT, it->peer, it->tag, MPI_COMM_WORLD, &it->requests[1]);
    return NULL;
}

int main(int argc, char **argv) {
    int rank, provided;
    MPI_Init_thread(&argc, &argv, MPI_THREAD_MULTIPLE, &provided);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    for (int step = 0; step < 75; step++) {
        struct exchange exchanges[4];
        pthread_t threads[4];
        for (int tag = 0; tag < 4; tag++) {
            exchanges[tag] = (struct exchange){.peer = 1 - rank, .tag = tag};
            pthread_create(&threads[tag], NULL, post, &exchanges[tag]);
        }
        for (int tag = 0; tag < 4; tag++) {
            pthread_join(threads[tag], NULL);
            MPI_Waitall(2, exchanges[tag].requests, MPI_STATUSES_IGNORE);
            assert(exchanges[tag].received == tag);
        }
    }
    MPI_Finalize();
    return 0;
}
