/*
 * ranks: 0
 * command: races
 * expect: error
 * build: -fopenmp
 * cause: `taskwait` waits for children, and not for their children.
 */
#include <stdio.h>

int from_child, from_grandchild;

int main(void) {
#pragma omp parallel num_threads(2)
#pragma omp single
    {
#pragma omp task
        {
#pragma omp task
            from_grandchild = 2; /* CITE */
            from_child = 1; /* SPARE */
        }
#pragma omp taskwait
        printf("%d\n", from_child + from_grandchild); /* CITE */
    }
    return 0;
}
