use super::Explanation;

pub const EXPLANATION: Explanation = Explanation {
    code: "invalid-count",
    title: "a count or size is negative",
    text: "\
Counts and sizes must not be negative. A large negative one has usually overflowed: an `int` holds no more than
2,147,483,647, which 2 GiB of bytes exceed.

    size_t size = 3000000000;
    MPI_Bcast(out, (int)size, MPI_BYTE, 0, MPI_COMM_WORLD);

Count in a larger datatype, send the data in parts, or use the large-count form of MPI 4, such as `MPI_Bcast_c`.
A count that wraps around far enough to be positive again cannot be told from a right one.",
};
