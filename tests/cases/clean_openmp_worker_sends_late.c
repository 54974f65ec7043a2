/*
 * ranks: 2
 * command: run
 * expect: clean
 * build: -fopenmp
 * cause: Nothing is wrong: both main threads wait in a receive, while a worker of each pool is busy and then sends.
 */
#include <mpi.h>
#include <omp.h>
#include <unistd.h>

int main(int argc, char **argv) {
    int rank, provided;
    MPI_Init_thread(&argc, &argv, MPI_THREAD_MULTIPLE, &provided);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    int value;
#pragma omp parallel num_threads(3)
    {
        if (omp_get_thread_num() == 0) {
            MPI_Recv(&value, 1, MPI_INT, 1 - rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        } else if (omp_get_thread_num() == 1) {
            sleep(2);
            MPI_Send(&rank, 1, MPI_INT, 1 - rank, 0, MPI_COMM_WORLD);
        }
    }
    MPI_Finalize();
    return 0;
}
