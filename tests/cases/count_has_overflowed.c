/*
 * ranks: 2
 * command: check
 * expect: error
 * cause: A count of bytes is narrowed to int and turns negative, and MPI ends the job.
 * code: invalid-count
 * says: 3000000000 or more has overflowed
 */
#include <mpi.h>
#include <stdlib.h>

int main(int argc, char **argv) {
    size_t bytes = 3000000000;
    MPI_Init(&argc, &argv);
    MPI_Bcast(argv, (int)bytes, MPI_BYTE, 0, MPI_COMM_WORLD); /* CITE */
    MPI_Finalize();
    return 0;
}
