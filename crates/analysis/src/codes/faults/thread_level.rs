use super::Explanation;

pub const EXPLANATION: Explanation = Explanation {
    code: "thread-level",
    title: "threads call MPI in a way that the thread level forbids",
    text: "\
`MPI_Init` usually provides `MPI_THREAD_SINGLE`. With `MPI_THREAD_FUNNELED` only the thread that started MPI may
call it, and with `MPI_THREAD_SERIALIZED` any thread, but one at a time. Below `MPI_THREAD_MULTIPLE` a library
takes no locks, so a program that breaks these rules corrupts its state now and then.

    pthread_t worker;
    void *work(void *unused) { MPI_Barrier(MPI_COMM_WORLD); return unused; }
    pthread_create(&worker, NULL, work, NULL);
    pthread_join(worker, NULL);

Ask `MPI_Init_thread` for the level that the program needs, and test the level that it provides. In OpenMP,
`omp master` keeps to the main thread; `omp single` does not.",
};
