/*
 * ranks: 2
 * command: run
 * expect: hang
 * cause: A library's clean-up, run by MPI_Finalize through an attribute, receives first on both ranks. It is no fault
 *   of the environment.
 */
#include <mpi.h>
#include <stddef.h>

static int peer;

static int merge_statistics(MPI_Comm comm, int key, void *value, void *state) {
    int theirs;
    MPI_Recv(&theirs, 1, MPI_INT, peer, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE); /* CITE */
    return MPI_Send(&peer, 1, MPI_INT, peer, 0, MPI_COMM_WORLD);
}

int main(int argc, char **argv) {
    int rank;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    int key;
    peer = 1 - rank;
    MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, merge_statistics, &key, NULL);
    MPI_Comm_set_attr(MPI_COMM_SELF, key, NULL);
    MPI_Finalize();
    return 0;
}
