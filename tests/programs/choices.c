/* A correct program that leaves MPI every kind of choice, and checks all that MPI does promise.
 * Rank 0 prints a hash of what was chosen. With an argument it then kills itself.
 * ROUNDS in the environment sets its length, and SWAP makes it probe in its second step. */
#include <mpi.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>

#define EXPECT(condition) ((condition) ? 0 : (fprintf(stderr, "failed: %s\n", #condition), MPI_Abort(WORLD, 9)))
#define WORLD MPI_COMM_WORLD

enum { MOST_RANKS = 8, EACH = 3 };
enum { RECV, SENDRECV, PROBE, IPROBE, MPROBE, IMPROBE, IRECV, TEST, WAYS };
enum { WAITANY, TESTANY, WAITSOME, TESTSOME, TESTALL, INSPECT, ENDINGS };

static int rank, size;
static unsigned long long history;

static void note(int choice) { history = history * 1000003 + (unsigned)choice + 1; }

static int take(int way, MPI_Status *status) {
    int value, flag = 0;
    MPI_Request request;
    MPI_Message message;
    if (way == RECV) MPI_Recv(&value, 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, status);
    if (way == SENDRECV)
        MPI_Sendrecv(NULL, 0, MPI_INT, MPI_PROC_NULL, 0, &value, 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD,
                     status);
    if (way == PROBE) MPI_Probe(MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, status);
    for (; way == IPROBE && !flag; note(flag)) MPI_Iprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &flag, status);
    if (way == PROBE || way == IPROBE) {
        MPI_Iprobe(status->MPI_SOURCE, status->MPI_TAG, WORLD, &flag, MPI_STATUS_IGNORE);
        EXPECT(flag);
        MPI_Recv(&value, 1, MPI_INT, status->MPI_SOURCE, status->MPI_TAG, WORLD, status);
    }
    if (way == MPROBE) MPI_Mprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &message, MPI_STATUS_IGNORE);
    for (; way == IMPROBE && !flag; note(flag))
        MPI_Improbe(MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &flag, &message, status);
    if (way == MPROBE || way == IMPROBE) MPI_Mrecv(&value, 1, MPI_INT, &message, status);
    if (way == IRECV || way == TEST) MPI_Irecv(&value, 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &request);
    if (way == IRECV) MPI_Wait(&request, status);
    for (; way == TEST && !flag; note(flag)) MPI_Test(&request, &flag, status);
    return value;
}

/* No message overtakes an earlier one of its sender. */
static void gather_in_any_order(int way) {
    int next[MOST_RANKS] = {0};
    for (int i = 0; i < EACH && rank > 0; i++) MPI_Send(&rank, 1, MPI_INT, 0, i, WORLD);
    for (int i = 0; i < EACH * (size - 1) && rank == 0; i++) {
        MPI_Status status;
        int sender = take(way, &status);
        EXPECT(sender == status.MPI_SOURCE && status.MPI_TAG == next[sender]++);
        note(sender);
    }
    MPI_Barrier(WORLD);
}

/* The first request is persistent and never started, so no call may return it. */
static void complete_in_any_order(int ending) {
    int values[MOST_RANKS], indices[MOST_RANKS], flag = 0, left = size - 1;
    MPI_Request requests[MOST_RANKS];
    MPI_Status statuses[MOST_RANKS];
    MPI_Recv_init(values, 1, MPI_INT, 1, 1, WORLD, requests);
    if (rank > 0) MPI_Send(&rank, 1, MPI_INT, 0, 0, WORLD);
    for (int i = 1; i < size && rank == 0; i++)
        MPI_Irecv(&values[i], 1, MPI_INT, MPI_ANY_SOURCE, 0, WORLD, &requests[i]);
    while (rank == 0 && left > 0) {
        int count = 1;
        if (ending == WAITANY) MPI_Waitany(size, requests, indices, statuses);
        if (ending == TESTANY) MPI_Testany(size, requests, indices, &count, statuses);
        if (ending == WAITSOME) MPI_Waitsome(size, requests, &count, indices, statuses);
        if (ending == TESTSOME) MPI_Testsome(size, requests, &count, indices, statuses);
        if (ending == TESTALL) MPI_Testall(size, requests, &flag, MPI_STATUSES_IGNORE);
        if (ending == INSPECT) MPI_Request_get_status(requests[1], &flag, MPI_STATUS_IGNORE);
        if (ending >= TESTALL) count = 0;
        for (int i = 0; i < count; i++) {
            EXPECT(indices[i] > 0 && requests[indices[i]] == MPI_REQUEST_NULL);
            EXPECT(values[indices[i]] == statuses[i].MPI_SOURCE);
            note(indices[i]);
        }
        left = flag ? 0 : left - count;
        note(left);
    }
    if (rank == 0) MPI_Waitall(size, requests, MPI_STATUSES_IGNORE);
    for (int i = 1; i < size && rank == 0; i++) note(values[i]);
    MPI_Test(requests, &flag, MPI_STATUS_IGNORE);
    EXPECT(flag);
    MPI_Request_free(requests);
    MPI_Barrier(WORLD);
}

/* These must not wait for anyone. */
static void stay_local(void) {
    char room[2 * (MPI_BSEND_OVERHEAD + sizeof(int))], *detached;
    int value, flag, bytes;
    MPI_Buffer_attach(room, sizeof room);
    MPI_Bsend(&rank, 1, MPI_INT, (rank + 1) % size, 0, WORLD);
    MPI_Recv(&value, 1, MPI_INT, (rank + size - 1) % size, 0, WORLD, MPI_STATUS_IGNORE);
    MPI_Buffer_detach(&detached, &bytes);
    MPI_Iprobe(MPI_PROC_NULL, 0, WORLD, &flag, MPI_STATUS_IGNORE);
    EXPECT(flag);
    MPI_Barrier(WORLD);
}

/* The two groups make the same collective calls from different lines. */
static void cross_groups(void) {
    MPI_Comm half, bridge;
    int value = rank;
    MPI_Comm_split(WORLD, rank % 2, rank, &half);
    MPI_Intercomm_create(half, 0, WORLD, 1 - rank % 2, 5, &bridge);
    if (rank % 2 == 0) {
        MPI_Bcast(&value, 1, MPI_INT, rank == 0 ? MPI_ROOT : MPI_PROC_NULL, bridge);
    } else {
        MPI_Bcast(&value, 1, MPI_INT, 0, bridge);
        EXPECT(value == 0);
        MPI_Send(&rank, 1, MPI_INT, 0, 0, bridge);
    }
    for (int i = 0; i < size / 2 && rank == 0; i++) {
        MPI_Status status;
        MPI_Recv(&value, 1, MPI_INT, MPI_ANY_SOURCE, 0, bridge, &status);
        EXPECT(value == 2 * status.MPI_SOURCE + 1);
        note(value);
    }
    MPI_Comm_free(&bridge);
    MPI_Comm_free(&half);
}

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(WORLD, &rank);
    MPI_Comm_size(WORLD, &size);
    EXPECT(size > 1 && size <= MOST_RANKS);
    for (int round = getenv("ROUNDS") ? atoi(getenv("ROUNDS")) : 1; round > 0; round--) {
        for (int way = 0; way < WAYS; way++) gather_in_any_order(getenv("SWAP") && way == SENDRECV ? PROBE : way);
        for (int ending = 0; ending < ENDINGS; ending++) complete_in_any_order(ending);
    }
    stay_local();
    cross_groups();
    if (rank == 0) printf("history %llx\n", history);
    fflush(stdout);
    if (rank == 0 && argc > 1) raise(SIGKILL);
    MPI_Finalize();
    return 0;
}
