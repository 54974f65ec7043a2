/*
 * ranks: 0
 * command: races
 * expect: error
 * build: -fopenmp
 * cause: Neither `master` nor `single nowait` makes the other threads wait.
 */
#include <omp.h>
#include <stdio.h>

double step, limit, seen[2][2];

int main(void) {
#pragma omp parallel num_threads(2)
    {
        double *mine = seen[omp_get_thread_num()];
#pragma omp master
        step = 0.5; /* CITE */
        mine[0] = step; /* CITE */
#pragma omp barrier
#pragma omp single nowait
        limit = 8; /* CITE */
        mine[1] = limit; /* CITE */
    }
    printf("%g %g\n", seen[1][0], seen[1][1]);
    return 0;
}
