/*
 * ranks: 0
 * command: races
 * expect: clean
 * build: -fopenmp
 * cause: Nothing is wrong. Two threads own the elements of each array in an irregular pattern, and visit theirs out of
 *        order, singly and in short loops. One byte too many on either side would be the other's.
 */
#include <omp.h>

enum { SIZE = 1 << 14, ROW = 3, STEP = 2731 };
typedef struct {
    long parts[3];
} Wide;

static int owner(unsigned index) { return index * 2654435761u >> 13 & 1; }

#define VISIT(Type, value)                                                                                             \
    Type single_##Type[SIZE], rows_##Type[SIZE][ROW];                                                                  \
    void visit_##Type(int self, int row) {                                                                             \
        for (unsigned turn = 0; turn < SIZE; turn++) {                                                                 \
            const unsigned index = turn * STEP % SIZE;                                                                 \
            if (owner(index) != self)                                                                                  \
                continue;                                                                                              \
            single_##Type[index] = value;                                                                              \
            for (int column = 0; column < row; column++)                                                               \
                rows_##Type[index][column] = value;                                                                    \
        }                                                                                                              \
    }

VISIT(char, turn + row)
VISIT(int, turn)
VISIT(double, turn)
VISIT(Wide, ((Wide){{turn, self, row}}))

volatile int row = ROW;

int main(void) {
#pragma omp parallel num_threads(2)
    {
        const int self = omp_get_thread_num();
        visit_char(self, row);
        visit_int(self, row);
        visit_double(self, row);
        visit_Wide(self, row);
    }
    return 0;
}
