/*
 * ranks: 3
 * command: check
 * expect: warning
 * code: message-race
 * cause: If rank 0's first send is buffered, the message that goes by way of rank 1 may reach the wildcard first.
 */
#include <mpi.h>
#include <unistd.h>

int main(int argc, char **argv) {
    int rank, value = 0;
    MPI_Status status;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    if (rank == 0) {
        MPI_Ssend(&value, 1, MPI_INT, 2, 1, MPI_COMM_WORLD);
        MPI_Send(&value, 1, MPI_INT, 1, 0, MPI_COMM_WORLD);
        MPI_Send(&value, 1, MPI_INT, 2, 2, MPI_COMM_WORLD);
        MPI_Send(&value, 1, MPI_INT, 1, 0, MPI_COMM_WORLD);
    } else if (rank == 1) {
        for (int tag = 1; tag <= 2; tag++) {
            MPI_Recv(&value, 1, MPI_INT, 0, 0, MPI_COMM_WORLD, &status);
            usleep(tag == 2 ? 500000 : 0);
            MPI_Send(&value, 1, MPI_INT, 2, tag, MPI_COMM_WORLD);
        }
    } else {
        MPI_Recv(&value, 1, MPI_INT, MPI_ANY_SOURCE, 1, MPI_COMM_WORLD, &status); /* SPARE */
        MPI_Recv(&value, 1, MPI_INT, 1, 1, MPI_COMM_WORLD, &status);
        MPI_Recv(&value, 1, MPI_INT, MPI_ANY_SOURCE, 2, MPI_COMM_WORLD, &status); /* CITE */
        MPI_Recv(&value, 1, MPI_INT, 1, 2, MPI_COMM_WORLD, &status);
    }
    MPI_Finalize();
    return 0;
}
