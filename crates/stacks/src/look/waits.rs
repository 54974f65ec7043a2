//! What a blocked thread waits for, going by its system call.

use std::ffi::CString;

use libc::*;
use record::ThreadState;

use super::task::Blocked;

/// The twins with 64-bit times that 32-bit kernels have.
const CLOCK_NANOSLEEP_TIME64: c_long = 407;
const PSELECT6_TIME64: c_long = 413;
const PPOLL_TIME64: c_long = 414;
const FUTEX_TIME64: c_long = 422;

/// `F_SETLKW`, `F_SETLKW64` and `F_OFD_SETLKW`.
const WAITING_LOCKS: [usize; 3] = [7, 14, 38];

/// `process` is the thread's, unless that is the caller's own.
#[expect(non_upper_case_globals)]
pub fn state_in(blocked: &Blocked, process: Option<u32>) -> ThreadState {
    let [first, second] = blocked.arguments;
    let watching = |descriptors| if descriptors == 0 { ThreadState::Sleeping } else { ThreadState::Network };
    match blocked.call {
        SYS_nanosleep | SYS_clock_nanosleep | CLOCK_NANOSLEEP_TIME64 | SYS_rt_sigsuspend | SYS_rt_sigtimedwait => {
            ThreadState::Sleeping
        }
        SYS_futex | FUTEX_TIME64 => ThreadState::Futex,
        SYS_flock => ThreadState::FileLock,
        SYS_fcntl if WAITING_LOCKS.contains(&second) => ThreadState::FileLock,
        SYS_read | SYS_write | SYS_readv | SYS_writev | SYS_pread64 | SYS_pwrite64 | SYS_preadv | SYS_pwritev
        | SYS_preadv2 | SYS_pwritev2 | SYS_splice | SYS_copy_file_range => transferring(first as c_int, process),
        SYS_openat | SYS_close | SYS_fsync | SYS_fdatasync | SYS_sync | SYS_syncfs | SYS_msync | SYS_fallocate
        | SYS_ftruncate | SYS_statx | SYS_fstat | SYS_getdents64 | SYS_mkdirat | SYS_unlinkat | SYS_renameat2
        | SYS_io_getevents => ThreadState::FileIo,
        SYS_ppoll | PPOLL_TIME64 => watching(second),
        SYS_pselect6 | PSELECT6_TIME64 => watching(first),
        SYS_epoll_pwait | SYS_accept | SYS_accept4 | SYS_connect | SYS_recvfrom | SYS_recvmsg | SYS_recvmmsg
        | SYS_sendto | SYS_sendmsg | SYS_sendmmsg => ThreadState::Network,
        SYS_wait4 | SYS_waitid => ThreadState::ChildProcess,
        SYS_ioctl => ThreadState::Device,
        call => match call {
            #[cfg(not(target_arch = "aarch64"))]
            SYS_pause => ThreadState::Sleeping,
            #[cfg(not(target_arch = "aarch64"))]
            SYS_open | SYS_creat | SYS_stat | SYS_lstat | SYS_mkdir | SYS_unlink | SYS_rename => ThreadState::FileIo,
            #[cfg(not(target_arch = "aarch64"))]
            SYS_poll => watching(second),
            #[cfg(not(target_arch = "aarch64"))]
            SYS_epoll_wait => ThreadState::Network,
            #[cfg(not(target_arch = "arm"))]
            SYS_newfstatat => ThreadState::FileIo,
            #[cfg(target_arch = "x86_64")]
            SYS_select => watching(first),
            #[cfg(target_arch = "arm")]
            SYS__newselect => watching(first),
            #[cfg(target_arch = "arm")]
            SYS_recv | SYS_send => ThreadState::Network,
            #[cfg(target_arch = "arm")]
            SYS_fcntl64 if WAITING_LOCKS.contains(&second) => ThreadState::FileLock,
            _ => ThreadState::Unknown,
        },
    }
}

fn transferring(descriptor: c_int, process: Option<u32>) -> ThreadState {
    // An absolute path takes the descriptor's place.
    let path = process.and_then(|pid| CString::new(format!("/proc/{pid}/fd/{descriptor}")).ok());
    let path = path.as_deref().unwrap_or_default();
    // SAFETY: the kernel only fills in `file`, which is plain data.
    let file = unsafe {
        let mut file: statx = std::mem::zeroed();
        // The file's server may be the very thing that hangs, so it is not asked.
        statx(descriptor, path.as_ptr(), AT_EMPTY_PATH | AT_STATX_DONT_SYNC, STATX_TYPE, &mut file);
        file
    };
    let is_terminal = matches!(file.stx_rdev_major, 4 | 5 | 136..=143);
    match mode_t::from(file.stx_mode) & S_IFMT {
        S_IFREG | S_IFBLK | S_IFDIR => ThreadState::FileIo,
        S_IFIFO => ThreadState::Pipe,
        S_IFCHR if is_terminal => ThreadState::Pipe,
        S_IFCHR => ThreadState::Device,
        S_IFSOCK => ThreadState::Network,
        _ => ThreadState::Unknown,
    }
}
