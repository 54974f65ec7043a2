/*
 * ranks: 0
 * command: races
 * expect: error
 * build: -pthread
 * cause: A thread that was started before `main` counts, and so does `main`.
 */
#include <thread>

int ticks;

static void tick() {
    ticks++; /* CITE */
}

std::thread ticker(tick);

int main() {
    ticks += 2; /* CITE */
    ticker.join();
}
