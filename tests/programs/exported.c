/* Two ranks make a known number of calls of every kind that an export tells apart. With an argument, they then hang. */
#include <mpi.h>
#include <pthread.h>
#include <unistd.h>

enum { ROUNDS = 100, THREAD_ROUNDS = 20, POLLS = 50 };

static int rank, other;
static MPI_Request begun_by_main;

static void *worker(void *unused) {
    int out = 0, in;
    for (int round = 0; round < THREAD_ROUNDS; round++)
        MPI_Sendrecv(&out, 1, MPI_INT, other, 7, &in, 1, MPI_INT, other, 7, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    MPI_Wait(&begun_by_main, MPI_STATUS_IGNORE);
    return NULL;
}

int main(int argc, char **argv) {
    int level, flag, late, out[8] = {0}, in[100];
    MPI_Request requests[2];
    MPI_Comm reversed, bridge;
    pthread_t thread;
    MPI_Init_thread(&argc, &argv, MPI_THREAD_MULTIPLE, &level);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    other = 1 - rank;

    MPI_Comm_split(MPI_COMM_WORLD, 0, other, &reversed);
    MPI_Comm_set_name(reversed, "<b>&\"\033[2J\n");
    MPI_Irecv(&late, 1, MPI_INT, other, 8, MPI_COMM_WORLD, &begun_by_main);
    pthread_create(&thread, NULL, worker, NULL);
    for (int round = 0; round < ROUNDS; round++) {
        MPI_Irecv(in, 100, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, reversed, &requests[0]);
        MPI_Issend(out, 8, MPI_INT, rank, 5, reversed, &requests[1]);
        MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
    }
    MPI_Send(out, 1, MPI_INT, other, 8, MPI_COMM_WORLD);
    pthread_join(thread, NULL);

    for (int poll = 0; poll < POLLS; poll++)
        MPI_Iprobe(other, 9, MPI_COMM_WORLD, &flag, MPI_STATUS_IGNORE);
    MPI_Irecv(in, 1, MPI_INT, other, 9, MPI_COMM_WORLD, &requests[0]);
    MPI_Cancel(&requests[0]);
    MPI_Ibarrier(MPI_COMM_WORLD, &requests[1]);
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);

    MPI_Intercomm_create(MPI_COMM_SELF, 0, MPI_COMM_WORLD, other, 3, &bridge);
    if (rank == 1) {
        usleep(200000);
        MPI_Send(out, 2, MPI_INT, 0, 4, bridge);
    } else {
        MPI_Recv(in, 100, MPI_INT, 0, 4, bridge, MPI_STATUS_IGNORE);
    }
    MPI_Bcast(out, 8, MPI_INT, 1, MPI_COMM_WORLD);
    if (argc > 1)
        MPI_Recv(in, 1, MPI_INT, other, 6, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    MPI_Finalize();
    return 0;
}
