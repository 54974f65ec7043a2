/* Loops over dense arrays. */
#include "kernels.h"

static double sum_of(const double *values, long count) {
    double sum = 0;
#pragma omp parallel for reduction(+ : sum)
    for (long i = 0; i < count; i++)
        sum += values[i];
    return sum;
}

static double *random_array(long count) {
    double *values = zeroed(count, sizeof *values);
#pragma omp parallel for
    for (long i = 0; i < count; i++)
        values[i] = fraction_at(i);
    return values;
}

double matmul(void) {
    const long rows = 24000, n = 160;
    double *a = random_array(rows * n), *b = random_array(n * n), *c = zeroed(rows * n, sizeof *c);
#pragma omp parallel for
    for (long i = 0; i < rows; i++)
        for (long k = 0; k < n; k++)
            for (long j = 0; j < n; j++)
                c[i * n + j] += a[i * n + k] * b[k * n + j];
    return sum_of(c, rows * n);
}

double jacobi(void) {
    const long n = 2000;
    double *old = random_array(n * n), *new = random_array(n * n);
    for (int sweep = 0; sweep < 50; sweep++) {
#pragma omp parallel for
        for (long i = 1; i < n - 1; i++)
            for (long j = 1; j < n - 1; j++)
                new[i * n + j] =
                    0.25 * (old[(i - 1) * n + j] + old[(i + 1) * n + j] + old[i * n + j - 1] + old[i * n + j + 1]);
        double *latest = new;
        new = old;
        old = latest;
    }
    return sum_of(old, n * n);
}

/* Each row is a dynamic chunk. */
double mandelbrot(void) {
    const long n = 2600;
    double *image = zeroed(n * n, sizeof *image);
#pragma omp parallel for schedule(dynamic)
    for (long row = 0; row < n; row++)
        for (long column = 0; column < n; column++) {
            const double x0 = 3.0 * column / n - 2, y0 = 3.0 * row / n - 1.5;
            double x = 0, y = 0;
            int steps = 0;
            for (; steps < 80 && x * x + y * y < 4; steps++) {
                const double next = x * x - y * y + x0;
                y = 2 * x * y + y0;
                x = next;
            }
            image[row * n + column] = steps;
        }
    return sum_of(image, n * n);
}
