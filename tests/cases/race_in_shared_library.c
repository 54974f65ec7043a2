/*
 * ranks: 0
 * command: races
 * expect: error
 * build: -fopenmp
 * link: ../libraries/accumulate.c
 * cause: Both threads have a library add to the same array.
 */
#include <stdio.h>

void accumulate(double *sums, int count, double amount);

double sums[100];

int main(void) {
#pragma omp parallel num_threads(2)
    {
        accumulate(sums, 100, 1); /* CITE */
        puts("added");
    }
    printf("%g\n", sums[0]); /* SPARE */
    return 0;
}
