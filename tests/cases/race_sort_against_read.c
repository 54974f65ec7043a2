/*
 * ranks: 0
 * command: races
 * expect: error
 * build: -fopenmp
 * cause: One section reads an array that `qsort` reorders in another.
 */
#include <stdlib.h>

int values[] = {3, 1, 2}, smallest;

static int compare(const void *one, const void *other) { return *(const int *)one - *(const int *)other; }

int main(void) {
#pragma omp parallel sections num_threads(2)
    {
        qsort(values, 3, sizeof(int), compare); /* CITE */
#pragma omp section
        smallest = values[0]; /* CITE */
    }
    return 0;
}
