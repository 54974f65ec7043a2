/*
 * ranks: 0
 * command: races
 * expect: error
 * build: -fopenmp
 * says: reduction(+:
 * cause: Three totals lack a reduction. An optimiser stores them once, behind the loops, and two of them as one vector.
 */
#include <stdio.h>

enum { N = 100 };
static double a[N][N][2];

int main(int argc, char **argv) {
    double x = 0, y = 0, scale = argc;
    long count = 0;
    for (int i = 0; i < N; i++)
        for (int j = 0; j < N; j++)
            a[i][j][0] = i, a[i][j][1] = j;
    for (int step = 0; step < 2 * argc; step++) {
        scale *= 2; /* SPARE */
#pragma omp parallel for num_threads(2)
        for (int i = 0; i < N; i++)
            for (int j = 0; j < N; j++) {
                x += a[i][j][0] * scale; /* CITE */
                y += a[i][j][1] * scale; /* CITE */
                count += a[i][j][0] > 3; /* CITE */
            }
        printf("%g %g %ld\n", x, y, count); /* SPARE */
    }
    return 0;
}
