/* Calls the routines that a threaded BLAS spreads over its threads in different ways, and prints a result of each. */
#include <stdio.h>

void dgemm_(const char *, const char *, const int *, const int *, const int *, const double *, const double *,
            const int *, const double *, const int *, const double *, double *, const int *);
void dgesv_(const int *, const int *, double *, const int *, int *, double *, const int *, int *);
void dpotrf_(const char *, const int *, double *, const int *, int *);
void dsyev_(const char *, const char *, const int *, double *, const int *, double *, double *, const int *, int *);

enum { N = 500, ROOM = 64 * N };
static double matrix[N * N], square[N * N], vectors[N * N], solution[N], values[N], work[ROOM];
static int pivots[N];

int main(void) {
    const int n = N, one_column = 1, room = ROOM;
    const double one = 1, zero = 0;
    int failures[3];
    for (long i = 0; i < N * N; i++)
        matrix[i] = i * 7919 % 1009 / 1009.0 + (i % (N + 1) == 0 ? 5 : 0);
    for (int i = 0; i < N; i++)
        solution[i] = i;
    dgemm_("N", "T", &n, &n, &n, &one, matrix, &n, matrix, &n, &zero, square, &n);
    for (long i = 0; i < N * N; i++)
        vectors[i] = square[i];
    dgesv_(&n, &one_column, matrix, &n, pivots, solution, &n, &failures[0]);
    dpotrf_("L", &n, square, &n, &failures[1]);
    dsyev_("V", "L", &n, vectors, &n, values, work, &room, &failures[2]);
    printf("%a\n%a\n%a\n", solution[5], square[N * N - 1], values[3]);
    return failures[0] || failures[1] || failures[2];
}
