extern "C" void mark();

namespace grid {
namespace {
template <typename T> struct Halo {
    __attribute__((noinline)) void exchange(const T &) {
        mark(); // in exchange
        __asm__ volatile("");
    }
};
}
}

int main() { grid::Halo<double>().exchange(1); }
