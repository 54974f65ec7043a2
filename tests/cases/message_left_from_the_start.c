/*
 * ranks: 2
 * command: run
 * expect: deadlock
 * says: tag 7
 * says: tag 8
 * cause: The settings go out first with tag 7, and are awaited with tag 8 after two million steps that each have their
 *   own tag.
 */
#include <mpi.h>
#include <stdlib.h>

int main(int argc, char **argv) {
    int rank;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    int settings = 1, ghost, peer = 1 - rank;
    int more_calls_per_step = argc > 1 ? atoi(argv[1]) : 0;
    if (rank == 0)
        MPI_Send(&settings, 1, MPI_INT, 1, 7, MPI_COMM_WORLD); /* CITE */
    for (int step = 0; step < 2000000; step++) {
        int tag = 100 + step;
        MPI_Sendrecv(&step, 1, MPI_INT, peer, tag, &ghost, 1, MPI_INT, peer, tag, MPI_COMM_WORLD, MPI_STATUS_IGNORE); /* SPARE */
        for (int call = 0; call < more_calls_per_step; call++)
            MPI_Send(&step, 1, MPI_INT, MPI_PROC_NULL, 0, MPI_COMM_WORLD);
    }
    if (rank == 1)
        MPI_Recv(&settings, 1, MPI_INT, 0, 8, MPI_COMM_WORLD, MPI_STATUS_IGNORE); /* CITE */
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Finalize();
    return 0;
}
