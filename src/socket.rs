//! A Unix socket that only its owner can use.

use std::fs::{self, Permissions};
use std::io::{self, ErrorKind};
use std::os::unix::fs::{FileTypeExt, MetadataExt, PermissionsExt};
use std::path::PathBuf;

use tokio::net::{UnixListener, UnixStream};

pub struct OwnerSocket {
    pub path: PathBuf,
    listener: UnixListener,
    file: fs::Metadata,
}

impl OwnerSocket {
    pub fn bind(path: PathBuf) -> io::Result<Self> {
        // A killed server leaves its socket behind. Anything else at the path is not ours to remove.
        let refuses = || {
            std::os::unix::net::UnixStream::connect(&path)
                .is_err_and(|cause| cause.kind() == ErrorKind::ConnectionRefused)
        };
        if path.symlink_metadata().is_ok_and(|file| file.file_type().is_socket()) && refuses() {
            fs::remove_file(&path)?;
        }
        let listener = UnixListener::bind(&path)?;
        fs::set_permissions(&path, Permissions::from_mode(0o600))?;
        Ok(Self { file: path.symlink_metadata()?, path, listener })
    }

    pub async fn accept(&self) -> io::Result<UnixStream> {
        loop {
            let (stream, _) = self.listener.accept().await?;
            // Another user may have connected before the permissions were set.
            if stream.peer_cred().is_ok_and(|peer| peer.uid() == self.file.uid()) {
                return Ok(stream);
            }
        }
    }

    /// Whether the path still leads to this socket.
    pub fn is_in_place(&self) -> bool {
        self.path.symlink_metadata().is_ok_and(|file| file.ino() == self.file.ino())
    }
}

impl Drop for OwnerSocket {
    fn drop(&mut self) {
        if self.is_in_place() {
            fs::remove_file(&self.path).ok();
        }
    }
}
