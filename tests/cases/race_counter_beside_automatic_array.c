/*
 * ranks: 0
 * command: races
 * expect: error
 * build: -fopenmp
 * says: fix: a loop-carried dependence: each iteration uses the `kept`
 * cause: All threads append through one counter, beside arrays of variable length.
 */
#include <stdio.h>

int main(int argc, char **argv) {
    int n = 1000 * argc, kept = 0;
    int in[n], out[n];
    for (int i = 0; i < n; i++)
        in[i] = out[i] = i;
#pragma omp parallel for num_threads(2)
    for (int i = 0; i < n; i++)
        out[kept++] = in[i]; /* CITE */
    printf("%d\n", n > 0 ? out[0] : 0);
    return 0;
}
