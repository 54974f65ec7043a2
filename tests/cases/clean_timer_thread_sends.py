# ranks: 2
# command: run
# expect: clean
# prints: got {'from': 1}
# cause: Nothing is wrong: both main threads wait in a receive until a Python timer thread of the other rank sends.
import threading

from mpi4py import MPI

comm = MPI.COMM_WORLD
peer = 1 - comm.rank
timer = threading.Timer(2, comm.send, [{"from": comm.rank}, peer])
timer.start()
print(f"got {comm.recv(source=peer)}")
timer.join()
