use super::Explanation;

pub const EXPLANATION: Explanation = Explanation {
    code: "mpi-t-gap",
    title: "something of MPI_T is relied on after MPI_T has ended",
    text: "\
The program ends MPI_T before it starts MPI, and relies on something from before that gap: it calls
`MPI_T_cvar_write`, then `MPI_T_finalize`, and then `MPI_Init`.

The standard does not promise that the value survives. Some libraries go back to the default, and some crash in
`MPI_Init` or later. They may also number their variables anew, so an old index names another variable. Handles and
sessions end with MPI_T.

Keep MPI_T open across `MPI_Init`: call `MPI_T_finalize` after it, and before `MPI_Finalize`. Or look each variable
up by its name again. `mpiscope vars --lifetime PROGRAM` shows what your library does, and `--cvar NAME=VALUE` sets
a variable without a change to the program.",
};
