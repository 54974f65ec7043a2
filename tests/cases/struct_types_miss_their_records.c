/*
 * ranks: 2
 * command: check
 * expect: error
 * code: buffer-type buffer-type buffer-type
 * says: expects MPI_DOUBLE at byte 4, where there is padding
 * says: MPI_Type_create_resized
 * says: which is long int
 * cause: Three struct datatypes forget the padding, a last member, and that a member is a long.
 */
#include <mpi.h>
#include <stddef.h>
#include <stdlib.h>

typedef struct {
    int id;
    double mass;
    double scratch;
    long cell;
} Particle;

static MPI_Datatype pair(MPI_Datatype second, MPI_Aint offset) {
    MPI_Datatype type;
    MPI_Type_create_struct(2, (int[]){1, 1}, (MPI_Aint[]){0, offset}, (MPI_Datatype[]){MPI_INT, second}, &type);
    MPI_Type_commit(&type);
    return type;
}

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    static Particle one;
    Particle *volatile many = calloc(4, sizeof(Particle));
    MPI_Datatype unpadded = pair(MPI_DOUBLE, sizeof(int));
    MPI_Datatype unresized = pair(MPI_DOUBLE, offsetof(Particle, mass));
    MPI_Datatype narrow = pair(MPI_INT, offsetof(Particle, cell));
    MPI_Bcast(&one, 1, unpadded, 0, MPI_COMM_WORLD);  /* CITE */
    MPI_Bcast(many, 1, unresized, 0, MPI_COMM_WORLD); /* SPARE */
    MPI_Bcast(many, 4, unresized, 0, MPI_COMM_WORLD); /* CITE */
    MPI_Bcast(&one, 1, narrow, 0, MPI_COMM_WORLD);    /* CITE */
    MPI_Type_free(&unpadded);
    MPI_Type_free(&unresized);
    MPI_Type_free(&narrow);
    free(many);
    MPI_Finalize();
    return 0;
}
