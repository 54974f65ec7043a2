/*
 * ranks: 0
 * command: races
 * expect: error
 * build: -fopenmp
 * says: sections run at the same time
 * cause: Both sections set one variable, and an optimiser makes one store of the two.
 */
#include <stdio.h>

int limit;

int main(void) {
#pragma omp parallel sections num_threads(2)
    {
#pragma omp section
        limit = 1; /* CITE */
#pragma omp section
        limit = 2; /* CITE */
    }
    printf("%d\n", limit); /* SPARE */
    return 0;
}
