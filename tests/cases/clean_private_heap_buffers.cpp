/*
 * ranks: 0
 * command: races
 * expect: clean
 * build: -fopenmp
 * cause: Nothing is wrong. Each thread keeps a growing vector for all its chunks, and each chunk and task allocates a
 *   block anew.
 */
#include <cstdlib>
#include <numeric>
#include <string>
#include <vector>

static long sum_in_new_block(int item) {
    const std::vector<long> block(32, item);
    const std::string label = "a label too long to be kept in place: " + std::to_string(item);
    return std::accumulate(block.begin(), block.end(), 0L) + (label.back() == 'x');
}

int main() {
    const int count = 200;
    std::vector<long> results(count), merged;
#pragma omp parallel num_threads(3)
    {
        std::vector<long> found;
        long *row = static_cast<long *>(std::malloc(16 * sizeof *row));
#pragma omp for schedule(dynamic, 3) nowait
        for (int i = 0; i < count; i++) {
            std::iota(row, row + 16, i);
            found.push_back(row[15]);
            results[i] = sum_in_new_block(i);
        }
        std::free(row);
#pragma omp critical
        merged.insert(merged.end(), found.begin(), found.end());
#pragma omp barrier
#pragma omp single
        for (int i = 0; i < count; i++) {
            std::vector<long> handed(8, i);
#pragma omp task firstprivate(handed)
            results[i] += sum_in_new_block(i) + handed[7];
        }
    }
    return merged.size() != count || results[count - 1] != 65 * (count - 1);
}
