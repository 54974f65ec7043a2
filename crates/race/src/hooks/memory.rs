//! Functions of libc that read and write the program's memory, or pass messages.

use record::races::AccessKind::{Read, Write};

use super::{Call, Hook};
use crate::order::meetings::MESSAGES;

pub static HOOKS: &[Hook] = hooks! {
    "memcpy" | "memmove" | "mempcpy" | "__memcpy_chk" | "__memmove_chk" | "__mempcpy_chk" => Copies,
        |call| copy(&call, call.arguments[2], call.arguments[2]);
    "memset" | "__memset_chk" => Copies, |call| copy(&call, call.arguments[2], 0);
    "bzero" | "explicit_bzero" => Copies, |call| copy(&call, call.arguments[1], 0);
    "strcpy" | "stpcpy" | "__strcpy_chk" | "__stpcpy_chk" => Copies, |call| {
        let length = text_at(call.arguments[1], usize::MAX);
        copy(&call, length, length)
    };
    "strncpy" | "stpncpy" | "__strncpy_chk" => Copies,
        |call| copy(&call, call.arguments[2], text_at(call.arguments[1], call.arguments[2]));
    "strcat" | "__strcat_chk" => Copies, |call| {
        let [old, new] = [0, 1].map(|index| text_at(call.arguments[index], usize::MAX));
        call.before(|turn| {
            turn.access_in_call(Read, call.arguments[1], new);
            turn.access_in_call(Read, call.arguments[0], old);
            turn.access_in_call(Write, call.arguments[0] + old - 1, new);
        })
    };
    "memcmp" | "bcmp" | "__memcmpeq" => Copies, |call| compare(&call, call.arguments[2], false);
    "strcmp" => Copies, |call| compare(&call, usize::MAX, true);
    "strncmp" => Copies, |call| compare(&call, call.arguments[2], true);
    "strlen" => Copies, |call| call.after(|turn, length| turn.access_in_call(Read, call.arguments[0], length + 1));
    "memchr" => Copies, |call| {
        let [start, _, length, ..] = call.arguments;
        call.after(|turn, found| turn.access_in_call(Read, start, if found == 0 { length } else { found - start + 1 }))
    };
    "fread" => Copies,
        |call| call.after(|turn, count| turn.access_in_call(Write, call.arguments[0], count * call.arguments[1]));
    "fwrite" => Copies,
        |call| call.after(|turn, count| turn.access_in_call(Read, call.arguments[0], count * call.arguments[1]));
    "read" | "__read_chk" | "recv" | "recvfrom" => Hosts, receive;
    "readv" | "recvmsg" | "eventfd_read" | "poll" | "ppoll" | "select" | "pselect" | "epoll_wait" | "epoll_pwait"
        | "accept" | "accept4" | "mq_receive" | "sigwait" | "sigwaitinfo" | "sigtimedwait" => Hosts,
        |call| call.after(|turn, _| MESSAGES.acquire(turn));
    "write" | "send" | "sendto" | "writev" | "sendmsg" | "eventfd_write" | "connect" | "mq_send" | "pthread_kill"
        => Hosts, send;
};

/// With its end mark, if that lies within `most`.
fn text_at(start: usize, most: usize) -> usize {
    // SAFETY: the function that was called reads as far.
    (unsafe { libc::strnlen(std::ptr::with_exposed_provenance(start), most) } + 1).min(most)
}

#[inline(always)]
fn copy(call: &Call, written: usize, read: usize) -> usize {
    call.before(|turn| {
        turn.access_in_call(Read, call.arguments[1], read);
        turn.access_in_call(Write, call.arguments[0], written);
    })
}

/// Only the bytes up to the first difference decide.
fn compare(call: &Call, most: usize, is_text: bool) -> usize {
    call.after(|turn, order| {
        let [one, other, ..] = call.arguments;
        // SAFETY: the function has read these bytes.
        let byte = |address| unsafe { super::call::read::<u8>(address) };
        let decides = |&index: &usize| byte(one + index) != byte(other + index) || is_text && byte(one + index) == 0;
        let last = (order as i32 != 0 || is_text).then(|| (0..most).find(decides)).flatten();
        turn.access_in_call(Read, one, last.map_or(most, |last| last + 1));
        turn.access_in_call(Read, other, last.map_or(most, |last| last + 1));
    })
}

fn receive(call: Call) -> usize {
    let [_, buffer, room, ..] = call.arguments;
    let count = call.forward();
    // Code that runs as it is may be a signal handler, which must leave the lane alone.
    call.with(|turn| {
        if call.is_from_copy() || !turn.runs_copies() {
            MESSAGES.acquire(turn);
        }
        if call.is_from_copy() && count as isize > 0 {
            turn.access_in_call(Write, buffer, count.min(room));
        }
    });
    count
}

fn send(call: Call) -> usize {
    if !matches!(call.arguments[0] as i32, libc::STDOUT_FILENO | libc::STDERR_FILENO) {
        call.with(|turn| MESSAGES.release_from(turn, call.is_from_copy()));
    }
    call.forward()
}
