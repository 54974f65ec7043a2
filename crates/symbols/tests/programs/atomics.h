/* Only macros, so the line table does not list it. */
#define ACQUIRE(place) __atomic_load_n(&(place), __ATOMIC_ACQUIRE)
#define PRAGMA(text) _Pragma(#text)
#define ATOMIC_WRITE _Pragma("omp atomic write")
#define ATOMIC_MASS(index) (12 * (index))
