//! Learns of processes' exits at once, and in their order: a launcher kills all ranks within a
//! millisecond of the first, and epoll keeps the order even if the agent gets no core until later.

use std::fs::File;
use std::io::Read;
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd};
use std::os::unix::fs::{FileTypeExt, MetadataExt, OpenOptionsExt};
use std::time::Duration;

const LIFELINE: u64 = 1 << 32;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stage {
    Dying,
    Gone,
}

pub struct Exits {
    queue: Option<OwnedFd>,
}

impl Exits {
    pub fn new() -> Self {
        // SAFETY: no memory is passed, and the descriptor is new.
        Self { queue: unsafe { own(libc::epoll_create1(libc::EPOLL_CLOEXEC)) } }
    }

    /// The process is followed until the result is dropped. `None` on kernels before 5.3.
    pub fn follow(&self, pid: u32) -> Option<OwnedFd> {
        // SAFETY: no memory is passed, and the descriptor is new.
        let process = unsafe { own(libc::syscall(libc::SYS_pidfd_open, pid, 0) as i32)? };
        self.watch(process, libc::EPOLLIN, pid.into())
    }

    /// The same for [`record::segment::Segment::lifeline`], whose end tells only when an exit began.
    pub fn follow_lifeline(&self, pid: u32, [descriptor, inode]: [u64; 2]) -> Option<OwnedFd> {
        let path = format!("/proc/{pid}/fd/{descriptor}");
        std::fs::metadata(&path).ok().filter(|pipe| pipe.ino() == inode && pipe.file_type().is_fifo())?;
        let pipe = File::options().read(true).custom_flags(libc::O_NONBLOCK).open(path).ok()?;
        self.watch(pipe.into(), libc::EPOLLONESHOT, u64::from(pid) | LIFELINE)
    }

    fn watch(&self, descriptor: OwnedFd, events: i32, mark: u64) -> Option<OwnedFd> {
        let (queue, mut event) =
            (self.queue.as_ref()?.as_raw_fd(), libc::epoll_event { events: events as u32, u64: mark });
        // SAFETY: the event outlives the call.
        (unsafe { libc::epoll_ctl(queue, libc::EPOLL_CTL_ADD, descriptor.as_raw_fd(), &mut event) } == 0)
            .then_some(descriptor)
    }

    /// Sleeps until an exit, the doorbell or the end of the tick. Returns whether the doorbell rang.
    pub fn wait(&self, mut doorbell: &File, tick: Duration) -> bool {
        let descriptors = [doorbell.as_raw_fd(), self.queue.as_ref().map_or(-1, AsRawFd::as_raw_fd)];
        let mut polled = descriptors.map(|fd| libc::pollfd { fd, events: libc::POLLIN, revents: 0 });
        // SAFETY: the array is valid for writing, and that long.
        unsafe { libc::poll(polled.as_mut_ptr(), polled.len() as libc::nfds_t, tick.as_millis() as i32) };
        polled[0].revents != 0 && doorbell.read(&mut [0; size_of::<libc::signalfd_siginfo>()]).is_ok()
    }

    /// What has become of so many followed processes, in its order.
    pub fn gone(&self, processes: usize) -> Vec<(u32, Stage)> {
        let most = 2 * processes;
        let Some(queue) = &self.queue else { return Vec::new() };
        let mut events = vec![libc::epoll_event { events: 0, u64: 0 }; most];
        // SAFETY: the array is valid for writing, and that long.
        let count = unsafe { libc::epoll_wait(queue.as_raw_fd(), events.as_mut_ptr(), most as i32, 0) };
        let stage = |mark: u64| (mark as u32, if mark & LIFELINE != 0 { Stage::Dying } else { Stage::Gone });
        events.iter().take(count.max(0) as usize).map(|event| stage(event.u64)).collect()
    }
}

/// # Safety
/// `descriptor` must be negative, or open and without another owner.
unsafe fn own(descriptor: i32) -> Option<OwnedFd> {
    // SAFETY: the caller vouches for it.
    (descriptor >= 0).then(|| unsafe { OwnedFd::from_raw_fd(descriptor) })
}

#[cfg(test)]
mod tests {
    use std::process::{Command, Stdio};

    use super::*;

    #[test]
    fn exits_keep_their_order_however_late_they_are_read() {
        let mut children = [(); 3].map(|()| Command::new("cat").stdin(Stdio::piped()).spawn().unwrap());
        let exits = Exits::new();
        let _followed = children.each_ref().map(|child| exits.follow(child.id()).unwrap());
        let order = [1, 2, 0].map(|index| children[index].wait().map(|_| children[index].id()).unwrap());
        assert_eq!(exits.gone(3), order.map(|pid| (pid, Stage::Gone)));
    }
}
