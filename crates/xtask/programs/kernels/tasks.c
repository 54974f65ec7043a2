/* Recursive tasks, and tasks with dependences. */
#include "kernels.h"
#include <math.h>
#include <string.h>

static void insertion_sort(uint64_t *keys, long count) {
    for (long i = 1; i < count; i++) {
        const uint64_t key = keys[i];
        long place = i;
        for (; place > 0 && keys[place - 1] > key; place--)
            keys[place] = keys[place - 1];
        keys[place] = key;
    }
}

static void sort(uint64_t *keys, uint64_t *spare, long count) {
    const long half = count / 2;
    if (count <= 16) {
        insertion_sort(keys, count);
        return;
    }
    if (count > 2048) {
#pragma omp task
        sort(keys, spare, half);
#pragma omp task
        sort(keys + half, spare + half, count - half);
#pragma omp taskwait
    } else {
        sort(keys, spare, half);
        sort(keys + half, spare + half, count - half);
    }
    for (long left = 0, right = half, i = 0; i < count; i++)
        spare[i] = right == count || (left < half && keys[left] <= keys[right]) ? keys[left++] : keys[right++];
    memcpy(keys, spare, count * sizeof *keys);
}

double merge_sort(void) {
    const long count = 3300000;
    uint64_t *keys = zeroed(count, sizeof *keys), *spare = zeroed(count, sizeof *spare), checksum = 0;
#pragma omp parallel
    {
#pragma omp for
        for (long i = 0; i < count; i++)
            keys[i] = random_at(i);
#pragma omp single
        sort(keys, spare, count);
    }
    for (long i = 0; i < count; i += 101)
        checksum = 31 * checksum + keys[i];
    return checksum % 1000000007;
}

enum { QUEENS = 12, ROWS_WITH_TASKS = 7 };

static int is_safe(const char *columns, int row, int column) {
    for (int other = 0; other < row; other++)
        if (columns[other] == column || abs(columns[other] - column) == row - other)
            return 0;
    return 1;
}

static long placements(char *columns, int row) {
    long counts[QUEENS] = {0}, total = row == QUEENS;
    for (int column = 0; row < QUEENS && column < QUEENS; column++) {
        if (!is_safe(columns, row, column))
            continue;
        if (row >= ROWS_WITH_TASKS) {
            columns[row] = column;
            counts[column] = placements(columns, row + 1);
            continue;
        }
#pragma omp task shared(counts)
        {
            char own[QUEENS];
            memcpy(own, columns, row);
            own[row] = column;
            counts[column] = placements(own, row + 1);
        }
    }
    if (row < ROWS_WITH_TASKS) {
#pragma omp taskwait
    }
    for (int column = 0; column < QUEENS; column++)
        total += counts[column];
    return total;
}

/* 195,000 tasks of about a microsecond each, which share their parents' stacks. */
double queens(void) {
    char columns[QUEENS] = {0};
    long total = 0;
#pragma omp parallel
#pragma omp single
    total = placements(columns, 0);
    return total;
}

enum { TILE = 32, TILES = 58 };
typedef double tile[TILE][TILE];

/* Solves for the tile below a factored one, or factors a tile if both are the same. */
static void solve(tile below, tile diagonal) {
    for (int j = 0; j < TILE; j++)
        for (int i = below == diagonal ? j : 0; i < TILE; i++) {
            double rest = below[i][j];
            for (int k = 0; k < j; k++)
                rest -= below[i][k] * diagonal[j][k];
            below[i][j] = below == diagonal && i == j ? sqrt(rest) : rest / diagonal[j][j];
        }
}

static void subtract_product(tile target, tile left, tile right) {
    for (int i = 0; i < TILE; i++)
        for (int j = 0; j < TILE; j++) {
            double product = 0;
            for (int k = 0; k < TILE; k++)
                product += left[i][k] * right[j][k];
            target[i][j] -= product;
        }
}

double cholesky(void) {
    tile(*a)[TILES] = zeroed(TILES, sizeof *a);
    double trace = 0;
#pragma omp parallel
    {
#pragma omp for
        for (int i = 0; i < TILES * TILE; i++)
            for (int j = 0; j <= i; j++)
                a[i / TILE][j / TILE][i % TILE][j % TILE] = fraction_at(i * TILES * TILE + j) + (i == j) * TILES * TILE;
#pragma omp single
        for (int k = 0; k < TILES; k++) {
            for (int i = k; i < TILES; i++) {
#pragma omp task depend(in : a[k][k]) depend(inout : a[i][k])
                solve(a[i][k], a[k][k]);
            }
            for (int i = k + 1; i < TILES; i++)
                for (int j = k + 1; j <= i; j++) {
#pragma omp task depend(in : a[i][k], a[j][k]) depend(inout : a[i][j])
                    subtract_product(a[i][j], a[i][k], a[j][k]);
                }
        }
    }
    for (int i = 0; i < TILES * TILE; i++)
        trace += a[i / TILE][i / TILE][i % TILE][i % TILE];
    return trace;
}
