//! Follows the policy files. Half of a policy is often a valid, looser one, so an edit counts only once it is whole.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, bail, ensure};
use buckler::{Policy, Source};

use super::Engine;
use super::writers::Writers;
use crate::terminal;

const LOOK_EVERY: Duration = Duration::from_millis(200);
const SETTLE_TIME: Duration = Duration::from_millis(600);
const LONG_SAVE: Duration = Duration::from_secs(3);

/// A file's path and text, or why it could not be read. Times and sizes would miss a quick edit.
type Sight = Result<Option<(PathBuf, String)>, String>;

pub struct PolicyWatch {
    source: Source,
    /// With none, the source's usual file is looked for each time.
    named: Option<PathBuf>,
    in_effect: Option<String>,
    seen: Sight,
    /// When `seen` last changed, until that change is dealt with.
    changed: Option<Instant>,
    stale: bool,
    writers: Writers,
}

impl PolicyWatch {
    /// Make this before the policy is first loaded, so that no edit falls between the two.
    pub fn new(source: Source, named: Option<PathBuf>) -> Self {
        let writers = Writers::new();
        let mut watch = Self { source, named, in_effect: None, seen: Ok(None), changed: None, stale: false, writers };
        watch.seen = watch.look();
        watch.in_effect = watch.seen.clone().ok().flatten().map(|(_, text)| text);
        watch
    }

    fn look(&mut self) -> Sight {
        let found = if self.named.is_some() { Ok(self.named.clone()) } else { self.source.find_file() };
        // A pipe can be read only once.
        let is_pipe = |path: &Path| path.metadata().is_ok_and(|file| !file.is_file() && !file.is_dir());
        let Some(path) = found.map_err(|cause| cause.to_string())?.filter(|path| !is_pipe(path)) else {
            return Ok(None);
        };
        self.writers.watch(&path);
        let text =
            buckler::internals::read_policy_text(&path).map_err(|cause| format!("{}: {cause}", path.display()))?;
        Ok(Some((path, text)))
    }

    /// `Ok` once a change has come to rest, and an error for one that is taking too long.
    fn news(&mut self) -> Option<Result<()>> {
        let sight = self.look();
        if sight != self.seen {
            (self.seen, self.changed) = (sight, Some(Instant::now()));
        }
        if self.writers.at_work() {
            let overdue = !self.stale && self.changed?.elapsed() >= LONG_SAVE;
            return overdue.then(|| Err(anyhow!("the program that is writing its file has not closed it")));
        }
        self.changed.take_if(|changed| changed.elapsed() >= SETTLE_TIME).map(|_| Ok(()))
    }

    async fn apply(&mut self, engine: &Engine) -> Result<()> {
        let Some((path, text)) = self.seen.clone().map_err(anyhow::Error::msg)? else {
            ensure!(self.in_effect.is_none(), "its file is gone");
            return Ok(());
        };
        let policy = read_edit(&text, self.in_effect.as_deref()).with_context(|| path.display().to_string())?;
        let rules = policy.rules.len();
        engine.judge.set_policy(self.source, policy).await?;
        self.in_effect = Some(text);
        engine.metrics.reloads.inc();
        terminal::note(&format!("reloaded the {} policy from {}; rules: {rules}", self.source.key(), path.display()));
        Ok(())
    }
}

fn read_edit(text: &str, before: Option<&str>) -> Result<Policy> {
    ensure!(!text.trim().is_empty(), "the file is empty");
    if before.and_then(|before| before.strip_prefix(text)).is_some_and(|rest| !rest.trim().is_empty())
        && !text.ends_with('\n')
    {
        bail!("the file breaks off partway through the old policy; if that is meant, end it with a line break");
    }
    Ok(text.parse()?)
}

pub(super) async fn follow(mut watches: Vec<PolicyWatch>, engine: Arc<Engine>) {
    loop {
        tokio::time::sleep(LOOK_EVERY).await;
        for watch in &mut watches {
            let applied = match tokio::task::block_in_place(|| watch.news()) {
                Some(Ok(())) => watch.apply(&engine).await,
                Some(overdue) => overdue,
                None => continue,
            };
            engine.metrics.stale_policies.inc_by(i64::from(applied.is_err()) - i64::from(watch.stale));
            watch.stale = applied.is_err();
            if let Err(cause) = applied {
                terminal::complain(&format!("keeping the old {} policy: {cause:#}", watch.source.key()));
            }
        }
    }
}
