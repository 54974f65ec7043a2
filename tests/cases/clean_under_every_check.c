/*
 * ranks: 2
 * command: check
 * expect: clean
 * cause: Nothing is wrong: each part is a legal use that looks like a mistake.
 */
#include <mpi.h>
#include <stddef.h>
#include <stdlib.h>

enum { N = 6, MANY = 10000 };
static int rank, peer;

static void interleaved_columns(void) {
    double grid[N][N] = {{0}};
    MPI_Datatype column, wrapped, inner;
    MPI_Request requests[2];
    MPI_Type_vector(N, 1, N, MPI_DOUBLE, &column);
    MPI_Type_create_resized(column, 0, sizeof(double), &wrapped);
    MPI_Aint bounds[2];
    int none;
    MPI_Type_get_contents(wrapped, 0, 2, 1, &none, bounds, &inner);
    MPI_Type_free(&inner);
    MPI_Type_commit(&column);
    MPI_Type_commit(&wrapped);
    MPI_Irecv(&grid[0][0], 1, column, peer, 0, MPI_COMM_WORLD, &requests[0]);
    MPI_Isend(&grid[0][1], 1, column, peer, 0, MPI_COMM_WORLD, &requests[1]);
    MPI_Type_free(&column);
    grid[2][2] = 1;
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
    MPI_Allgather(MPI_IN_PLACE, -1, MPI_DATATYPE_NULL, grid, 2, wrapped, MPI_COMM_WORLD);
    MPI_Type_free(&wrapped);
}

