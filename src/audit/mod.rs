//! The audit log: what was decided, without what was said.

mod chain;
mod entry;
mod log;
mod secrets;
mod verify;

use std::sync::Arc;

use buckler::{Case, Error, Judge, Mode, Role, Verdict};
use serde::Serialize;
use serde_json::{Value, json};

pub use entry::{Entry, LOWEST_SCORE};
pub use log::{Key, Log, rotated};
pub use secrets::masked;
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
        #[cfg(unix)]
        {
            entry.uid = Some(rustix::process::geteuid().as_raw());
        }
        // Asking the system for the account's name can reach a directory server.
        entry.user =
            entry.user.or_else(|| ["USER", "LOGNAME", "USERNAME"].iter().find_map(|name| std::env::var(name).ok()));
        entry.user = entry.user.or(entry.uid.map(|uid| uid.to_string()));
        entry.content = self.keeps_content.then(|| content(case, &verdict));
        let call = case.map(|case| case.call.clone());
        match tokio::task::spawn_blocking(move || log.append(entry, call.as_ref()))
            .await
            .unwrap_or_else(|cause| Err(cause.into()))
        {
            Ok(()) => verdict,
            Err(cause) => unrecorded(verdict, format!("the audit log could not be written: {cause:#}")),
        }
    }
}

fn content(case: Option<&Case>, verdict: &Verdict) -> Value {
    let asked = case.and_then(|case| case.messages.iter().rfind(|message| message.role == Role::User));
    let mut content = json!({
        "input": case.map(|case| &case.call.input),
        "cwd": case.and_then(|case| case.cwd.as_ref()),
        "user_message": asked.map(|message| &message.content),
        "error": verdict.error,
    });
    secrets::mask(&mut content);
    content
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
