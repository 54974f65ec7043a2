/*
 * ranks: 0
 * command: races
 * expect: clean
 * build: -fopenmp
 * cause: Nothing is wrong. Barriers order all that is shared, and static loops of one shape give each thread the same
 *   indices.
 */
#include <omp.h>

enum { N = 600 };
int a[N], b[N], c[N], scale, offset, halves[2], wrong;

int main(void) {
    int last = 0, start = 3;
#pragma omp parallel num_threads(3) firstprivate(start)
    {
        int broadcast;
#pragma omp single
        scale = 2;
#pragma omp single copyprivate(broadcast)
        broadcast = start + scale;
#pragma omp master
        offset = 1;
#pragma omp barrier
#pragma omp for schedule(static) nowait
        for (int i = 0; i < N; i++)
            a[i] = scale * i + offset;
#pragma omp for schedule(static)
        for (int i = 0; i < N; i++)
            b[i] = a[i] + broadcast;
#pragma omp for schedule(guided) lastprivate(last)
        for (int i = 0; i < N; i++)
            last = c[i] = b[N - 1 - i];
#pragma omp for collapse(2) schedule(dynamic, 7)
        for (int i = 0; i < 20; i++)
            for (int j = 0; j < 30; j++)
                a[30 * i + j] = c[20 * j + i];
#pragma omp sections
        {
#pragma omp section
            halves[0] = a[0];
#pragma omp section
            halves[1] = a[N - 1];
        }
#pragma omp single nowait
        wrong = halves[0] + halves[1] != 2 * (N - 1) + 12;
    }
#pragma omp parallel for simd num_threads(2) if (wrong == 0)
    for (int i = 0; i < N; i++)
        b[i] -= c[N - 1 - i];
    return wrong || last != 6 || b[N / 2] != 0;
}
