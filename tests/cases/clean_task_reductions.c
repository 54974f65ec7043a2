/*
 * ranks: 0
 * command: races
 * expect: clean
 * build: -fopenmp
 * cause: Nothing is wrong. The tasks that one thread runs share its copy of the sum, and never at the same time.
 */
enum { N = 256 };
int squares[N];

int main(void) {
    long in_loop = 0, in_group = 0;
    int last = 0;
#pragma omp parallel num_threads(3)
#pragma omp single
    {
#pragma omp taskloop grainsize(5) lastprivate(last)
        for (int i = 0; i < N; i++)
            last = squares[i] = i * i;
#pragma omp taskloop num_tasks(20) reduction(+ : in_loop)
        for (int i = 0; i < N; i++)
            in_loop += squares[N - 1 - i];
#pragma omp taskgroup task_reduction(+ : in_group)
        for (int i = 0; i < N; i++) {
#pragma omp task in_reduction(+ : in_group)
            in_group += squares[i];
        }
    }
    return in_loop != 5559680 || in_group != in_loop || last != (N - 1) * (N - 1);
}
