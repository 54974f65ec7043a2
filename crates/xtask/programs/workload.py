"""The messages to self of workload.c, through mpi4py: `workload.py STEPS`."""

import sys

from mpi4py import MPI


def to_self(comm: MPI.Intracomm, steps: int) -> None:
    rank, sent, received = comm.rank, bytearray(8), bytearray(8)
    for _ in range(steps):
        request = comm.Irecv(received, rank)
        comm.Send(sent, rank)
        request.Wait()


to_self(MPI.COMM_WORLD, int(sys.argv[1]))
