void show(const void *address);

int main(void) {
    {
        int small[16];
        show(small);
    }
    {
        double large[64];
        show(large);
    }
}
