/*
 * ranks: 2
 * command: run
 * expect: clean
 * cause: Nothing is wrong: both ranks poll in vain for 3 seconds, then rank 0 reaches its deadline and sends.
 */
#include <mpi.h>
#include <unistd.h>

int main(int argc, char **argv) {
    int rank, in, done = 0, sent = 0;
    MPI_Request req;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Irecv(&in, 1, MPI_INT, 1 - rank, 0, MPI_COMM_WORLD, &req);
    double deadline = MPI_Wtime() + 3;
    while (!done) {
        if (rank == 0 && !sent && MPI_Wtime() > deadline) {
            MPI_Send(&rank, 1, MPI_INT, 1, 0, MPI_COMM_WORLD);
            sent = 1;
        }
        usleep(20000);
        MPI_Test(&req, &done, MPI_STATUS_IGNORE);
    }
    if (rank == 1)
        MPI_Send(&rank, 1, MPI_INT, 0, 0, MPI_COMM_WORLD);
    MPI_Finalize();
    return 0;
}
