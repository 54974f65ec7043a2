/*
 * ranks: 0
 * command: races
 * expect: error
 * build: -fopenmp
 * cause: Each cell reads the one above and to the right, but waits only for the one above.
 */
#include <stdio.h>

enum { N = 20 };
double grid[N][N + 1];

int main(void) {
#pragma omp parallel for ordered(2) schedule(static, 1) num_threads(2)
    for (int i = 1; i < N; i++)
        for (int j = 0; j < N; j++) {
#pragma omp ordered depend(sink : i - 1, j)
            grid[i][j] = grid[i - 1][j + 1] + 1; /* CITE */
#pragma omp ordered depend(source)
        }
    printf("%g\n", grid[N - 1][0]);
    return 0;
}
