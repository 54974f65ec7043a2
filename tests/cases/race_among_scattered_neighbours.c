/*
 * ranks: 0
 * command: races
 * expect: error
 * build: -fopenmp
 * cause: One thread writes every other element out of order, singly and in short loops. Another reads just the last
 *        byte of one that is written late, when its page has long been a patchwork.
 */
#include <omp.h>

enum { SIZE = 1 << 14, ROW = 3, STEP = 2731 };
typedef struct {
    long parts[3];
} Wide;

char chars[SIZE], char_rows[SIZE][ROW];
int ints[SIZE], int_rows[SIZE][ROW];
double doubles[SIZE], double_rows[SIZE][ROW];
Wide wides[SIZE], wide_rows[SIZE][ROW];
volatile int row = ROW;

/* The squares keep the distances from repeating. */
static unsigned place(unsigned turn) { return 2 * (turn * (turn + 1) / 2 * STEP % (SIZE / 2)); }

static void scatter(int columns) {
    for (unsigned turn = 0; turn < SIZE / 2; turn++) {
        const unsigned index = place(turn);
        const Wide wide = {{turn, turn, turn}};
        chars[index] = turn; /* CITE */
        ints[index] = turn; /* CITE */
        doubles[index] = turn; /* CITE */
        wides[index] = wide; /* CITE */
        for (int column = 0; column < columns; column++)
            char_rows[index][column] = turn + column; /* CITE */
        for (int column = 0; column < columns; column++)
            int_rows[index][column] = turn; /* CITE */
        for (int column = 0; column < columns; column++)
            double_rows[index][column] = turn; /* CITE */
        for (int column = 0; column < columns; column++)
            wide_rows[index][column] = wide; /* CITE */
    }
}

#define LAST_BYTE(array) ((volatile char *)&array[place(SIZE / 2 - 100) + 1])[-1]

int main(void) {
    int sum = 0;
#pragma omp parallel num_threads(2)
    if (omp_get_thread_num() == 0) {
        scatter(row);
    } else {
        sum += LAST_BYTE(chars); /* CITE */
        sum += LAST_BYTE(ints); /* CITE */
        sum += LAST_BYTE(doubles); /* CITE */
        sum += LAST_BYTE(wides); /* CITE */
        sum += LAST_BYTE(char_rows); /* CITE */
        sum += LAST_BYTE(int_rows); /* CITE */
        sum += LAST_BYTE(double_rows); /* CITE */
        sum += LAST_BYTE(wide_rows); /* CITE */
    }
    return 0;
}
