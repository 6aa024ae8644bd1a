//! The audit log: what was decided, without what was said.

mod chain;
mod content;
mod entry;
mod log;
mod verify;

use std::sync::Arc;

use buckler::{Case, Error, Judge, Mode, Verdict};
use serde::Serialize;

pub use entry::Entry;
pub use log::{Key, Log, rotated};
pub use verify::verify;

use crate::terminal;

/// Where a call came in.
#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Front {
    Check,
    Server,
    Gateway,
    #[cfg(unix)]
    Hook,
}

#[derive(Default)]
pub struct Recorder {
    /// With none, nothing is recorded.
    pub log: Option<Arc<Log>>,
    pub keeps_content: bool,
}

impl Recorder {
    /// Returns once the entry is on the disk, with the verdict to give. There is no case if it could not be read.
    pub async fn record(&self, front: Front, judge: &Judge, case: Option<&Case>, verdict: Verdict) -> Verdict {
        let Some(log) = self.log.clone() else { return verdict };
        let mut entry = Entry::new(judge, case, &verdict);
        entry.time = Some(format!("{:.3}", jiff::Timestamp::now()));
        entry.front = Some(front);
        entry.account = Some(log.account.clone());
        entry.user.get_or_insert_with(|| log.account.clone());
        entry.digest = case.map(|case| log.key.digest(&case.call));
        entry.content = self.keeps_content.then(|| content::masked(case, &verdict));
        match tokio::task::spawn_blocking(move || log.append(&entry)).await.unwrap_or_else(|cause| Err(cause.into())) {
            Ok(()) => verdict,
            Err(cause) => unrecorded(verdict, format!("the audit log could not be written: {cause:#}")),
        }
    }
}

/// Where a policy enforces, this is no approval, whatever `on_error` says. Nor may the user give one.
fn unrecorded(mut verdict: Verdict, cause: String) -> Verdict {
    terminal::complain(&cause);
    if !verdict.block && verdict.policies.iter().any(|used| used.policy.mode == Mode::Enforce) {
        return Verdict::failed(verdict.id, Error::Setup(cause));
    }
    verdict.ask = false;
    verdict.warnings.push(cause);
    verdict
}
