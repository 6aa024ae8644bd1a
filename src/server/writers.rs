//! Tells whether a program has written to a file and not yet closed it. Only Linux says.

pub(super) use system::Writers;

#[cfg(target_os = "linux")]
mod system {
    use std::mem::MaybeUninit;
    use std::os::fd::OwnedFd;
    use std::path::Path;

    use rustix::fs::inotify::{self, CreateFlags, ReadFlags, Reader, WatchFlags};

    pub struct Writers {
        /// `None` past the system's limit on watches. A pause must then pass for the end of a save.
        events: Option<OwnedFd>,
        at_work: bool,
    }

    impl Writers {
        pub fn new() -> Self {
            Self { events: inotify::init(CreateFlags::NONBLOCK | CreateFlags::CLOEXEC).ok(), at_work: false }
        }

        pub fn watch(&self, path: &Path) {
            let flags = WatchFlags::MODIFY | WatchFlags::CLOSE_WRITE | WatchFlags::ATTRIB | WatchFlags::MOVE_SELF;
            self.events.as_ref().map(|events| inotify::add_watch(events, path, flags));
        }

        pub fn at_work(&mut self) -> bool {
            let Some(events) = &self.events else { return false };
            let mut buffer = [MaybeUninit::uninit(); 1024];
            let mut reader = Reader::new(events, &mut buffer);
            while let Ok(event) = reader.next() {
                // A file that is replaced or moved away has no writer worth waiting for.
                self.at_work = event.events() == ReadFlags::MODIFY;
            }
            self.at_work
        }
    }
}

#[cfg(not(target_os = "linux"))]
mod system {
    pub struct Writers;

    impl Writers {
        pub fn new() -> Self {
            Self
        }

        pub fn watch(&self, _: &std::path::Path) {}

        pub fn at_work(&mut self) -> bool {
            false
        }
    }
}
