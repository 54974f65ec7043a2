/*
 * ranks: 0
 * command: races
 * expect: clean
 * build: -fopenmp
 * cause: Nothing is wrong. All tasks of a loop are children of the task that meets it, also where LLVM's runtime has
 *        other tasks create them.
 */
enum { SIZE = 1000 };
int values[SIZE];

int main(void) {
    int sum = 0;
#pragma omp parallel num_threads(2)
    {
#pragma omp single
        {
#pragma omp taskloop nogroup num_tasks(300)
            for (int i = 0; i < SIZE; i++)
                values[i] = 1;
#pragma omp taskwait
            for (int i = 0; i < SIZE; i++)
                values[i]++;
        }
#pragma omp for reduction(+ : sum)
        for (int i = 0; i < SIZE; i++)
            sum += values[i];
    }
    return sum != 2 * SIZE;
}
