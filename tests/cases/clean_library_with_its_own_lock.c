/*
 * ranks: 0
 * command: races
 * expect: clean
 * build: -fopenmp
 * link: ../libraries/accumulate.c
 * cause: Nothing is wrong. The threads give a library parts of their own, and share a sum only under the library's
 *   mutex.
 */
void accumulate(double *sums, int count, double amount);
void accumulate_safely(double *sums, int count, double amount);

double rows[30][7], totals[7];

int main(void) {
#pragma omp parallel for num_threads(3) schedule(dynamic)
    for (int i = 0; i < 30; i++) {
        accumulate(rows[i], 7, i);
        accumulate_safely(totals, 7, rows[i][6]);
    }
    return totals[6] != 435;
}
