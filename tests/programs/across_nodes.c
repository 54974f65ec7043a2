/*
 * A job for the tests on several nodes. Rank 0 makes the file `ready` once the ranks have met. Then come the steps
 * that the arguments name:
 *   wait      rank 0 sleeps until the file `go` appears, and the others wait for it
 *   exchange  rank 1 waits for rank 0, which sleeps until `go`, and then answers it
 *   deadlock  each rank receives from the next
 *   spawn     a deadlock with a spawned process on node2
 *   crash     the last rank crashes
 *   race      two threads of each rank count, if it is built with OpenMP
 */
#include <mpi.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static void await_go(void) {
    while (access("go", F_OK))
        usleep(10000);
}

static const char *variable(const char *name) {
    const char *value = getenv(name);
    return value ? value : "";
}

static MPI_Comm join_other_world(char **argv) {
    MPI_Comm link, both;
    MPI_Comm_get_parent(&link);
    int is_child = link != MPI_COMM_NULL;
    if (!is_child) {
        MPI_Info where;
        MPI_Info_create(&where);
        MPI_Info_set(where, "host", "node2");
        MPI_Comm_spawn(argv[0], argv + 1, 1, where, 0, MPI_COMM_WORLD, &link, MPI_ERRCODES_IGNORE);
    }
    MPI_Intercomm_merge(link, is_child, &both);
    return both;
}

int main(int argc, char **argv) {
    int rank, size, value = 0;
    MPI_Init(&argc, &argv);
    MPI_Comm all = strcmp(argv[1], "spawn") ? MPI_COMM_WORLD : join_other_world(argv);
    MPI_Comm_rank(all, &rank);
    MPI_Comm_size(all, &size);
    MPI_Barrier(all);
    if (rank == 0)
        fclose(fopen("ready", "w"));
    for (char **step = argv + 1; *step; step++) {
        if (!strcmp(*step, "wait")) {
            if (rank == 0)
                await_go();
            MPI_Barrier(all); /* the wait */
        } else if (!strcmp(*step, "exchange")) {
            if (rank == 0) {
                await_go();
                MPI_Send(&value, 1, MPI_INT, 1, 0, all);
            }
            MPI_Recv(&value, 1, MPI_INT, 1 - rank, 0, all, MPI_STATUS_IGNORE); /* the exchange */
            if (rank == 1)
                MPI_Send(&value, 1, MPI_INT, 0, 0, all);
        } else if (!strcmp(*step, "deadlock") || !strcmp(*step, "spawn")) {
            MPI_Recv(&value, 1, MPI_INT, (rank + 1) % size, 0, all, MPI_STATUS_IGNORE); /* the deadlock */
        } else if (!strcmp(*step, "race")) {
#pragma omp parallel num_threads(2)
            value++; /* the race */
        } else if (!strcmp(*step, "crash")) {
            if (rank == size - 1)
                raise(SIGSEGV); /* the crash */
            MPI_Barrier(all);
        }
    }
    printf("%s %s\n", variable("LD_PRELOAD"), variable("GREETING"));
    MPI_Finalize();
    return 0;
}
