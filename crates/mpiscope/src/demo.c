/* Heat spreads along a rod that is split among the ranks, until it has settled. */
#include <math.h>
#include <mpi.h>
#include <stdio.h>

enum { CELLS = 4, MAX_STEPS = 1000 };
static const double TOLERANCE = 2.0;

static void exchange_edges(double *rod, int left, int right) {
    MPI_Sendrecv(&rod[1], 1, MPI_DOUBLE, left, 0, &rod[CELLS + 1], 1, MPI_DOUBLE, right, 0,
                 MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    MPI_Sendrecv(&rod[CELLS], 1, MPI_DOUBLE, right, 1, &rod[0], 1, MPI_DOUBLE, left, 1,
                 MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

/* Returns the largest change of a cell. */
static double diffuse(double *rod) {
    double before = rod[0], largest = 0;
    for (int i = 1; i <= CELLS; i++) {
        double change = 0.25 * (before - 2 * rod[i] + rod[i + 1]);
        before = rod[i];
        rod[i] += change;
        largest = fmax(largest, fabs(change));
    }
    return largest;
}

int main(int argc, char **argv) {
    int rank, size;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    int left = rank > 0 ? rank - 1 : MPI_PROC_NULL;
    int right = rank < size - 1 ? rank + 1 : MPI_PROC_NULL;

    double rod[CELLS + 2] = {0}, heat = 0, total;
    rod[2] = rank == size - 1 ? 20 : 500;
    for (int step = 0; step < MAX_STEPS; step++) {
        exchange_edges(rod, left, right);
        /* The bug: each rank tests its own change, not the largest of all ranks. */
        if (diffuse(rod) < TOLERANCE)
            break;
    }

    for (int i = 1; i <= CELLS; i++)
        heat += rod[i];
    MPI_Allreduce(&heat, &total, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
    if (rank == 0)
        printf("heat left in the rod: %g\n", total);
    MPI_Finalize();
    return 0;
}
