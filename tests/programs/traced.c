/* Programs for the tests of `trace` and `profile`: `traced NAME`. A marked line is one that a test looks for. */
#include <mpi.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define WORLD MPI_COMM_WORLD
enum { LARGE = 1 << 20, DELAY = 400000, ROUNDS = 20000 };
static int rank, size, value, other;
static char large[LARGE];

/* Prints how long the sleep really took. */
static void delay(void) {
    double start = MPI_Wtime();
    usleep(DELAY);
    printf("delay %f\n", MPI_Wtime() - start); /* delay */
}

/* Rank 0 is late, and each of the others waits for the one before it. */
static void chain(void) {
    if (rank == 0)
        delay();
    else
        MPI_Recv(&value, 1, MPI_INT, MPI_ANY_SOURCE, 0, WORLD, MPI_STATUS_IGNORE);
    if (rank + 1 < size)
        MPI_Send(&value, 1, MPI_INT, rank + 1, 0, WORLD);
}

static void late_receiver(void) {
    if (rank == 0)
        MPI_Send(large, LARGE, MPI_CHAR, 1, 0, WORLD);
    if (rank == 1) {
        delay();
        MPI_Recv(large, LARGE, MPI_CHAR, MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, MPI_STATUS_IGNORE);
    }
}

/* Work that all share follows the delay. */
static void collective(void) {
    if (rank == 1)
        delay();
    MPI_Comm_rank(WORLD, &value);
    usleep(DELAY + DELAY / 2);
    MPI_Allreduce(&value, &other, 1, MPI_INT, MPI_SUM, WORLD);
}

static void polls(void) {
    MPI_Request request;
    if (rank == 0) {
        MPI_Irecv(&value, 1, MPI_INT, 1, 0, WORLD, &request);
        for (int done = 0; !done; MPI_Wtime()) {
            MPI_Iprobe(1, 1, WORLD, &done, MPI_STATUS_IGNORE);
            MPI_Test(&request, &done, MPI_STATUS_IGNORE);
        }
    }
    if (rank == 1) {
        delay();
        MPI_Send(&value, 1, MPI_INT, 0, 0, WORLD);
    }
}

static void naps(void) {
    for (int found = 0; rank == 0 && !found; usleep(2000))
        MPI_Iprobe(1, 0, WORLD, &found, MPI_STATUS_IGNORE);
    if (rank == 0)
        MPI_Recv(&value, 1, MPI_INT, 1, 0, WORLD, MPI_STATUS_IGNORE);
    if (rank == 1) {
        delay();
        MPI_Send(&value, 1, MPI_INT, 0, 0, WORLD);
    }
}

static void to_self(int tag) {
    int received;
    MPI_Sendrecv(&value, 1, MPI_INT, rank, tag, &received, 1, MPI_INT, rank, tag, WORLD, MPI_STATUS_IGNORE);
}

static void many(void) {
    for (int round = 0; round < ROUNDS; round++)
        to_self(round % 1000);
}

static void endless(void) {
    while (access("go", F_OK))
        many();
}

static void hang(void) {
    many();
    MPI_Recv(&value, 1, MPI_INT, (rank + 1) % size, 5, WORLD, MPI_STATUS_IGNORE);
}

/* It dies in a run of polls. */
static void killed(void) {
    many();
    MPI_Barrier(WORLD);
    for (int poll = 0; rank == 0 && poll < 777; poll++)
        MPI_Iprobe(1, 1, WORLD, &value, MPI_STATUS_IGNORE);
    if (rank == 0) {
        usleep(DELAY);
        raise(SIGKILL);
    }
    MPI_Recv(&value, 1, MPI_INT, 0, 5, WORLD, MPI_STATUS_IGNORE);
}

/* The first message is sent in the pause and received after it. */
static void paused(void) {
    MPI_Pcontrol(0);
    many();
    usleep(DELAY);
    if (rank == 0)
        MPI_Send(&value, 1, MPI_INT, 1, 0, WORLD);
    MPI_Pcontrol(1);
    if (rank == 0)
        MPI_Send(large, 100, MPI_CHAR, 1, 0, WORLD);
    if (rank == 1) {
        MPI_Recv(large, 100, MPI_CHAR, 0, 0, WORLD, MPI_STATUS_IGNORE); /* sent in the pause */
        MPI_Recv(large, 100, MPI_CHAR, 0, 0, WORLD, MPI_STATUS_IGNORE); /* sent after it */
    }
}

static void *exchange_by_requests(void *tag) {
    for (int round = 0; round < 1000; round++) {
        MPI_Request requests[2];
        int received;
        MPI_Irecv(&received, 1, MPI_INT, rank, *(int *)tag, WORLD, &requests[0]);
        MPI_Issend(&value, 1, MPI_INT, rank, *(int *)tag, WORLD, &requests[1]);
        MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
    }
    return NULL;
}

static void threads(void) {
    pthread_t thread;
    int tags[] = {1, 2};
    pthread_create(&thread, NULL, exchange_by_requests, &tags[1]);
    exchange_by_requests(&tags[0]);
    pthread_join(thread, NULL);
}

static void *ask_the_time(void *unused) {
    MPI_Wtime();
    pause();
    return unused;
}

