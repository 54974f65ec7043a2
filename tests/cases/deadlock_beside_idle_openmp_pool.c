/*
 * ranks: 2
 * command: run
 * expect: deadlock
 * build: -fopenmp
 * cause: Both ranks receive first. The workers left idle by a parallel loop cannot change that.
 */
#include <mpi.h>

int main(int argc, char **argv) {
    int rank, provided;
    MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &provided);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    double sum = 0, theirs;
#pragma omp parallel for num_threads(3) reduction(+ : sum)
    for (int cell = 0; cell < 1000; cell++)
        sum += cell;
    MPI_Recv(&theirs, 1, MPI_DOUBLE, 1 - rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE); /* CITE */
    MPI_Send(&sum, 1, MPI_DOUBLE, 1 - rank, 0, MPI_COMM_WORLD);
    MPI_Finalize();
    return 0;
}
