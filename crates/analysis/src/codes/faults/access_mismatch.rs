use super::Explanation;

pub const EXPLANATION: Explanation = Explanation {
    code: "access-mismatch",
    title: "a one-sided call's two sides describe different data",
    text: "\
A one-sided call describes its data twice: as it lies at the origin, and at the target. The two must match as a
send and its receive do: the same basic types in the same order, and room for all of them.

    MPI_Win_create(in, sizeof in, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &window);
    MPI_Win_fence(0, window);
    MPI_Put(values, 2, MPI_INT, peer, 0, 1, MPI_DOUBLE, window);
    MPI_Win_fence(0, window);
    MPI_Win_free(&window);

MPI converts no types. `MPI_BYTE` on one side only works between like machines, and is a warning.",
};
