/*
 * The scale benchmark's program. Each step exchanges halos with six neighbours, and reduces over a small group and
 * over the world. It takes enough steps to fill the recording's histories.
 *   stencil hang    then rank 0 waits for a message that nobody sends, and the others wait for it
 *   stencil idle    each rank talks to itself, and then goes on slowly until the file `done` appears
 */
#include <mpi.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum { STEPS = 2100, NEIGHBOURS = 6 };
static const int OFFSETS[NEIGHBOURS] = {-3, -2, -1, 1, 2, 3};
static double sent[NEIGHBOURS], received[NEIGHBOURS];

static void exchange_halos(MPI_Comm all) {
    int rank, size;
    MPI_Request requests[2 * NEIGHBOURS];
    MPI_Comm_rank(all, &rank);
    MPI_Comm_size(all, &size);
    for (int side = 0; side < NEIGHBOURS; side++) {
        int peer = (rank + 3 * size + OFFSETS[side]) % size;
        MPI_Irecv(&received[side], 1, MPI_DOUBLE, peer, 0, all, &requests[2 * side]);
        MPI_Isend(&sent[side], 1, MPI_DOUBLE, peer, 0, all, &requests[2 * side + 1]);
    }
    MPI_Status statuses[2 * NEIGHBOURS];
    MPI_Waitall(2 * NEIGHBOURS, requests, statuses);
}

static void step(MPI_Comm all, MPI_Comm group, int goes_astray) {
    exchange_halos(all);
    MPI_Allreduce(sent, received, 1, MPI_DOUBLE, MPI_SUM, group);
    if (goes_astray)
        MPI_Recv(received, 1, MPI_DOUBLE, 1, 1, all, MPI_STATUS_IGNORE);
    MPI_Allreduce(sent, received, 1, MPI_DOUBLE, MPI_MAX, all);
}

int main(int argc, char **argv) {
    int rank;
    MPI_Comm group;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    int hangs = !strcmp(argv[1], "hang");
    if (hangs)
        MPI_Comm_split(MPI_COMM_WORLD, rank / 2, rank, &group);
    else
        MPI_Comm_dup(MPI_COMM_SELF, &group);
    MPI_Comm all = hangs ? MPI_COMM_WORLD : group;
    for (int count = 1; count <= STEPS; count++)
        step(all, group, hangs && rank == 0 && count == STEPS);
    MPI_Request all_ready;
    MPI_Ibarrier(MPI_COMM_WORLD, &all_ready);
    for (int is_ready = 0; !is_ready; usleep(100000))
        MPI_Test(&all_ready, &is_ready, MPI_STATUS_IGNORE);
    if (rank == 0)
        fclose(fopen("ready", "w"));
    while (access("done", F_OK)) {
        step(all, group, 0);
        usleep(200000);
    }
    MPI_Finalize();
    return 0;
}
