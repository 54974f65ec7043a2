/*
 * ranks: 2
 * command: races
 * expect: clean
 * build: -O3
 * cause: Nothing is wrong. Each buffer is the program's again, or was never MPI's, when the program uses it.
 */
#include <mpi.h>
#include <stdio.h>

enum { MANY = 10000, BODIES = 64 };
#define WORLD MPI_COMM_WORLD

static int peer, value, other, slots[2 * MANY];
static MPI_Request request, requests[MANY];
static struct { float x, y, z, charge; } bodies[BODIES];
float norms[BODIES];

static void never_lent(void) {
    MPI_Irecv(&value, 1, MPI_INT, MPI_PROC_NULL, 0, WORLD, &requests[0]);
    MPI_Irecv(&value, 0, MPI_INT, peer, 0, WORLD, &requests[1]);
    MPI_Isend(&value, 0, MPI_INT, peer, 0, WORLD, &requests[2]);
    value++;
    MPI_Waitall(3, requests, MPI_STATUSES_IGNORE);
}

static void known_to_be_complete(void) {
    MPI_Isend(&value, 1, MPI_INT, peer, 1, WORLD, &request);
    MPI_Request_free(&request);
    MPI_Recv(&other, 1, MPI_INT, peer, 1, WORLD, MPI_STATUS_IGNORE);
    MPI_Barrier(WORLD);
    value++;

    MPI_Irecv(&value, 1, MPI_INT, peer, 2, WORLD, &request);
    MPI_Cancel(&request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    value++;

    MPI_Irecv(&value, 1, MPI_INT, peer, 3, WORLD, &request);
    MPI_Send(&other, 1, MPI_INT, peer, 3, WORLD);
    for (int is_done = 0; !is_done;) MPI_Request_get_status(request, &is_done, MPI_STATUS_IGNORE);
    value++;
    MPI_Wait(&request, MPI_STATUS_IGNORE);
}

static void own_part_is_read(int rank) {
    MPI_Iallgather(MPI_IN_PLACE, 0, MPI_DATATYPE_NULL, slots, 1, MPI_INT, WORLD, &request);
    value += slots[rank];
    MPI_Wait(&request, MPI_STATUS_IGNORE);
}

/* A vectorised loop loads the charges along with the rest. */
static void other_fields_are_read(void) {
    MPI_Datatype column, charges;
    MPI_Aint address;
    MPI_Get_address(&bodies[0].charge, &address);
    MPI_Type_vector(BODIES, 1, 4, MPI_FLOAT, &column);
    MPI_Type_create_hindexed_block(1, 1, &address, column, &charges);
    MPI_Type_commit(&charges);
    MPI_Irecv(MPI_BOTTOM, 1, charges, peer, 4, WORLD, &request);
    for (int i = 0; i < BODIES; i++) norms[i] = bodies[i].x * bodies[i].y + bodies[i].z;
    MPI_Send(norms, BODIES, MPI_FLOAT, peer, 4, WORLD);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_Type_free(&column);
    MPI_Type_free(&charges);
}

static void neighbours_are_written(void) {
    for (int i = 0; i < MANY; i++) MPI_Irecv(&slots[2 * i], 1, MPI_INT, peer, 5, WORLD, &requests[i]);
    for (int i = 0; i < MANY; i++) {
        slots[2 * i + 1] = i;
        MPI_Send(&slots[2 * i + 1], 1, MPI_INT, peer, 5, WORLD);
    }
    for (int i = 0; i < MANY; i++) {
        MPI_Wait(&requests[i], MPI_STATUS_IGNORE);
        value += slots[2 * i]++ & 1;
    }
}

int main(int argc, char **argv) {
    int rank;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(WORLD, &rank);
    peer = 1 - rank;
    never_lent();
    known_to_be_complete();
    own_part_is_read(rank);
    other_fields_are_read();
    neighbours_are_written();
    printf("%d\n", value);
    MPI_Finalize();
}
