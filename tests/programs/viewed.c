/* For the viewer's browser tests. Rank 1 is late once, by 300 ms. Its names are markup, which must stay text.
   With an argument, it then keeps going until a file of that name exists, and ends in a deadlock. */
#include <mpi.h>
#include <unistd.h>

static int forget(MPI_Comm comm, int key, void *value, void *extra) {
    usleep(20000);
    return MPI_Barrier(MPI_COMM_SELF);
}

static void exchange(MPI_Comm ring, int rank, int size) {
    double sent[4] = {0}, received[4];
    MPI_Request request;
    MPI_Isend(sent, 4, MPI_DOUBLE, (rank + 1) % size, 5, ring, &request);
    /* </span><img src=x onerror="window.isHijacked=true"> */
    MPI_Recv(received, 4, MPI_DOUBLE, (rank + size - 1) % size, 5, ring, MPI_STATUS_IGNORE);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
}

int main(int argc, char **argv) {
    int rank, size, key, is_over = argc < 2;
    MPI_Comm ring;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    MPI_Comm_dup(MPI_COMM_WORLD, &ring);
    MPI_Comm_set_name(ring, "<img src=x onerror=window.isHijacked=true>");
    for (int step = 0; step < 10; step++) {
        usleep(rank == 1 && step == 6 ? 300000 : 2000);
        exchange(ring, rank, size);
    }
    while (!is_over) {
        usleep(20000);
        is_over = access(argv[1], F_OK) == 0;
        MPI_Bcast(&is_over, 1, MPI_INT, 0, MPI_COMM_WORLD);
    }
    if (argc > 1) MPI_Recv(&key, 1, MPI_INT, (rank + 1) % size, 9, ring, MPI_STATUS_IGNORE);
    MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, forget, &key, NULL);
    MPI_Comm_set_attr(ring, key, NULL);
    MPI_Comm_free(&ring);
    MPI_Finalize();
}
