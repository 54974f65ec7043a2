use super::Explanation;

pub const EXPLANATION: Explanation = Explanation {
    code: "invalid-handle",
    title: "a handle is null, freed, not committed or of the wrong kind",
    text: "\
A call was given a null handle, a copy of one that has been freed, a datatype that is not committed, or a handle
of another kind, which compilers cannot see where handles are integers.

    MPI_Datatype pair;
    MPI_Type_contiguous(2, MPI_INT, &pair);
    MPI_Bcast(values, 2, pair, 0, MPI_COMM_WORLD);                   /* MPI_Type_commit is missing */

`MPI_Comm_split`, `MPI_Comm_create` and `MPI_Cart_create` give `MPI_COMM_NULL` to the ranks that they leave out.
A handle that no call has returned, such as an uninitialised one, is reported only if MPI fails on it too.",
};
