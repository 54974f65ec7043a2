/*
 * ranks: 2
 * command: check
 * expect: clean
 * cause: Struct datatypes skip members, lead to other variables, and meet unions, complex pairs and base classes.
 */
#include <complex>
#include <cstdlib>
#include <mpi.h>
#include <vector>

struct Header {
    int length;
    double time;
};

struct Mixed {
    int kind;
    union {
        long whole;
        double real;
    } value;
    std::complex<double> phase;
    char bytes[8];
    long halves;
};

struct Base {
    Base() : weight(0), id(0) {}
    double weight;
    int id;
};

struct Derived : Base {
    int in_the_padding = 0;
};

struct Member {
    const void *address;
    int count;
    MPI_Datatype type;
};

static MPI_Datatype describe(const std::vector<Member> &members, MPI_Aint extent) {
    std::vector<int> counts;
    std::vector<MPI_Aint> offsets;
    std::vector<MPI_Datatype> types;
    MPI_Aint first, address;
    MPI_Get_address(members[0].address, &first);
    for (const Member &member : members) {
        MPI_Get_address(member.address, &address);
        counts.push_back(member.count);
        offsets.push_back(address - first);
        types.push_back(member.type);
    }
    MPI_Datatype packed, resized;
    MPI_Type_create_struct((int)members.size(), counts.data(), offsets.data(), types.data(), &packed);
    MPI_Type_create_resized(packed, 0, extent, &resized);
    MPI_Type_free(&packed);
    MPI_Type_commit(&resized);
    return resized;
}

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    static Mixed mixed[3];
    MPI_Datatype type = describe({{&mixed->kind, 1, MPI_INT},
                                  {&mixed->value, 1, MPI_DOUBLE},
                                  {&mixed->phase, 2, MPI_DOUBLE},
                                  {mixed->bytes, 2, MPI_FLOAT},
                                  {&mixed->halves, 2, MPI_INT}},
                                 sizeof(Mixed));
    MPI_Bcast(mixed, 3, type, 0, MPI_COMM_WORLD);
    MPI_Bcast(&mixed[1], 2, type, 0, MPI_COMM_WORLD);
    MPI_Type_free(&type);

    std::vector<Derived> derived(3);
    type = describe({{&derived[0].weight, 1, MPI_DOUBLE}, {&derived[0].in_the_padding, 1, MPI_INT}}, sizeof(Derived));
    MPI_Bcast(derived.data(), 3, type, 0, MPI_COMM_WORLD);
    MPI_Type_free(&type);

    const int stride = sizeof(Header) + 2 * sizeof(float);
    Header *header = (Header *)calloc(2, stride);
    type = describe({{&header->length, 1, MPI_INT}, {&header->time, 1, MPI_DOUBLE}, {header + 1, 2, MPI_FLOAT}},
                    stride);
    MPI_Bcast(header, 2, type, 0, MPI_COMM_WORLD);
    MPI_Type_free(&type);
    type = describe({{&header->length, 1, MPI_INT}, {&header->time, 1, MPI_DOUBLE}}, stride);
    MPI_Bcast(header, 2, type, 0, MPI_COMM_WORLD);
    MPI_Type_free(&type);
    free(header);
    MPI_Finalize();
    return 0;
}
