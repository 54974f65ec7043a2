/*
 * ranks: 2
 * command: run
 * expect: clean
 * build: -fopenmp -O2
 * cause: Nothing is wrong: the first task leaves no frame of its own on its worker's stack, and the second sends.
 */
#include <mpi.h>
#include <unistd.h>

static int peer, ready;

int main(int argc, char **argv) {
    int rank, provided, in;
    MPI_Init_thread(&argc, &argv, MPI_THREAD_MULTIPLE, &provided);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    peer = 1 - rank;
#pragma omp parallel num_threads(2)
#pragma omp master
    {
#pragma omp task depend(out : ready)
        sleep(1);
#pragma omp task depend(in : ready)
        MPI_Send(&ready, 1, MPI_INT, peer, 0, MPI_COMM_WORLD);
        MPI_Recv(&in, 1, MPI_INT, peer, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    }
    MPI_Finalize();
    return 0;
}
