/*
 * ranks: 0
 * command: races
 * expect: clean
 * build: -fopenmp
 * cause: Nothing is wrong. Unrelated tasks get the same stack slots and the same blocks for their private copies.
 */
struct options {
    int values[20];
};

__attribute__((noinline)) static void fill(int *values, int count, int value) {
    for (int i = 0; i < count; i++)
        values[i] = value;
}

static int fibonacci(int n) {
    int left, right, scratch[16];
    fill(scratch, 16, n);
    if (n < 2)
        return scratch[15];
#pragma omp task shared(left) final(n < 6)
    left = fibonacci(n - 1);
#pragma omp task shared(right) untied
    right = fibonacci(n - 2);
#pragma omp taskwait
    return left + right;
}

int results[200];

int main(void) {
    int number = 0;
#pragma omp parallel num_threads(2)
#pragma omp single
    {
        struct options options = {{0}};
        number = fibonacci(13);
        for (int i = 0; i < 200; i++) {
            fill(options.values, 20, i);
#pragma omp task firstprivate(options)
            {
                fill(options.values, 10, 1);
                results[i] = options.values[0] + options.values[19];
            }
        }
    }
    return number != 233 || results[199] != 200;
}
