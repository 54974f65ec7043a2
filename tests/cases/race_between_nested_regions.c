/*
 * ranks: 0
 * command: races
 * expect: error
 * build: -fopenmp
 * cause: The inner barrier orders one inner team, and not the two with each other.
 */
#include <omp.h>
#include <stdio.h>

int border[2], seen[2];

int main(void) {
    omp_set_max_active_levels(2);
#pragma omp parallel num_threads(2)
    {
        const int outer = omp_get_thread_num();
#pragma omp parallel num_threads(2)
        {
            if (omp_get_thread_num() == 0)
                border[outer] = 1; /* CITE */
#pragma omp barrier
            if (omp_get_thread_num() == 1)
                seen[outer] = border[1 - outer]; /* CITE */
        }
    }
    printf("%d %d\n", seen[0], seen[1]);
    return 0;
}
