use super::Explanation;

pub const EXPLANATION: Explanation = Explanation {
    code: "leak",
    title: "MPI objects are made and never freed",
    text: "\
Communicators, datatypes, groups, operations, windows, files, info objects and persistent requests hold memory
until they are freed. One that is made once does little harm. One that is made in each step ends a long run:
MPICH has room for about 2,000 communicators.

    MPI_Comm copy;
    for (int step = 0; step < 10; step++) MPI_Comm_dup(MPI_COMM_WORLD, &copy);

Free each object when its last use has begun; MPI keeps it for as long as operations need it. This is a
warning, unless the job ends because MPI has run out. Objects that Python programs make are not reported.",
};