static void clock_thread(void) {
    pthread_t thread;
    pthread_create(&thread, NULL, ask_the_time, NULL);
    usleep(DELAY);
    hang();
}

static int forget(MPI_Comm comm, int key, void *attribute, void *state) {
    return MPI_Barrier(WORLD);
}

/* Rank 0 sends the other one message each of 1, 2, 4, ... 128 bytes, every one in another way. */
static void manners(void) {
    MPI_Comm reversed;
    MPI_Request requests[3];
    MPI_Message message;
    int key;
    MPI_Comm_split(WORLD, 0, -rank, &reversed);
    MPI_Comm_set_name(reversed, "=reversed");
    if (rank == 0) {
        MPI_Send(large, 1, MPI_CHAR, 0, 0, reversed);
        MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
        MPI_Send(large, 1, MPI_DATATYPE_NULL, 1, 1, WORLD);
        MPI_Send(large, 2, MPI_CHAR, 1, 1, WORLD);
        MPI_Send(large, 4, MPI_CHAR, 1, 1, WORLD);
        MPI_Send_init(large, 8, MPI_CHAR, 1, 2, WORLD, &requests[0]);
        MPI_Start(&requests[0]);
        MPI_Wait(&requests[0], MPI_STATUS_IGNORE);
        MPI_Request_free(&requests[0]);
        MPI_Issend(large, 16, MPI_CHAR, 1, 3, WORLD, &requests[0]);
        MPI_Request_free(&requests[0]);
        MPI_Barrier(WORLD);
        MPI_Send(large, 32, MPI_CHAR, 1, 4, WORLD);
        MPI_Send(large, 64, MPI_CHAR, 1, 5, WORLD);
        MPI_Sendrecv(large, 128, MPI_CHAR, 1, 6, &value, 1, MPI_INT, MPI_PROC_NULL, 0, WORLD, MPI_STATUS_IGNORE);
    } else {
        MPI_Recv(large, 200, MPI_CHAR, 1, 0, reversed, MPI_STATUS_IGNORE); /* 1 byte */
        MPI_Irecv(large, 200, MPI_CHAR, MPI_ANY_SOURCE, 1, WORLD, &requests[0]);
        MPI_Irecv(large + 200, 200, MPI_CHAR, 0, 1, WORLD, &requests[1]);
        MPI_Wait(&requests[1], MPI_STATUS_IGNORE); /* 4 bytes */
        MPI_Wait(&requests[0], MPI_STATUS_IGNORE); /* 2 bytes */
        MPI_Recv_init(large, 200, MPI_CHAR, 0, MPI_ANY_TAG, WORLD, &requests[0]);
        MPI_Start(&requests[0]);
        MPI_Waitall(1, requests, MPI_STATUSES_IGNORE); /* 8 bytes */
        MPI_Request_free(&requests[0]);
        MPI_Mprobe(MPI_ANY_SOURCE, 3, WORLD, &message, MPI_STATUS_IGNORE); /* 16 bytes */
        MPI_Mrecv(large, 200, MPI_CHAR, &message, MPI_STATUS_IGNORE);
        MPI_Irecv(large, 200, MPI_CHAR, 0, 4, WORLD, &requests[0]);
        MPI_Cancel(&requests[0]);
        MPI_Wait(&requests[0], MPI_STATUS_IGNORE);
        MPI_Barrier(WORLD);
        MPI_Probe(MPI_ANY_SOURCE, 4, WORLD, MPI_STATUS_IGNORE);
        MPI_Recv(large, 200, MPI_CHAR, 0, 4, WORLD, MPI_STATUS_IGNORE); /* 32 bytes */
        MPI_Irecv(large, 200, MPI_CHAR, 0, 5, WORLD, &requests[0]);
        for (int done = 0; !done;)
            MPI_Test(&requests[0], &done, MPI_STATUS_IGNORE); /* 64 bytes */
        MPI_Recv(large, 200, MPI_CHAR, 0, 6, WORLD, MPI_STATUS_IGNORE); /* 128 bytes */
    }
    MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, forget, &key, NULL);
    MPI_Comm_set_attr(reversed, key, NULL);
    MPI_Comm_free(&reversed);
}

static const struct {
    const char *name;
    void (*run)(void);
} programs[] = {
    {"chain", chain},   {"late-receiver", late_receiver}, {"collective", collective}, {"polls", polls},
    {"many", many},     {"endless", endless},             {"hang", hang},             {"killed", killed},
    {"paused", paused}, {"threads", threads},             {"manners", manners},       {"clock-thread", clock_thread},
    {"naps", naps},
};

int main(int argc, char **argv) {
    for (size_t index = 0; argc == 2 && index < sizeof programs / sizeof *programs; index++) {
        if (strcmp(argv[1], programs[index].name) == 0) {
            int level = programs[index].run == threads ? MPI_THREAD_MULTIPLE : MPI_THREAD_FUNNELED;
            MPI_Init_thread(&argc, &argv, level, &level);
            MPI_Comm_rank(WORLD, &rank);
            MPI_Comm_size(WORLD, &size);
            MPI_Barrier(WORLD);
            programs[index].run();
            return MPI_Finalize();
        }
    }
    return 2;
}
