use super::Explanation;

pub const EXPLANATION: Explanation = Explanation {
    code: "invalid-argument",
    title: "a rank, tag, root, pointer or other argument is out of range",
    text: "\
A rank or root lies outside its communicator, a tag outside 0 to `MPI_TAG_UB`, a pointer is null, a colour is
negative, or a topology does not fit its communicator or the call.

    MPI_Send(values, 4, MPI_INT, rank + 1, 0, MPI_COMM_WORLD);       /* the last rank has no such neighbour */

Use `MPI_PROC_NULL` for a neighbour that does not exist. Write the names of such constants, never their values:
-1 is `MPI_PROC_NULL` in MPICH and `MPI_ANY_SOURCE` in Open MPI. Only tags up to 32,767 are valid everywhere.

If MPI returned an error to the program, which may have asked for that, this is a warning.",
};
