/* ranks: 2
 * cause: a file is read after some work, and nothing waits for its writer
 */
#include <unistd.h>

#include "flaky.h"

int main(void) {
    int rank = start(), value = 1, is_there = 1;
    if (rank == 0) remove("mesh.txt");
    MPI_Barrier(MPI_COMM_WORLD);
    if (rank == 0) {
        MPI_Recv(&value, 1, MPI_INT, 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        FILE *file = fopen("mesh.txt", "w");
        if (file) fclose(file);
    } else {
        MPI_Send(&value, 1, MPI_INT, 0, 0, MPI_COMM_WORLD);
        usleep(60000);
        is_there = access("mesh.txt", R_OK) == 0;
    }
    return finish(is_there);
}
