#define _GNU_SOURCE
#include <link.h>
#include <stdio.h>

static int bias_of_first(struct dl_phdr_info *object, size_t size, void *bias) {
    *(size_t *)bias = object->dlpi_addr;
    return 1;
}

/* Prints the file address of the call that reached it. */
void mark(void) {
    size_t bias;
    dl_iterate_phdr(bias_of_first, &bias);
    printf("%zu\n", (size_t)__builtin_return_address(0) - 1 - bias);
}
