/*
 * ranks: 3
 * command: run
 * expect: clean
 * cause: Nothing is wrong: a neighbourhood exchange waits only for neighbours, so rank 0 leaves it and sends before
 *   rank 2 enters.
 */
#include <assert.h>
#include <mpi.h>
#include <unistd.h>

int main(int argc, char **argv) {
    int rank, size;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    int periodic = 0, ghosts[2] = {-1, -1}, go;
    MPI_Comm line;
    MPI_Request request;
    MPI_Cart_create(MPI_COMM_WORLD, 1, &size, &periodic, 0, &line);
    if (rank == 2)
        sleep(2);
    MPI_Ineighbor_allgather(&rank, 1, MPI_INT, ghosts, 1, MPI_INT, line, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    if (rank == 0)
        MPI_Ssend(&rank, 1, MPI_INT, 1, 0, line);
    if (rank == 1)
        MPI_Recv(&go, 1, MPI_INT, 0, 0, line, MPI_STATUS_IGNORE);
    assert(ghosts[0] == rank - 1 && ghosts[1] == (rank == 2 ? -1 : rank + 1));
    MPI_Finalize();
    return 0;
}
