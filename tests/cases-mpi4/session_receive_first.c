/*
 * ranks: 2
 * command: run
 * expect: deadlock
 * only: mpich
 * cause: Both ranks receive first, in a program that uses a session and never calls MPI_Init.
 */
#include <mpi.h>

int main(void) {
    int rank, value;
    MPI_Session session;
    MPI_Group group;
    MPI_Comm comm;
    MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &session);
    MPI_Group_from_session_pset(session, "mpi://WORLD", &group);
    MPI_Comm_create_from_group(group, "solver", MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &comm);
    MPI_Comm_rank(comm, &rank);
    MPI_Recv(&value, 1, MPI_INT, 1 - rank, 0, comm, MPI_STATUS_IGNORE); /* CITE */
    MPI_Send(&rank, 1, MPI_INT, 1 - rank, 0, comm);
    MPI_Session_finalize(&session);
    return 0;
}
