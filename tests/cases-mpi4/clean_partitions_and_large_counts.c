/*
 * ranks: 2
 * command: run
 * expect: clean
 * only: mpich
 * cause: Nothing is wrong: partitioned transfers, a persistent reduction, and a count beyond 32 bits arrive intact.
 */
#include <assert.h>
#include <mpi.h>

int main(int argc, char **argv) {
    int rank;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    int cells[4], sum = 0;
    MPI_Request transfer, reduction;
    if (rank == 0)
        MPI_Psend_init(cells, 4, 1, MPI_INT, 1, 0, MPI_COMM_WORLD, MPI_INFO_NULL, &transfer);
    else
        MPI_Precv_init(cells, 2, 2, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_INFO_NULL, &transfer);
    MPI_Allreduce_init(&cells[3], &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD, MPI_INFO_NULL, &reduction);
    for (int step = 0; step < 3; step++) {
        MPI_Start(&transfer);
        for (int partition = 0; rank == 0 && partition < 4; partition++) {
            cells[partition] = step;
            MPI_Pready(partition, transfer);
        }
        MPI_Wait(&transfer, MPI_STATUS_IGNORE);
        MPI_Start(&reduction);
        MPI_Wait(&reduction, MPI_STATUS_IGNORE);
        assert(sum == 2 * step);
    }
    MPI_Request_free(&transfer);
    MPI_Request_free(&reduction);

    MPI_Count bytes;
    MPI_Datatype huge;
    MPI_Type_contiguous_c(5000000000, MPI_CHAR, &huge);
    MPI_Type_size_c(huge, &bytes);
    assert(bytes == 5000000000);
    MPI_Type_free(&huge);
    MPI_Finalize();
    return 0;
}
