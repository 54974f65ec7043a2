/*
 * ranks: 0
 * command: races
 * expect: error
 * build: -pthread
 * cause: One member is set only after the release that publishes the object.
 */
#include <atomic>
#include <cstdio>
#include <thread>

struct Mesh {
    long cells, faces;
} mesh;
std::atomic<Mesh *> published;

static void build() {
    mesh.cells = 8; // SPARE
    published.store(&mesh, std::memory_order_release);
    mesh.faces = 36; // CITE
}

int main() {
    std::thread builder(build);
    Mesh *seen;
    while (!(seen = published.load(std::memory_order_acquire)))
        std::this_thread::yield();
    std::printf("%ld\n", seen->cells); // SPARE
    std::printf("%ld\n", seen->faces); // CITE
    builder.join();
}
