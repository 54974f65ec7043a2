/*
 * ranks: 0
 * command: races
 * expect: clean
 * build: -fopenmp
 * cause: Nothing is wrong. Teams and inner regions work on parts of their own, and `target` runs on the host.
 */
#include <omp.h>

enum { N = 240 };
int rows[2][N], totals[2];

int main(void) {
    int values[N];
    long sum = 0;
#pragma omp target teams distribute parallel for num_teams(2) thread_limit(2) map(from : values)
    for (int i = 0; i < N; i++)
        values[i] = i;
#pragma omp target map(tofrom : values) nowait depend(inout : values)
    values[0] = N;
#pragma omp taskwait
#pragma omp teams distribute num_teams(3) reduction(+ : sum)
    for (int i = 0; i < N; i++)
        sum += values[N - 1 - i];

    omp_set_max_active_levels(2);
#pragma omp parallel for num_threads(2)
    for (int outer = 0; outer < 2; outer++) {
        int total = 0;
#pragma omp parallel num_threads(2)
        {
#pragma omp for
            for (int i = 0; i < N; i++)
                rows[outer][i] = values[i];
#pragma omp for reduction(+ : total)
            for (int i = 0; i < N; i++)
                total += rows[outer][N - 1 - i];
        }
        totals[outer] = total;
    }
    return sum != N * (N + 1) / 2 || totals[0] != sum || totals[1] != sum;
}
