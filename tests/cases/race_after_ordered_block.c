/*
 * ranks: 0
 * command: races
 * expect: error
 * build: -fopenmp
 * cause: `last` is written after the ordered block has ended.
 */
#include <stdio.h>

int trail[2], length, last;

int main(void) {
#pragma omp parallel for ordered schedule(static, 1) num_threads(2)
    for (int i = 0; i < 2; i++) {
#pragma omp ordered
        trail[length++] = i; /* SPARE */
        last = i; /* CITE */
    }
    printf("%d %d\n", trail[1], last);
    return 0;
}
