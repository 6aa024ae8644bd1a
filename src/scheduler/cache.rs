//! The model's outputs for texts that it has read. Keys are digests, so that nobody's words outlive their call.

use std::num::NonZeroUsize;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use lru::LruCache;
use sha2::{Digest, Sha256};

pub(crate) type Vector = Arc<[f32]>;
pub(super) type Key = [u8; 32];

pub(super) fn key(first: &str, second: Option<&str>) -> Key {
    let digest = Sha256::new().chain_update(first.len().to_le_bytes()).chain_update(first);
    digest.chain_update(second.unwrap_or_default()).finalize().into()
}

#[derive(Clone)]
pub(super) struct Cache(Arc<Mutex<LruCache<Key, Vector>>>);

impl Cache {
    pub fn new(entries: usize) -> Self {
        Self(Arc::new(Mutex::new(LruCache::new(NonZeroUsize::new(entries).expect("a cache has room")))))
    }

    pub fn get(&self, key: &Key) -> Option<Vector> {
        self.entries().get(key).cloned()
    }

    pub fn put(&self, key: Key, vector: Vector) {
        self.entries().put(key, vector);
    }

    fn entries(&self) -> MutexGuard<'_, LruCache<Key, Vector>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
