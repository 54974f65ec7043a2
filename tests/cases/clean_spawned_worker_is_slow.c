/*
 * ranks: 1
 * command: run
 * expect: clean
 * only: openmpi
 * cause: Nothing is wrong: the only rank of the first world waits for a spawned worker that takes 2 seconds.
 */
#include <mpi.h>
#include <unistd.h>

int main(int argc, char **argv) {
    int result = 42;
    MPI_Comm other;
    MPI_Init(&argc, &argv);
    MPI_Comm_get_parent(&other);
    if (other == MPI_COMM_NULL) {
        MPI_Comm_spawn(argv[0], MPI_ARGV_NULL, 1, MPI_INFO_NULL, 0, MPI_COMM_SELF, &other, MPI_ERRCODES_IGNORE);
        MPI_Recv(&result, 1, MPI_INT, 0, 0, other, MPI_STATUS_IGNORE);
    } else {
        sleep(2);
        MPI_Send(&result, 1, MPI_INT, 0, 0, other);
    }
    MPI_Comm_disconnect(&other);
    MPI_Finalize();
    return 0;
}
