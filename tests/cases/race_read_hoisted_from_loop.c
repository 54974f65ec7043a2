/*
 * ranks: 0
 * command: races
 * expect: error
 * build: -fopenmp
 * says: remove `nowait`
 * cause: The loop does not wait for its factor, which an optimiser loads once, ahead of the loop.
 */
#include <stdio.h>

enum { N = 1000 };
static double a[N];

int main(int argc, char **argv) {
    double factor = argc; /* SPARE */
#pragma omp parallel num_threads(2)
    {
#pragma omp single nowait
        factor = 3; /* CITE */
#pragma omp for
        for (int i = 0; i < N; i++)
            a[i] = i * factor; /* CITE */
    }
    printf("%g\n", a[N - 1]);
    return 0;
}
