/*
 * ranks: 2
 * command: check
 * expect: warning
 * code: buffer-overflow
 * says: may write 400 bytes
 * cause: The receive would take more than its array holds, but the message is short.
 */
#include <mpi.h>

int main(int argc, char **argv) {
    int rank, values[10] = {0};
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    if (rank == 0)
        MPI_Send(values, 10, MPI_INT, 1, 0, MPI_COMM_WORLD);
    else
        MPI_Recv(values, 100, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE); /* CITE */
    MPI_Finalize();
    return 0;
}
