/*
 * ranks: 1
 * command: run
 * expect: deadlock
 * only: openmpi
 * cause: The parent waits for its spawned worker's result, and the worker for a task.
 */
#include <mpi.h>

int main(int argc, char **argv) {
    int task, result;
    MPI_Comm other;
    MPI_Init(&argc, &argv);
    MPI_Comm_get_parent(&other);
    if (other == MPI_COMM_NULL) {
        MPI_Comm_spawn(argv[0], MPI_ARGV_NULL, 1, MPI_INFO_NULL, 0, MPI_COMM_SELF, &other, MPI_ERRCODES_IGNORE);
        MPI_Recv(&result, 1, MPI_INT, 0, 0, other, MPI_STATUS_IGNORE); /* CITE */
    } else {
        MPI_Recv(&task, 1, MPI_INT, 0, 0, other, MPI_STATUS_IGNORE); /* CITE */
    }
    MPI_Comm_disconnect(&other);
    MPI_Finalize();
    return 0;
}
