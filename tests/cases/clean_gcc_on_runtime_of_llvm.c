/*
 * ranks: 0
 * command: races
 * expect: clean
 * build: -fopenmp -l:libomp.so.5
 * cause: Nothing is wrong. The master's chunks reuse a private array, in whichever frame the runtime has called it.
 */
enum { SIZE = 100 };
int values[SIZE];

__attribute__((noinline)) static void fill(int *scratch, int value) { scratch[0] = scratch[1] = value; }

int main(void) {
#pragma omp parallel num_threads(2)
    {
        int scratch[2];
#pragma omp for schedule(monotonic : dynamic)
        for (int i = 0; i < SIZE; i++) {
            fill(scratch, i);
            values[i] = scratch[0] + scratch[1];
        }
    }
    return values[3] != 6;
}
