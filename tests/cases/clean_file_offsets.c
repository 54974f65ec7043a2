/*
 * ranks: 2
 * command: run
 * expect: clean
 * cause: none; on 32 bits an MPI_Offset takes one word or two, by the MPI, and moves the arguments after it
 * prints: read 11
 */
#include <mpi.h>
#include <stdio.h>

int main(int argc, char **argv) {
    int rank, own, other = 0;
    MPI_File file;
    MPI_Request request;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    own = 10 + rank;
    MPI_File_open(MPI_COMM_WORLD, "values", MPI_MODE_CREATE | MPI_MODE_RDWR, MPI_INFO_NULL, &file);
    MPI_File_set_errhandler(file, MPI_ERRORS_ARE_FATAL);
    MPI_File_set_view(file, 64, MPI_INT, MPI_INT, "native", MPI_INFO_NULL);
    MPI_File_iwrite_at_all(file, rank, &own, 1, MPI_INT, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_File_sync(file);
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_File_sync(file);
    MPI_File_read_at(file, 1 - rank, &other, 1, MPI_INT, MPI_STATUS_IGNORE);
    MPI_File_close(&file);
    printf("read %d\n", other);
    MPI_Finalize();
    return other != 11 - rank;
}
