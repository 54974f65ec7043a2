/*
 * ranks: 2
 * command: check
 * expect: error
 * cause: A collective write comes while a split one is pending.
 * code: file-misuse
 * only: mpich
 */
#include <mpi.h>

int main(int argc, char **argv) {
    int values[2] = {0};
    MPI_File file;
    MPI_Init(&argc, &argv);
    MPI_File_open(MPI_COMM_WORLD, "result", MPI_MODE_CREATE | MPI_MODE_WRONLY, MPI_INFO_NULL, &file);
    MPI_File_write_all_begin(file, &values[0], 1, MPI_INT);              /* CITE */
    MPI_File_write_all(file, &values[1], 1, MPI_INT, MPI_STATUS_IGNORE); /* CITE */
    MPI_File_write_all_end(file, &values[0], MPI_STATUS_IGNORE);         /* SPARE */
    MPI_File_close(&file);
    MPI_Finalize();
    return 0;
}
