/*
 * ranks: 0
 * command: races
 * expect: clean
 * build: -fopenmp
 * cause: Nothing is wrong. Chunks and tasks use thread-local variables, blocks that only those point to, and `errno`.
 */
#include <errno.h>
#include <stdlib.h>

enum { N = 100 };
int seed = 1, calls;
long *buffer;
#pragma omp threadprivate(seed, calls, buffer)
static _Thread_local long parsed;
int overflows[N];

static int overflows_long(const char *digits) {
    if (!buffer)
        buffer = calloc(4, sizeof *buffer);
    errno = 0;
    parsed = strtol(digits, NULL, 10);
    buffer[calls++ % 4] = parsed % seed;
    return errno == ERANGE;
}

int main(void) {
    int total = 0;
    seed = 5;
#pragma omp parallel num_threads(3) copyin(seed)
    {
#pragma omp for schedule(dynamic)
        for (int i = 0; i < N; i++)
            overflows[i] = overflows_long("99999999999999999999");
#pragma omp single
        for (int i = 0; i < N; i++) {
#pragma omp task
            overflows[i] += overflows_long("12");
        }
    }
#pragma omp parallel num_threads(3) reduction(+ : total)
    {
        total += calls;
        free(buffer);
    }
    return total != 2 * N || overflows[N - 1] != 1;
}
