/*
 * ranks: 0
 * command: races
 * expect: clean
 * build: -fopenmp
 * cause: Nothing is wrong. The threads' bytes, members and ranges touch or interleave, and never overlap.
 */
#include <omp.h>
#include <string.h>

enum { THREADS = 3, PART = 1001 };
char interleaved[THREADS * PART], parts[THREADS * PART], copies[THREADS * PART], words[THREADS][5];
struct __attribute__((packed)) {
    char mark;
    short count;
    double mass;
} particles[PART];
size_t part = PART;

int main(void) {
#pragma omp parallel num_threads(THREADS)
    {
        const int self = omp_get_thread_num();
        char *mine = parts + self * part;
        for (int i = self; i < THREADS * PART; i += THREADS)
            interleaved[i] = 1;
        for (int i = 0; i < PART; i++)
            if (self == 0)
                particles[i].mark = 1;
            else if (self == 1)
                particles[i].count = 2;
            else
                particles[i].mass = 3;
        memset(mine, 'a' + self, part - 1);
        memmove(mine + 1, mine, part - 2);
        mine[part - 1] = 0;
        /* The library's routines read whole vectors, beyond the end of the string. */
        strcpy(words[self], mine + strlen(mine) - 4);
        memcpy(copies + self * part, mine, part);
        for (size_t i = 0; i < part; i++)
            mine[i] ^= 1;
    }
    return strcmp(words[2], "cccc") != 0 || copies[PART] != 'b' || particles[PART - 1].count != 2;
}
