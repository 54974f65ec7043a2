void show(const void *address, ...);

typedef struct {
    int id;
    double position[3];
} particle;

float grid[4][5];
static particle tracer;
static struct {
    int length;
    int items[];
} list = {2, {1, 2}};

static inline void inlined(void) {
    short halo[6];
    show(&halo[1]);
}

__attribute__((noinline)) static void pushes_arguments(int n) {
    double before[2], pushed[3], after[2];
    show(pushed, before, after, n, n, n, n, n, n, n);
}

__attribute__((noinline)) static void inlines(void) { inlined(); }

int main(int argc, char **argv) {
    static long counter;
    particle local;
    union {
        int whole;
        float real;
    } either;
    double *pointer = 0;
    show(&grid[1][2]);
    show(&tracer.position);
    show(&counter);
    show(list.items);
    show(&local.position[1]);
    show(&either);
    show(&pointer);
    inlines();
    pushes_arguments(argc);
    return argv == 0;
}
