/*
 * ranks: 2
 * command: check
 * expect: clean
 * build: -O2
 * cause: Unions, pools, work arrays, complex pairs, like members, flexible members and shared slots.
 */
#include <complex.h>
#include <mpi.h>
#include <stdlib.h>

struct list {
    int length;
    int items[];
};

static double work[64];

static void share(void *data, int count, MPI_Datatype type) { MPI_Bcast(data, count, type, 0, MPI_COMM_WORLD); }

static void slots(void) {
    {
        int few[16] = {0};
        MPI_Bcast(few, 16, MPI_INT, 0, MPI_COMM_WORLD);
    }
    {
        double many[64] = {0};
        MPI_Bcast(many, 64, MPI_DOUBLE, 0, MPI_COMM_WORLD);
    }
    { MPI_Bcast((float[200]){0}, 200, MPI_FLOAT, 0, MPI_COMM_WORLD); }
    long later[8] = {0};
    MPI_Bcast(later, 8, MPI_LONG, 0, MPI_COMM_WORLD);
}

static void joined_variables(void) {
    static int first, second;
    int lengths[2] = {1, 1};
    MPI_Aint places[2];
    MPI_Datatype both;
    MPI_Get_address(&first, &places[0]);
    MPI_Get_address(&second, &places[1]);
    MPI_Type_create_hindexed(2, lengths, places, MPI_INT, &both);
    MPI_Type_commit(&both);
    MPI_Bcast(MPI_BOTTOM, 1, both, 0, MPI_COMM_WORLD);
    MPI_Type_free(&both);
}

int main(int argc, char **argv) {
    union {
        int whole;
        double real;
    } either = {0};
    _Alignas(double) char pool[64] = {0};
    double complex wave[4] = {0};
    double pairs[8] = {0}, varying[argc + 3];
    unsigned mask = 0;
    struct {
        int id;
        float x, y, z;
    } point = {0};
    struct {
        double step;
        int count, mode;
    } settings = {0};
    int *indices = (void *)(work + 8);
    struct list *list = calloc(1, sizeof *list + 5 * sizeof(int));

    MPI_Init(&argc, &argv);
    MPI_Bcast(&either, 1, MPI_DOUBLE, 0, MPI_COMM_WORLD);
    MPI_Bcast(pool, 8, MPI_DOUBLE, 0, MPI_COMM_WORLD);
    MPI_Bcast(wave, 8, MPI_DOUBLE, 0, MPI_COMM_WORLD);
    MPI_Bcast(pairs, 4, MPI_C_DOUBLE_COMPLEX, 0, MPI_COMM_WORLD);
    MPI_Bcast(pairs, sizeof pairs, MPI_BYTE, 0, MPI_COMM_WORLD);
    MPI_Bcast(&mask, 1, MPI_INT, 0, MPI_COMM_WORLD);
    MPI_Bcast(&point.x, 3, MPI_FLOAT, 0, MPI_COMM_WORLD);
    MPI_Bcast(&settings, sizeof settings / sizeof(int), MPI_INT, 0, MPI_COMM_WORLD);
    MPI_Bcast(indices, 10, MPI_INT, 0, MPI_COMM_WORLD);
    MPI_Bcast(work, 10, MPI_INT, 0, MPI_COMM_WORLD);
    share(work, 64, MPI_INT);
    MPI_Bcast(list, 6, MPI_INT, 0, MPI_COMM_WORLD);
    MPI_Allgather(pairs, 2, MPI_DOUBLE, varying, 2, MPI_DOUBLE, MPI_COMM_WORLD);
    slots();
    joined_variables();
    free(list);
    MPI_Finalize();
    return 0;
}
