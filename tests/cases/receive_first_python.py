# ranks: 2
# command: run
# expect: deadlock
# says: exchange
# cause: Both ranks receive before they send. mpi4py asks for MPI_THREAD_MULTIPLE, but no other thread exists.
from mpi4py import MPI


def exchange(comm: MPI.Comm, state: dict[str, int]) -> object:
    theirs = comm.recv(source=1 - comm.rank, tag=3)  # CITE
    comm.send(state, dest=1 - comm.rank, tag=3)  # SPARE
    return theirs


exchange(MPI.COMM_WORLD, {"step": 1})  # CITE
