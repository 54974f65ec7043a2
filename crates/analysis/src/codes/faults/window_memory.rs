use super::Explanation;

pub const EXPLANATION: Explanation = Explanation {
    code: "window-memory",
    title: "a window is made of memory that the process does not have",
    text: "\
`MPI_Win_create` or `MPI_Win_attach` was given a null pointer, or a range that is not all mapped, with a size
above zero. The failure comes later, in another rank's put or get.

    MPI_Win_create(rank == 0 ? in : NULL, sizeof in, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &window);
    MPI_Win_free(&window);

A rank that offers no memory passes the size 0. The size is in bytes, whatever the displacement unit.",
};
