//! The options that say which policies and model to judge with.

use std::path::PathBuf;

use anyhow::Result;
use buckler::{Case, Judge, Policy, Source, Verdict};
use tokio::runtime::{self, Runtime};

#[derive(clap::Args)]
pub struct PolicyOptions {
    /// Use this TOML or JSON policy in place of your own policy file. An administrator's still applies
    #[arg(long, value_name = "FILE")]
    policy: Option<PathBuf>,
}

impl PolicyOptions {
    /// The policy files that apply, highest source first.
    pub fn load(&self) -> Result<Vec<(Source, PathBuf, Policy)>> {
        let user = if self.policy.is_some() { self.policy.clone() } else { Source::User.find_file()? };
        let mut policies = Vec::new();
        for (source, path) in [(Source::Admin, Source::Admin.find_file()?), (Source::User, user)] {
            if let Some(path) = path {
                let policy = Policy::from_file(&path)?;
                policies.push((source, path, policy));
            }
        }
        Ok(policies)
    }
}

#[derive(clap::Args)]
pub struct JudgeOptions {
    #[command(flatten)]
    policies: PolicyOptions,
    /// Use this model folder in place of the built-in model
    #[arg(long, value_name = "FOLDER")]
    model: Option<PathBuf>,
}

impl JudgeOptions {
    pub fn start(&self) -> Result<BlockingJudge> {
        let mut builder = Judge::builder();
        for (source, _, policy) in self.policies.load()? {
            builder = builder.policy(source, policy);
        }
        if let Some(folder) = &self.model {
            builder = builder.model_folder(folder);
        }
        Ok(BlockingJudge {
            judge: builder.build()?,
            runtime: runtime::Builder::new_current_thread().enable_time().build()?,
        })
    }
}

/// Judges one call at a time.
pub struct BlockingJudge {
    judge: Judge,
    runtime: Runtime,
}

impl BlockingJudge {
    pub fn judge(&self, case: &Case) -> Verdict {
        self.runtime.block_on(self.judge.judge(case))
    }

    pub fn model_name(&self) -> &str {
        self.judge.model_name()
    }
}
