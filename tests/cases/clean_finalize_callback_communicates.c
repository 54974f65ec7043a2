/*
 * ranks: 2
 * command: run
 * expect: clean
 * cause: Nothing is wrong: rank 0 waits in a receive for rank 1, which is in MPI_Finalize, where an attribute's
 *   destructor sends after 2 seconds.
 */
#include <mpi.h>
#include <unistd.h>

static int send_statistics(MPI_Comm comm, int key, void *value, void *state) {
    sleep(2);
    return MPI_Send(&key, 1, MPI_INT, 0, 0, MPI_COMM_WORLD);
}

int main(int argc, char **argv) {
    int rank;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    int key;
    if (rank == 0) {
        MPI_Recv(&key, 1, MPI_INT, 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    } else {
        MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, send_statistics, &key, NULL);
        MPI_Comm_set_attr(MPI_COMM_SELF, key, NULL);
    }
    MPI_Finalize();
    return 0;
}
