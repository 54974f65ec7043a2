#include <array>

extern "C" void show(const void *address);

struct Base {
    int id;
};
struct Cell : Base {
    static int count;
    float mass;
};
int Cell::count;

namespace mesh {
Cell origin;
}

int main() {
    std::array<double, 3> point;
    show(&mesh::origin.mass);
    show(&Cell::count);
    show(&point[2]);
}
