/* Addresses that come from data. */
#include "kernels.h"

struct matrix {
    int rows, *starts, *columns;
    double *values;
};

/* Symmetric and diagonally dominant. Each row's entries lie at scattered distances that vary along the band. */
static struct matrix sparse_matrix(int rows) {
    enum { PAIRS = 7, WIDTH = 2 * PAIRS + 1 };
    struct matrix matrix = {rows, zeroed(rows + 1, sizeof(int)), zeroed((size_t)rows * WIDTH, sizeof(int)),
                            zeroed((size_t)rows * WIDTH, sizeof(double))};
#pragma omp parallel for
    for (int row = 0; row < rows; row++) {
        int entry = row * WIDTH;
        matrix.starts[row + 1] = entry + WIDTH;
        matrix.columns[entry] = row;
        matrix.values[entry++] = 2 * PAIRS + 0.01;
        for (int k = 0; k < 2 * PAIRS; k++, entry++) {
            /* Within a block of 4,096 rows, this pairs them off. */
            const int mask = 1 + random_at(row / 4096 * WIDTH + k) % 4095;
            matrix.columns[entry] = row ^ mask;
            matrix.values[entry] = -1;
        }
    }
    return matrix;
}

double conjugate_gradients(void) {
    const int n = 80 * 4096;
    const struct matrix a = sparse_matrix(n);
    double *x = zeroed(n, sizeof *x), *r = zeroed(n, sizeof *r), *p = zeroed(n, sizeof *p), *q = zeroed(n, sizeof *q);
    double residual = 0, sum = 0;
#pragma omp parallel for reduction(+ : residual)
    for (int i = 0; i < n; i++) {
        p[i] = r[i] = fraction_at(i);
        residual += r[i] * r[i];
    }
    for (int step = 0; step < 55; step++) {
        double curvature = 0, next = 0;
#pragma omp parallel for reduction(+ : curvature)
        for (int i = 0; i < n; i++) {
            double product = 0;
            for (int entry = a.starts[i]; entry < a.starts[i + 1]; entry++)
                product += a.values[entry] * p[a.columns[entry]];
            q[i] = product;
            curvature += p[i] * product;
        }
        const double length = residual / curvature;
#pragma omp parallel for reduction(+ : next)
        for (int i = 0; i < n; i++) {
            x[i] += length * p[i];
            r[i] -= length * q[i];
            next += r[i] * r[i];
        }
#pragma omp parallel for
        for (int i = 0; i < n; i++)
            p[i] = r[i] + next / residual * p[i];
        residual = next;
    }
    for (int i = 0; i < n; i++)
        sum += x[i];
    return sum;
}

struct atom {
    double position[3], velocity[3], force[3];
    int next_in_cell;
};

enum { CELLS = 70 };

static int cell_at(int x, int y, int z) { return (x * (CELLS + 2) + y) * (CELLS + 2) + z; }

/* Cells have edges of length 1, and there is an empty layer of them all round. */
static int layer_of(double coordinate) {
    return coordinate < 0 ? 1 : coordinate >= CELLS ? CELLS : 1 + (int)coordinate;
}

static void add_repulsion(struct atom *atom, const struct atom *other) {
    double distance[3], square = 0;
    for (int axis = 0; axis < 3; axis++) {
        distance[axis] = atom->position[axis] - other->position[axis];
        square += distance[axis] * distance[axis];
    }
    for (int axis = 0; square < 1 && axis < 3; axis++)
        atom->force[axis] += (1 - square) * distance[axis];
}

/* Soft spheres in an array of structures, with linked lists of each cell's atoms. */
double molecular_dynamics(void) {
    const int count = 2 * CELLS * CELLS * CELLS, cells = cell_at(CELLS + 2, 0, 0);
    struct atom *atoms = zeroed(count, sizeof *atoms);
    int *first = zeroed(cells, sizeof *first);
    double energy = 0;
#pragma omp parallel for
    for (int i = 0; i < count; i++) {
        const int site[3] = {i / 2 / CELLS / CELLS, i / 2 / CELLS % CELLS, i / 2 % CELLS};
        for (int axis = 0; axis < 3; axis++)
            atoms[i].position[axis] = site[axis] + 2 * fraction_at(3 * i + axis) - 0.5;
    }
    for (int cell = 0; cell < cells; cell++)
        first[cell] = -1;
    for (int i = 0; i < count; i++) {
        const double *at = atoms[i].position;
        int *head = &first[cell_at(layer_of(at[0]), layer_of(at[1]), layer_of(at[2]))];
        atoms[i].next_in_cell = *head;
        *head = i;
    }
#pragma omp parallel
    {
#pragma omp for
        for (int i = 0; i < count; i++) {
            const double *at = atoms[i].position;
            const int corner = cell_at(layer_of(at[0]) - 1, layer_of(at[1]) - 1, layer_of(at[2]) - 1);
            for (int near = 0; near < 27; near++) {
                const int cell = corner + cell_at(near / 9, near / 3 % 3, near % 3);
                for (int j = first[cell]; j >= 0; j = atoms[j].next_in_cell)
                    add_repulsion(&atoms[i], &atoms[j]);
            }
        }
#pragma omp for reduction(+ : energy)
        for (int i = 0; i < count; i++)
            for (int axis = 0; axis < 3; axis++) {
                atoms[i].velocity[axis] += 0.01 * atoms[i].force[axis];
                atoms[i].position[axis] += 0.01 * atoms[i].velocity[axis];
                energy += atoms[i].velocity[axis] * atoms[i].velocity[axis];
            }
    }
    return energy;
}

/* Level by level, bottom-up: a vertex joins if one of its neighbours is in the frontier. */
double breadth_first_search(void) {
    const long vertices = 2000000, degree = 6;
    int *neighbours = zeroed(vertices * degree, sizeof *neighbours), *depths = zeroed(vertices, sizeof *depths);
    char *frontier = zeroed(vertices, 1), *next = zeroed(vertices, 1);
    long total = 0;
#pragma omp parallel for
    for (long edge = 0; edge < vertices * degree; edge++)
        neighbours[edge] = random_at(edge) % vertices;
    depths[0] = frontier[0] = 1;
    for (long depth = 2, joined = 1; joined > 0; depth++) {
        joined = 0;
#pragma omp parallel for schedule(dynamic, 1024) reduction(+ : joined)
        for (long vertex = 0; vertex < vertices; vertex++) {
            next[vertex] = 0;
            for (long edge = vertex * degree; !depths[vertex] && edge < (vertex + 1) * degree; edge++)
                if (frontier[neighbours[edge]]) {
                    depths[vertex] = depth;
                    next[vertex] = 1;
                    joined++;
                }
        }
        char *latest = next;
        next = frontier;
        frontier = latest;
        total += depth * joined;
    }
    return total;
}
