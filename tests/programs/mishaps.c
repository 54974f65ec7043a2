/* Rank 1 meets with the mishap that the argument names, while rank 0 waits for it. */
#include <mpi.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/prctl.h>
#include <unistd.h>

static int *volatile nowhere;

static void *crash(void *unused) {
    int secret = 42;
    *nowhere = secret; /* crash */
    return NULL;
}

static void *receive(void *unused) {
    int secret = 42;
    MPI_Recv(&secret, 1, MPI_INT, 0, 1, MPI_COMM_WORLD, MPI_STATUS_IGNORE); /* receive */
    return NULL;
}

static void in_thread(void *(*work)(void *)) {
    pthread_t thread;
    pthread_create(&thread, NULL, work, NULL);
    pthread_join(thread, NULL);
}

/* Unlike most waits, this one fails if a tracer stops the thread. */
static void await_file(const char *name) {
    struct epoll_event event;
    int events = epoll_create1(0);
    while (access(name, F_OK))
        if (epoll_wait(events, &event, 1, 500) < 0) /* wait */
            puts("interrupted");
}

static void mishap(const char *kind, MPI_Comm comm, MPI_Win window) {
    int secret = 42;
    MPI_Request request;
    if (!strcmp(kind, "returned"))
        MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN);
    if (!strcmp(kind, "fatal") || !strcmp(kind, "returned"))
        MPI_Send(&secret, 1, MPI_INT, 99, 0, comm); /* error */
    if (!strcmp(kind, "window"))
        MPI_Win_lock(MPI_LOCK_SHARED, 99, 0, window); /* window */
    if (!strcmp(kind, "finding")) {
        MPI_Isend(&secret, 1, MPI_INT, 0, 0, comm, &request);
        secret++;
        MPI_Wait(&request, MPI_STATUS_IGNORE); /* finding */
    }
    if (!strcmp(kind, "crash"))
        in_thread(crash);
    if (!strcmp(kind, "thread"))
        in_thread(receive);
    if (!strcmp(kind, "deadlock"))
        receive(NULL);
    if (!strcmp(kind, "idle"))
        await_file("go");
}

int main(int argc, char **argv) {
    int rank, level, value = 0;
    MPI_Comm comm;
    MPI_Win window = MPI_WIN_NULL;
    MPI_Init_thread(&argc, &argv, MPI_THREAD_SERIALIZED, &level);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_dup(MPI_COMM_WORLD, &comm);
    if (!strcmp(argv[1], "window"))
        MPI_Win_allocate(8, 1, MPI_INFO_NULL, comm, &(void *){NULL}, &window);
    if (argc > 2)
        prctl(PR_SET_PTRACER, getppid(), 0, 0, 0);
    printf("rank %d is ready\n", rank);
    fflush(stdout);
    if (rank == 1)
        mishap(argv[1], comm, window);
    if (rank == 0 && !strcmp(argv[1], "finding"))
        MPI_Recv(&value, 1, MPI_INT, 1, 0, comm, MPI_STATUS_IGNORE);
    MPI_Barrier(comm); /* barrier */
    printf("rank %d is done\n", rank);
    MPI_Comm_free(&comm);
    MPI_Finalize();
    return 0;
}
