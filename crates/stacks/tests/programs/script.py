"""Calls the host library as mpi4py would call MPI. The argument names the situation."""

import ctypes
import os
import sys
import threading

holding = ctypes.PyDLL(os.environ["HOST_LIBRARY"])
releasing = ctypes.CDLL(os.environ["HOST_LIBRARY"])
holding.host_lines.restype = releasing.host_lines.restype = ctypes.c_char_p


def lines(library: ctypes.CDLL, is_mpi4py: bool) -> str:
    return str(library.host_lines(is_mpi4py).decode())


def deep(depth: int) -> str:
    return deep(depth - 1) if depth else lines(holding, False)


def compute(stop: threading.Event) -> None:
    sum(1 for _ in iter(stop.is_set, True))


def call_for_ever() -> None:
    while True:
        lines(releasing, True)


def wait() -> None:
    os.write(1, b"ready\n")
    os.read(0, 1)


holding.host_init(None)
if sys.argv[1] == "lines":
    print(lines(holding, False))
    print(lines(releasing, False))
    threading.Thread(target=call_for_ever, daemon=True).start()
    print(lines(releasing, False))
    print(lines(releasing, True))
    print(deep(20))
elif sys.argv[1] == "threads":
    threading.Thread(target=compute, args=[threading.Event()], daemon=True).start()
    wait()
elif sys.argv[1] == "hold-gil":
    holding.write(1, b"ready\n", 6)
    holding.getchar()
