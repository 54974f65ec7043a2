/*
 * ranks: 2
 * command: run
 * expect: hang
 * says: cannot
 * cause: Rank 1 waits for a header that is never sent, behind more unreceived tags than a fixed memory can list.
 */
#include <mpi.h>

int main(int argc, char **argv) {
    int rank;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    int header;
    if (rank == 0) {
        for (int block = 1; block <= 30000; block++)
            MPI_Send(&block, 1, MPI_INT, 1, block, MPI_COMM_WORLD);
    } else {
        MPI_Recv(&header, 1, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE); /* CITE */
    }
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Finalize();
    return 0;
}
