/*
 * ranks: 0
 * command: races
 * expect: error
 * build: -fopenmp
 * cause: The second loop reads the other thread's half, which `nowait` lets it do too early.
 */
#include <stdio.h>

enum { N = 1000 };
double density[N], mirrored[N];

int main(void) {
#pragma omp parallel num_threads(2)
    {
#pragma omp for nowait
        for (int i = 0; i < N; i++)
            density[i] = i; /* CITE */
#pragma omp for
        for (int i = 0; i < N; i++)
            mirrored[i] = 2 * density[N - 1 - i]; /* CITE */
    }
    printf("%g\n", mirrored[0]); /* SPARE */
    return 0;
}
