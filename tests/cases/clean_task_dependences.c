/*
 * ranks: 0
 * command: races
 * expect: clean
 * build: -fopenmp
 * cause: Nothing is wrong. Dependences, `taskwait`, `taskgroup` and undeferred tasks order all that the tasks share.
 */
enum { N = 6 };
long cells[N][N], copies[2], total, deep, at_once, late;

int main(void) {
    int wrong = 0;
#pragma omp parallel num_threads(3)
    {
#pragma omp single nowait
        {
            for (int i = 1; i < N; i++)
                for (int j = 1; j < N; j++) {
#pragma omp task depend(in : cells[i - 1][j], cells[i][j - 1]) depend(out : cells[i][j])
                    cells[i][j] = cells[i - 1][j] + cells[i][j - 1] + 1;
                }
            for (int i = 0; i < 2; i++) {
#pragma omp task depend(in : cells[N - 1][N - 1])
                copies[i] = cells[N - 1][N - 1];
            }
#pragma omp task depend(inout : cells[N - 1][N - 1])
            cells[N - 1][N - 1] = copies[0] + copies[1];
            for (int i = 0; i < 4; i++) {
#pragma omp task depend(mutexinoutset : total)
                total += i;
            }
#pragma omp taskwait depend(in : total)
            wrong |= total != 6;
#pragma omp taskwait
            wrong |= cells[N - 1][N - 1] != 502;
#pragma omp taskgroup
            {
#pragma omp task
                {
#pragma omp task
                    deep = 1;
                }
            }
#pragma omp task if (0)
            at_once = deep;
            wrong |= at_once != 1;
#pragma omp task
            late = at_once;
        }
#pragma omp barrier
#pragma omp master
        wrong |= late != 1;
    }
    return wrong;
}
