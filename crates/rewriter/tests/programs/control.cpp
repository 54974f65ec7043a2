// Functions that leave the straight path. Each returns a number that depends on all that it has done.
#include <cerrno>
#include <csetjmp>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <dlfcn.h>
#include <execinfo.h>
#include <pthread.h>
#include <stdexcept>

namespace {
struct Counted {
    long *count;
    ~Counted() { ++*count; }
};

__attribute__((noinline)) void descend(long depth, long *count, void (*at_bottom)()) {
    Counted counted{count};
    if (depth == 0) at_bottom();
    else descend(depth - 1, count, at_bottom);
}

struct Shape {
    virtual long corners() const { return 0; }
};
struct Square : Shape {
    long corners() const override { return 4; }
};

thread_local sigjmp_buf way_out;
} // namespace

extern "C" {
long exceptions(long n) {
    long count = 0;
    for (long depth = 0; depth < n; depth++) {
        try {
            descend(depth, &count, [] { throw std::runtime_error("bottom"); });
        } catch (const std::exception &error) {
            count += error.what()[0] * depth;
        }
    }
    return count;
}

long long_jumps(long n) {
    volatile long turns = 0;
    sigsetjmp(way_out, 0);
    turns = turns + 1;
    if (turns < n) siglongjmp(way_out, 1);
    return turns;
}

long switches(long n) {
    volatile unsigned long value = 1;
    for (long i = 0; i < n; i++) {
        switch ((value + i) % 7) {
        case 0: value = value + 3; break;
        case 1: value = value * 5; break;
        case 2: value = value ^ 0x55; break;
        case 3: value = value / 3; break;
        case 4: value = value + labs(i - 9); break;
        case 5: value = value << 1; break;
        default: value = value + 11;
        }
    }
    return (long)value;
}

long virtual_calls(long n) {
    const Shape shape{};
    const Square square{};
    const Shape *volatile shapes[] = {&shape, &square};
    long sum = 0;
    for (long i = 0; i < n; i++) sum += shapes[i % 2]->corners();
    return sum;
}

long library_calls(long n) {
    char text[64];
    errno = 1234;
    snprintf(text, sizeof text, "%.1f", (double)n * 2.5);
    return (long)strtod(text, nullptr) + errno;
}

// Only this library's own scope has it.
long own_symbol(long n) { return (long)dlsym(RTLD_DEFAULT, "switches") + n; }

long exit_thread(long *count) {
    descend(3, count, [] { pthread_exit(nullptr); });
    return 0;
}

long trace(void **frames) { return backtrace(frames, 64) + 1000; }

// A handler for SIGPROF interrupts this at any instruction.
long churn(unsigned long *table, long n) {
    unsigned long state = 1;
    for (long i = 0; i < n; i++) {
        state = state * 6364136223846793005UL + table[state >> 54];
        table[(state >> 40) % 1024] += state > 1UL << 63 ? i : switches(1);
    }
    return (long)state;
}
}
