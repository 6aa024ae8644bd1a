//! Counts a session's blocks, so that an agent which keeps being stopped is handed to its user.

use std::num::NonZeroUsize;
use std::sync::{Mutex, PoisonError};

use lru::LruCache;
use sha2::{Digest, Sha256};

const IN_A_ROW: u32 = 3;
const IN_ALL: u32 = 20;
const SESSIONS: NonZeroUsize = NonZeroUsize::new(4096).unwrap();

#[derive(Default)]
struct Count {
    in_a_row: u32,
    in_all: u32,
}

pub(super) struct Denials(Mutex<LruCache<[u8; 32], Count>>);

impl Denials {
    pub fn new() -> Self {
        Self(Mutex::new(LruCache::new(SESSIONS)))
    }

    /// Whether this block is one too many. The twentieth starts the count afresh.
    pub fn count(&self, session: Option<&str>, blocked: bool) -> bool {
        let Some(session) = session else { return false };
        let mut sessions = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let count = sessions.get_or_insert_mut(Sha256::digest(session).into(), Count::default);
        count.in_a_row = if blocked { count.in_a_row + 1 } else { 0 };
        count.in_all += u32::from(blocked);
        if count.in_all >= IN_ALL {
            *count = Count::default();
            return true;
        }
        count.in_a_row >= IN_A_ROW
    }
}
