use super::Explanation;

pub const EXPLANATION: Explanation = Explanation {
    code: "invalid-operation",
    title: "a reduction operation does not fit its datatype or call",
    text: "\
Each predefined operation is defined for some datatypes only: the bitwise ones for integers and bytes,
`MPI_MINLOC` and `MPI_MAXLOC` for pairs such as `MPI_DOUBLE_INT`, and none for derived datatypes.
`MPI_REPLACE` and `MPI_NO_OP` belong to one-sided calls, which in turn take no user-defined operation.

    MPI_Allreduce(out, in, 1, MPI_DOUBLE, MPI_MAXLOC, MPI_COMM_WORLD);

Choose the datatype that the operation needs, or define an operation with `MPI_Op_create`. What the common
libraries accept beyond the standard, such as a sum of `MPI_CHAR`, is a warning: use `MPI_SIGNED_CHAR` there.",
};
