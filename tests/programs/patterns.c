/* Communication for `repro` to fold and for `diff` to compare. The argument is the step at which odd ranks send more. */
#include <mpi.h>
#include <stdlib.h>

static double secret_field[64], ghosts[2][64];

static void exchange(int rank, int size, int step, int count) {
    MPI_Request requests[4];
    int left = rank > 0 ? rank - 1 : MPI_PROC_NULL, right = rank < size - 1 ? rank + 1 : MPI_PROC_NULL;
    MPI_Irecv(ghosts[0], 64, MPI_DOUBLE, left, step, MPI_COMM_WORLD, &requests[0]);
    MPI_Irecv(ghosts[1], 64, MPI_DOUBLE, right, MPI_ANY_TAG, MPI_COMM_WORLD, &requests[1]);
    MPI_Isend(secret_field, count, MPI_DOUBLE, right, step, MPI_COMM_WORLD, &requests[2]); /* VARIES */
    MPI_Isend(secret_field, 1, MPI_DOUBLE, left, 2 * step + 7, MPI_COMM_WORLD, &requests[3]);
    MPI_Waitall(4, requests, MPI_STATUSES_IGNORE);
}

int main(int argc, char **argv) {
    int rank, size, odd_step = argc > 1 ? atoi(argv[1]) : -1;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    MPI_Comm copy;
    MPI_Comm_dup(MPI_COMM_WORLD, &copy);
    MPI_Comm_set_name(copy, "secret */ name");
    for (int step = 0; step < 12; step++) {
        exchange(rank, size, step, step == odd_step && rank % 2 ? 3 : 2);
        for (int sweep = 0; sweep < 2 + step % 3; sweep++) {
            MPI_Sendrecv(secret_field, 1 + sweep, MPI_DOUBLE, (rank + 1) % size, 100 * step + sweep, ghosts[0], 8,
                         MPI_DOUBLE, MPI_ANY_SOURCE, 100 * step + sweep, copy, MPI_STATUS_IGNORE);
        }
        MPI_Bcast(secret_field, 4, MPI_DOUBLE, step % size, copy);
    }
    for (int absent = 0; absent < size; absent++) {
        MPI_Comm others;
        MPI_Comm_split(copy, rank == absent ? MPI_UNDEFINED : 0, -rank, &others);
        if (others == MPI_COMM_NULL) continue;
        MPI_Gather(secret_field, 2, MPI_DOUBLE, ghosts[0], 2, MPI_DOUBLE, 1, others);
        MPI_Comm_free(&others);
    }
    MPI_Request request;
    MPI_Iallreduce(secret_field, ghosts[0], 5, MPI_DOUBLE, MPI_MAX, copy, &request);
    for (int done = 0; !done;) MPI_Test(&request, &done, MPI_STATUS_IGNORE);
    MPI_Comm_free(&copy);
    MPI_Finalize();
    return 0;
}
