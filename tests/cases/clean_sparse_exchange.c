/*
 * ranks: 3
 * command: run
 * expect: clean
 * cause: Nothing is wrong: ranks poll for messages and a nonblocking barrier at once, as termination detection does,
 *   and one is late.
 */
#include <assert.h>
#include <mpi.h>
#include <unistd.h>

int main(int argc, char **argv) {
    int rank, size;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    int received = -1, sent = 0, done = 0, arrived;
    MPI_Request send, barrier;
    if (rank == 2)
        sleep(2);
    MPI_Issend(&rank, 1, MPI_INT, (rank + 1) % size, 0, MPI_COMM_WORLD, &send);
    while (!done) {
        MPI_Status status;
        MPI_Iprobe(MPI_ANY_SOURCE, 0, MPI_COMM_WORLD, &arrived, &status);
        if (arrived)
            MPI_Recv(&received, 1, MPI_INT, status.MPI_SOURCE, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        if (sent) {
            MPI_Test(&barrier, &done, MPI_STATUS_IGNORE);
        } else {
            MPI_Test(&send, &sent, MPI_STATUS_IGNORE);
            if (sent)
                MPI_Ibarrier(MPI_COMM_WORLD, &barrier);
        }
    }
    assert(received == (rank + size - 1) % size);
    MPI_Finalize();
    return 0;
}
