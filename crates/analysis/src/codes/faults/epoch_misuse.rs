use super::Explanation;

pub const EXPLANATION: Explanation = Explanation {
    code: "epoch-misuse",
    title: "a one-sided call is outside an epoch, or epochs are mixed",
    text: "\
A put, get or accumulate needs an epoch: between two fences, between `MPI_Win_start` and `MPI_Win_complete`, or
under a lock on its target. A rank can have one kind open on a window at a time, and none when it frees it.

    MPI_Win_create(in, sizeof in, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &window);
    MPI_Put(values, 4, MPI_INT, peer, 0, 4, MPI_INT, window);        /* no fence before it */
    MPI_Win_fence(0, window);
    MPI_Win_free(&window);

Flushes, and the calls that return a request such as `MPI_Rput`, need a lock. A lock between two fences is a
warning: assert `MPI_MODE_NOSUCCEED` on the first to say that it opens no epoch.",
};
