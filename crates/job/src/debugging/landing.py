"""Runs inside gdb: selects a thread, and the frame that the program's author cares about."""

import gdb  # type: ignore


def caller(frame: gdb.Frame) -> gdb.Frame:
    try:
        return frame.older()
    except gdb.error:
        return None


def has_own_source(frame: gdb.Frame) -> bool:
    table = frame.find_sal().symtab
    path = table.fullname() if table else ""
    return bool(path) and not path.startswith("/usr/include/") and "/include/c++/" not in path


def land(tid: int, own_code: "list[tuple[int, int]]") -> None:
    for thread in gdb.selected_inferior().threads():
        if tid == (thread.ptid[1] or thread.ptid[0]):
            gdb.execute(f"thread {thread.num}", to_string=True)
    frame, chosen = gdb.newest_frame(), None
    while frame:
        if any(start <= frame.pc() < end for start, end in own_code):
            if has_own_source(frame):
                chosen = frame
                break
            chosen = chosen or frame
        frame = caller(frame)
    if chosen:
        chosen.select()
    gdb.execute("frame")
