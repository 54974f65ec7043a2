/*
 * ranks: 0
 * command: races
 * expect: error
 * build: -fopenmp
 * cause: The teams lack a reduction, even if the host runs one after the other.
 */
#include <stdio.h>

int weights[100] = {1, 2, 3};
long sum;

int main(void) {
#pragma omp teams distribute num_teams(2)
    for (int i = 0; i < 100; i++)
        sum += weights[i]; /* CITE */
    printf("%ld\n", sum);
    return 0;
}
