use super::Explanation;

pub const EXPLANATION: Explanation = Explanation {
    code: "request-misuse",
    title: "a request is started, completed or freed at the wrong time",
    text: "\
A persistent request is started while it is still active, a copy of a request is used after its completion, or
the request of a collective is freed or cancelled.

    MPI_Recv_init(values, 1, MPI_INT, peer, 0, MPI_COMM_WORLD, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);                           /* MPI_Start is missing */
    MPI_Request_free(&request);

Two forms are legal but hardly meant, and are warnings: waiting only for persistent requests that are never
started, which returns at once; and freeing an active receive, after which nothing tells that its data is there.",
};
