/*
 * ranks: 0
 * command: races
 * expect: error
 * build: -fopenmp
 * cause: The last task reads two results and depends on only one.
 */
#include <stdio.h>

double left, right, sum;

int main(void) {
#pragma omp parallel num_threads(2)
#pragma omp single
    {
#pragma omp task depend(out : left)
        left = 1; /* SPARE */
#pragma omp task depend(out : right)
        right = 2; /* CITE */
#pragma omp task depend(in : left)
        sum = left + right; /* CITE */
    }
    printf("%g\n", sum);
    return 0;
}
