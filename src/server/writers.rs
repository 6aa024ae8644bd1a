//! Tells whether a program has written to a file and not yet closed it. Only Linux says.

pub(super) use system::Writers;

#[cfg(target_os = "linux")]
mod system {
    use std::ffi::OsString;
    use std::mem::MaybeUninit;
    use std::os::fd::OwnedFd;
    use std::os::unix::ffi::OsStrExt;
    use std::path::Path;

    use rustix::fs::inotify::{self, CreateFlags, ReadFlags, Reader, WatchFlags};

    pub struct Writers {
        /// `None` past the system's limit on watches. A pause must then pass for the end of a save.
        events: Option<OwnedFd>,
        /// The folder's watch and the name in it.
        watched: Option<(i32, OsString)>,
        at_work: bool,
    }

    impl Writers {
        pub fn new() -> Self {
            Self {
                events: inotify::init(CreateFlags::NONBLOCK | CreateFlags::CLOEXEC).ok(),
                watched: None,
                at_work: false,
            }
        }

        /// Watches the folder, since many editors save to a new file of the same name.
        pub fn watch(&mut self, path: &Path) {
            let flags = WatchFlags::MODIFY
                | WatchFlags::CLOSE_WRITE
                | WatchFlags::MOVED_TO
                | WatchFlags::MOVED_FROM
                | WatchFlags::DELETE;
            if let (Some(events), Ok(real)) = (&self.events, path.canonicalize())
                && let (Some(folder), Some(name)) = (real.parent(), real.file_name())
            {
                let watched = inotify::add_watch(events, folder, flags).ok().map(|watch| (watch, name.into()));
                self.at_work &= watched == self.watched;
                self.watched = watched;
            }
        }

        pub fn at_work(&mut self) -> bool {
            let (Some(events), Some((watch, name))) = (&self.events, &self.watched) else { return false };
            let mut buffer = [MaybeUninit::uninit(); 1024];
            let mut reader = Reader::new(events, &mut buffer);
            while let Ok(event) = reader.next() {
                if event.wd() == *watch && event.file_name().is_some_and(|file| file.to_bytes() == name.as_bytes()) {
                    self.at_work = event.events() == ReadFlags::MODIFY;
                }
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

        pub fn watch(&mut self, _: &std::path::Path) {}

        pub fn at_work(&mut self) -> bool {
            false
        }
    }
}
