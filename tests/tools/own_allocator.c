/* A user's preloaded allocator, whose blocks glibc's `free` would choke on. It never reuses memory. */
#include <errno.h>
#include <stdatomic.h>
#include <stdint.h>
#include <string.h>

static _Alignas(4096) char arena[1 << 30];
static atomic_size_t used;

void *memalign(size_t alignment, size_t size) {
    alignment = alignment < 16 ? 16 : alignment;
    size_t room = (size < 16 ? 16 : size) + 2 * alignment;
    size_t offset = atomic_fetch_add(&used, room);
    if (size > sizeof arena || offset + room > sizeof arena)
        return NULL;
    size_t *block = (size_t *)(((uintptr_t)arena + offset + 2 * alignment) & ~(alignment - 1));
    block[-1] = size;
    return block;
}

void *aligned_alloc(size_t alignment, size_t size) { return memalign(alignment, size); }
void *malloc(size_t size) { return memalign(16, size); }
void *calloc(size_t count, size_t size) { return memalign(16, count * size); }
void free(void *block) {}

int posix_memalign(void **block, size_t alignment, size_t size) {
    return (*block = memalign(alignment, size)) ? 0 : ENOMEM;
}

void *realloc(void *old, size_t size) {
    size_t had = old ? ((size_t *)old)[-1] : 0;
    /* Every block has room for 16 bytes. */
    if (old && size <= 16) {
        ((size_t *)old)[-1] = size;
        return old;
    }
    void *block = memalign(16, size);
    return block && old ? memcpy(block, old, had < size ? had : size) : block;
}
