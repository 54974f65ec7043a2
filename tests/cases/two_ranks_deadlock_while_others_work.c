/*
 * ranks: 4
 * command: run
 * expect: hang
 * cause: Ranks 0 and 1 wait for each other, while ranks 2 and 3 go on exchanging messages.
 */
#include <mpi.h>
#include <unistd.h>

int main(int argc, char **argv) {
    int rank;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    int peer = rank ^ 1, value;
    if (rank < 2) {
        MPI_Recv(&value, 1, MPI_INT, peer, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE); /* CITE */
        MPI_Send(&rank, 1, MPI_INT, peer, 0, MPI_COMM_WORLD);
    } else {
        for (int step = 0; step < 60000; step++) {
            MPI_Sendrecv(&rank, 1, MPI_INT, peer, 0, &value, 1, MPI_INT, peer, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE); /* SPARE */
            usleep(10000);
        }
    }
    MPI_Finalize();
    return 0;
}
