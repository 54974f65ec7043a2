/*
 * ranks: 0
 * command: races
 * expect: warning
 * build: -fopenmp -O3
 * cause: Nothing is wrong. The vectorised loops load their neighbours' elements too, and drop them.
 *        That is worth a warning at most.
 */
enum { SIZE = 4096 };
struct {
    float x, y;
} points[SIZE];
float doubled[SIZE];
double grid[130][130];
int size = SIZE;

int main(void) {
#pragma omp parallel sections num_threads(2)
    {
        for (int i = 0; i < size; i++)
            doubled[i] = 2 * points[i].x;
#pragma omp section
        for (int i = 0; i < size; i++)
            points[i].y = i;
    }
    for (int colour = 0; colour < 2; colour++)
#pragma omp parallel for num_threads(2)
        for (int i = 1; i < 129; i++)
            for (int j = 1 + (i + colour) % 2; j < 129; j += 2)
                grid[i][j] = (grid[i - 1][j] + grid[i + 1][j] + grid[i][j - 1] + grid[i][j + 1]) / 4;
    return 0;
}
