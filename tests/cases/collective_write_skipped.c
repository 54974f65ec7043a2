/*
 * ranks: 3
 * command: run
 * expect: hang
 * culprit: 2
 * cause: A rank with no data skips the ordered write of a checkpoint, though it is collective.
 */
#include <mpi.h>

int main(int argc, char **argv) {
    int rank;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_File file;
    MPI_File_open(MPI_COMM_WORLD, "checkpoint", MPI_MODE_CREATE | MPI_MODE_WRONLY, MPI_INFO_NULL, &file);
    if (rank != 2)
        MPI_File_write_ordered(file, &rank, 1, MPI_INT, MPI_STATUS_IGNORE); /* CITE */
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_File_close(&file);
    MPI_Finalize();
    return 0;
}
