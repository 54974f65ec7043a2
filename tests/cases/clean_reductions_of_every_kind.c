/*
 * ranks: 0
 * command: races
 * expect: clean
 * build: -fopenmp
 * cause: Nothing is wrong. With eight threads LLVM's runtime combines in a tree, and with two by atomics.
 */
enum { N = 800 };
struct range {
    int low, high;
};

static struct range widen(struct range a, struct range b) {
    return (struct range){a.low < b.low ? a.low : b.low, a.high > b.high ? a.high : b.high};
}
#pragma omp declare reduction(widen : struct range : omp_out = widen(omp_out, omp_in)) initializer(omp_priv = {N, 0})

static int is_wrong(int threads) {
    double sum = 0;
    int largest = 0, counts[4] = {0}, members = 0, all = 1;
    struct range range = {N, 0};
#pragma omp parallel num_threads(threads) reduction(+ : members)
    {
        members++;
#pragma omp for reduction(+ : sum) nowait
        for (int i = 0; i < N; i++)
            sum += i;
#pragma omp for reduction(max : largest) reduction(&& : all) schedule(dynamic, 16)
        for (int i = 0; i < N; i++)
            largest = i > largest ? i : largest, all = all && i >= 0;
        members += sum < largest;
#pragma omp for reduction(+ : counts[:4]) reduction(widen : range) schedule(guided)
        for (int i = 0; i < N; i++)
            counts[i % 4]++, range = widen(range, (struct range){i, i});
    }
    return sum != N * (N - 1) / 2 || !all || counts[3] != N / 4 || range.high != largest || members != threads;
}

int main(void) { return is_wrong(2) || is_wrong(8); }
