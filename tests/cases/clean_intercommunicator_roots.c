/*
 * ranks: 3
 * command: run
 * expect: clean
 * cause: Nothing is wrong: a broadcast across an intercommunicator has three different root arguments, and its root is
 *   late.
 */
#include <assert.h>
#include <mpi.h>
#include <unistd.h>

int main(int argc, char **argv) {
    int rank;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    int value = rank == 1 ? 42 : 0;
    const int roots[] = {0, MPI_ROOT, MPI_PROC_NULL};
    MPI_Comm model, coupling, merged;
    MPI_Comm_split(MPI_COMM_WORLD, rank > 0, rank, &model);
    MPI_Intercomm_create(model, 0, MPI_COMM_WORLD, rank > 0 ? 0 : 1, 99, &coupling);
    if (rank == 1)
        sleep(2);
    MPI_Bcast(&value, 1, MPI_INT, roots[rank], coupling);
    MPI_Intercomm_merge(coupling, rank == 0, &merged);
    MPI_Allreduce(MPI_IN_PLACE, &value, 1, MPI_INT, MPI_SUM, merged);
    assert(value == 84);
    MPI_Finalize();
    return 0;
}
