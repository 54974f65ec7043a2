/*
 * ranks: 0
 * command: races
 * expect: clean
 * build: -fopenmp
 * cause: Nothing is wrong. Each iteration waits for those whose results it reads.
 */
enum { N = 12 };
long paths[N][N];
int trail[40], length;

int main(void) {
#pragma omp parallel for ordered schedule(dynamic) num_threads(2)
    for (int i = 0; i < 40; i++) {
#pragma omp ordered
        trail[length++] = i;
    }
    for (int i = 0; i < N; i++)
        paths[i][0] = paths[0][i] = 1;
#pragma omp parallel for ordered(2) schedule(static, 1) num_threads(2)
    for (int i = 1; i < N; i++)
        for (int j = 1; j < N; j++) {
#pragma omp ordered depend(sink : i - 1, j) depend(sink : i, j - 1)
            paths[i][j] = paths[i - 1][j] + paths[i][j - 1];
#pragma omp ordered depend(source)
        }
    return trail[39] != 39 || paths[N - 1][N - 1] != 705432;
}
