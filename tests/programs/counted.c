/* Each rank makes 37 MPI calls, at any count of ranks. */
#include <mpi.h>

int main(int argc, char **argv) {
    int rank, size, ghost;
    MPI_Comm ring;
    MPI_Init(&argc, &argv);
    MPI_Comm_dup(MPI_COMM_WORLD, &ring);
    MPI_Comm_rank(ring, &rank);
    MPI_Comm_size(ring, &size);
    for (int step = 0; step < 10; step++) {
        MPI_Request requests[2];
        MPI_Irecv(&ghost, 1, MPI_INT, (rank + size - 1) % size, step, ring, &requests[0]);
        MPI_Isend(&rank, 1, MPI_INT, (rank + 1) % size, step, ring, &requests[1]);
        MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
    }
    MPI_Allreduce(&rank, &ghost, 1, MPI_INT, MPI_SUM, ring);
    MPI_Comm_free(&ring);
    return MPI_Finalize();
}
