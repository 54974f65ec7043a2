/*
 * ranks: 0
 * command: races
 * expect: error
 * build: -fopenmp
 * cause: An atomic counter comes between the write and the read, but orders nothing.
 */
#include <omp.h>
#include <stdio.h>
#include <unistd.h>

int visits;
double result;

int main(void) {
#pragma omp parallel num_threads(2)
    {
        const int thread = omp_get_thread_num();
        if (thread == 0)
            result = 1.5; /* CITE */
        else
            usleep(30000);
#pragma omp atomic
        visits++; /* SPARE */
        if (thread == 1)
            printf("%g\n", result); /* CITE */
    }
    return 0;
}
