/*
 * ranks: 0
 * command: races
 * expect: error
 * build: -fopenmp
 * cause: The tasks of the loop all add to a variable on their parent's stack.
 */
#include <stdio.h>

int weights[64] = {1, 2, 3};

int main(void) {
#pragma omp parallel num_threads(2)
#pragma omp single
    {
        long sum = 0;
#pragma omp taskloop grainsize(8) shared(sum)
        for (int i = 0; i < 64; i++)
            sum += weights[i]; /* CITE */
        printf("%ld\n", sum); /* SPARE */
    }
    return 0;
}