static void arguments_that_do_not_matter(void) {
    int own = rank, all[2], counts[2] = {1, 1}, places[2] = {1, 0};
    struct { double value; int rank; } best = {rank, rank};
    if (rank == 0) MPI_Gatherv(MPI_IN_PLACE, 0, MPI_INT, all, counts, places, MPI_INT, 0, MPI_COMM_WORLD);
    if (rank == 1) MPI_Gatherv(&own, 1, MPI_INT, NULL, NULL, NULL, MPI_DATATYPE_NULL, 0, MPI_COMM_WORLD);
    MPI_Reduce(&own, rank == 0 ? all : &own, 1, MPI_INT, MPI_SUM, 0, MPI_COMM_WORLD);
    MPI_Allreduce(MPI_IN_PLACE, &best, 1, MPI_DOUBLE_INT, MPI_MAXLOC, MPI_COMM_WORLD);
    MPI_Sendrecv(&own, 1, MPI_INT, MPI_PROC_NULL, 0, &own, 1, MPI_INT, MPI_PROC_NULL, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    MPI_Sendrecv_replace(&own, 1, MPI_INT, peer, 0, MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

/* Small sends share one handle, so a wait does not say which buffer is free again. */
static void requests_that_share_a_handle(void) {
    int out[2] = {0}, in;
    MPI_Request next, kept[2];
    for (int i = 0; i < 2; i++) {
        MPI_Isend(&out[i], 1, MPI_INT, peer, 1, MPI_COMM_WORLD, &next);
        kept[i] = next;
    }
    for (int i = 0; i < 2; i++) MPI_Recv(&in, 1, MPI_INT, peer, 1, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    MPI_Wait(&kept[1], MPI_STATUS_IGNORE);
    out[1] = 1;
    MPI_Wait(&kept[0], MPI_STATUS_IGNORE);
}

static void persistent_cancelled_and_many(void) {
    int value = 0, *cells = calloc(2 * MANY, sizeof(int));
    MPI_Request request, *requests = malloc(2 * MANY * sizeof request);
    MPI_Message message;
    MPI_Send_init(&value, 1, MPI_INT, peer, 2, MPI_COMM_WORLD, &request);
    for (int step = 0; step < 3; step++) {
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        value = step;
        MPI_Start(&request);
        MPI_Mprobe(MPI_ANY_SOURCE, 2, MPI_COMM_WORLD, &message, MPI_STATUS_IGNORE);
        MPI_Mrecv(cells, 1, MPI_INT, &message, MPI_STATUS_IGNORE);
    }
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_Request_free(&request);
    MPI_Irecv(&value, 1, MPI_INT, peer, 3, MPI_COMM_WORLD, &request);
    MPI_Cancel(&request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    for (int i = 0; i < MANY; i++) MPI_Irecv(&cells[i], 1, MPI_INT, peer, 4, MPI_COMM_WORLD, &requests[i]);
    for (int i = MANY; i < 2 * MANY; i++) MPI_Isend(&cells[i], 1, MPI_INT, peer, 4, MPI_COMM_WORLD, &requests[i]);
    MPI_Waitall(2 * MANY, requests, MPI_STATUSES_IGNORE);
}

static void each_kind_of_epoch(void) {
    _Alignas(16) int cells[2] = {0}; /* MPICH 4.0 misplaces accesses to a window that is less aligned. */
    int one = 1, old;
    MPI_Win window;
    MPI_Group all, other;
    MPI_Win_create(cells, sizeof cells, sizeof(int), MPI_INFO_NULL, MPI_COMM_WORLD, &window);
    MPI_Win_fence(MPI_MODE_NOPRECEDE, window);
    MPI_Put(&cells[0], 1, MPI_INT, peer, 1, 1, MPI_INT, window);
    MPI_Win_fence(0, window);
    MPI_Win_get_group(window, &all);
    MPI_Group_incl(all, 1, &peer, &other);
    MPI_Win_post(other, 0, window);
    MPI_Win_start(other, 0, window);
    MPI_Get(&old, 1, MPI_INT, peer, 1, 1, MPI_INT, window);
    MPI_Win_complete(window);
    MPI_Win_wait(window);
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Win_lock_all(0, window);
    for (int step = 0; step < 2; step++, one++) {
        MPI_Fetch_and_op(&one, &old, MPI_INT, 0, 0, MPI_SUM, window);
        MPI_Win_flush_local(0, window);
    }
    MPI_Win_unlock_all(window);
    MPI_Win_free(&window);
    MPI_Group_free(&other);
    MPI_Group_free(&all);
}

/* On a ring of two, both neighbours are one rank. */
static void neighbours_and_other_groups(void) {
    int size = 2, wraps = 1, out[2] = {0}, in[2];
    MPI_Comm ring, bridge, merged;
    MPI_Cart_create(MPI_COMM_WORLD, 1, &size, &wraps, 0, &ring);
    MPI_Neighbor_alltoall(out, 1, MPI_INT, in, 1, MPI_INT, ring);
    MPI_Intercomm_create(MPI_COMM_SELF, 0, ring, peer, 5, &bridge);
    MPI_Reduce(out, in, 1, MPI_INT, MPI_SUM, rank == 0 ? MPI_ROOT : 0, bridge);
    MPI_Allgather(out, 1 + rank, MPI_INT, in, 2 - rank, MPI_INT, bridge);
    MPI_Intercomm_merge(bridge, rank, &merged);
    MPI_Comm_free(&merged);
    MPI_Comm_free(&bridge);
    MPI_Comm_free(&ring);
}

static int free_at_the_end(MPI_Comm self, int key, void *comm, void *state) {
    (void)self, (void)key, (void)state;
    return MPI_Comm_free(comm);
}

int main(int argc, char **argv) {
    static MPI_Comm library;
    int key;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    peer = 1 - rank;
    MPI_Comm_dup(MPI_COMM_WORLD, &library);
    MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, free_at_the_end, &key, NULL);
    MPI_Comm_set_attr(MPI_COMM_SELF, key, &library);
    interleaved_columns();
    arguments_that_do_not_matter();
    requests_that_share_a_handle();
    persistent_cancelled_and_many();
    each_kind_of_epoch();
    neighbours_and_other_groups();
    MPI_Finalize();
    return 0;
}
