/*
 * ranks: 2
 * command: races
 * expect: clean
 * build: -fopenmp
 * cause: Nothing is wrong. One thread asks and the other gets the reply, which orders them. Both reuse MPI's memory.
 */
#include <mpi.h>
#include <omp.h>
#include <stdio.h>
#include <string.h>

enum { ROUNDS = 20, BYTES = 1 << 20 };

static int questions[ROUNDS];

int main(int argc, char **argv) {
    int provided, rank, sum = 0;
    MPI_Init_thread(&argc, &argv, MPI_THREAD_MULTIPLE, &provided);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
#pragma omp parallel num_threads(2)
    for (int round = 0; round < ROUNDS; round++) {
        int message = round, thread = omp_get_thread_num();
        if (rank == 0 && thread == 0) {
            questions[round] = round;
            MPI_Send(&message, 1, MPI_INT, 1, 0, MPI_COMM_WORLD);
        } else if (rank == 0) {
            MPI_Recv(&message, 1, MPI_INT, 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
            sum += questions[message];
        } else if (thread == 0) {
            MPI_Recv(&message, 1, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
            MPI_Send(&message, 1, MPI_INT, 0, 0, MPI_COMM_WORLD);
        }
        char *scratch;
        MPI_Alloc_mem(BYTES, MPI_INFO_NULL, &scratch);
        memset(scratch, round, BYTES);
        MPI_Free_mem(scratch);
    }
    printf("%d\n", sum);
    MPI_Finalize();
}
