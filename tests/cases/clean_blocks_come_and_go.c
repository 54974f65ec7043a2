/*
 * ranks: 2
 * command: check
 * expect: clean
 * build: -pthread
 * cause: Addresses are reused with other sizes, also behind the allocator's imports, by threads and after a fork.
 */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <malloc.h>
#include <mpi.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

static void share(void *data, size_t bytes) { MPI_Bcast(data, (int)bytes, MPI_BYTE, 0, MPI_COMM_WORLD); }

static void *churn(void *unused) {
    for (size_t size = 1; size < 50000; size++) {
        void *volatile block = malloc(size % 5000);
        free(block);
    }
    return unused;
}

static void unseen(void) {
    void *(*hidden_calloc)(size_t, size_t) = dlsym(RTLD_DEFAULT, "calloc");
    void (*hidden_free)(void *) = dlsym(RTLD_DEFAULT, "free");
    for (size_t size = 2000; size < 4000000; size *= 3) {
        hidden_free(malloc(size));
        void *larger = hidden_calloc(2, size);
        share(larger, 2 * size);
        hidden_free(larger);
    }
}

int main(int argc, char **argv) {
    int rank, provided;
    pthread_t worker;
    MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &provided);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    pthread_create(&worker, NULL, churn, NULL);
    for (int size = 8; size < 100000; size *= 2) {
        MPI_Request requests[2];
        char *out = calloc(1, size), *in = realloc(malloc(size / 2), size);
        MPI_Irecv(in, size, MPI_CHAR, 1 - rank, 0, MPI_COMM_WORLD, &requests[0]);
        MPI_Isend(out, size, MPI_CHAR, 1 - rank, 0, MPI_COMM_WORLD, &requests[1]);
        if (size == 8 && fork() == 0) {
            free(out);
            _exit(churn(NULL) != NULL);
        }
        MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
        free(out);
        free(in);
    }
    wait(NULL);
    char *rounded = calloc(1, 9);
    share(rounded, malloc_usable_size(rounded) >= 16 ? 16 : 9);
    free(rounded);
    unseen();
    pthread_join(worker, NULL);
    MPI_Finalize();
    return 0;
}
