/*
 * ranks: 0
 * command: races
 * expect: error
 * build: -fopenmp
 * cause: Both sections write `status`. The second thread comes late, so with GCC the first runs both.
 */
#include <omp.h>
#include <stdio.h>
#include <unistd.h>

int status;

int main(void) {
#pragma omp parallel num_threads(2)
    {
        if (omp_get_thread_num() == 1)
            usleep(50000);
#pragma omp sections
        {
#pragma omp section
            status = puts("reading"); /* CITE */
#pragma omp section
            status = puts("writing"); /* CITE */
        }
    }
    return status < 0;
}
