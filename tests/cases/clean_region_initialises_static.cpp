/*
 * ranks: 0
 * command: races
 * expect: clean
 * build: -fopenmp -g0
 * cause: Nothing is wrong. A nested region fills a static table, which a late thread finds ready.
 *        Without source, its look at the guard cannot be told from a plain load.
 */
#include <omp.h>
#include <unistd.h>
#include <vector>

static std::vector<long double> squares() {
    std::vector<long double> table(100);
#pragma omp parallel for
    for (int i = 0; i < 100; i++)
        table[i] = i * i;
    return table;
}

static int square(int root) {
    static const std::vector<long double> table = squares();
    return table[root];
}

int main() {
    int sum = 0;
#pragma omp parallel num_threads(2) reduction(+ : sum)
    {
        usleep(100000 * omp_get_thread_num());
        sum += square(3);
    }
    return sum != 18;
}
