/*
 * ranks: 2
 * command: races
 * expect: error
 * build: -fopenmp
 * cause: No barrier keeps the second thread from a buffer that the master sends, or from one that it receives.
 * code: buffer-race buffer-race
 */
#include <mpi.h>
#include <omp.h>
#include <stdio.h>

static int out[8], in[8], late[8];

int main(int argc, char **argv) {
    int provided, rank, seen = 0;
    MPI_Request request;
    MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &provided);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    int peer = 1 - rank;
    MPI_Irecv(late, 8, MPI_INT, peer, 1, MPI_COMM_WORLD, &request); /* CITE */
#pragma omp parallel num_threads(2)
    if (omp_get_thread_num() == 0) {
        MPI_Sendrecv(out, 4, MPI_INT, peer, 0, in, 8, MPI_INT, peer, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE); /* CITE */
        MPI_Send(in, 4, MPI_INT, peer, 1, MPI_COMM_WORLD);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
    } else {
        out[3] = 1;     /* CITE */
        in[4] = 1;      /* SPARE */
        seen = late[0]; /* CITE */
    }
    printf("%d\n", seen);
    MPI_Finalize();
}
