/*
 * ranks: 0
 * command: races
 * expect: error
 * build: -fopenmp
 * cause: One thread reads plainly what the other updates atomically.
 */
#include <omp.h>
#include <stdio.h>

int done;

int main(void) {
#pragma omp parallel num_threads(2)
    if (omp_get_thread_num() == 0) {
        _Pragma("omp atomic") done += 1; /* CITE */
    } else {
        printf("%d done\n", done); /* CITE */
    }
    return 0;
}
