//! The options that say which policies, model, device and token to use.

use std::num::NonZeroU8;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use buckler::{Case, Device, Judge, JudgeBuilder, Policy, Source, Verdict};
use clap::builder::{PossibleValuesParser, TypedValueParser};
use tokio::runtime::{self, Runtime};

use crate::server::PolicyWatch;
use crate::terminal;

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

    pub fn watch(&self) -> Vec<PolicyWatch> {
        vec![PolicyWatch::new(Source::Admin, None), PolicyWatch::new(Source::User, self.policy.clone())]
    }
}

#[derive(clap::Args)]
pub struct JudgeOptions {
    #[command(flatten)]
    pub policies: PolicyOptions,
    /// Use this model folder in place of the built-in model
    #[arg(long, value_name = "FOLDER")]
    model: Option<PathBuf>,
    /// What to run the model on; `auto` falls back to the CPU [default: auto]
    #[arg(long, ignore_case = true, value_parser = device())]
    device: Option<Device>,
    /// Threads that run the model on a CPU [default: one for each core, up to 8]
    #[arg(long, value_name = "N")]
    threads: Option<NonZeroU8>,
}

fn device() -> impl TypedValueParser<Value = Device> {
    let all = [Device::Auto, Device::Cpu, Device::Cuda, Device::CoreMl, Device::DirectMl, Device::CpuFloat];
    let named = move |name: String| all.into_iter().find(|device| device.to_string().eq_ignore_ascii_case(&name));
    PossibleValuesParser::new(all.map(|device| device.to_string()))
        .try_map(move |name| named(name).ok_or("no such device"))
}

impl JudgeOptions {
    pub fn builder(&self) -> Result<JudgeBuilder> {
        let mut builder = Judge::builder().device(self.device.unwrap_or_default());
        for (source, _, policy) in self.policies.load()? {
            builder = builder.policy(source, policy);
        }
        if let Some(folder) = &self.model {
            builder = builder.model_folder(folder);
        }
        if let Some(threads) = self.threads {
            builder = builder.threads(threads.into());
        }
        Ok(builder)
    }

    pub fn start(&self) -> Result<BlockingJudge> {
        let judge = self.builder()?.build()?;
        // Someone who named neither a device nor a runtime expects the CPU.
        if self.device == Some(Device::Auto) || self.device.is_none() && std::env::var_os("ORT_DYLIB_PATH").is_some() {
            terminal::note_device(&judge);
        }
        Ok(BlockingJudge { judge, runtime: runtime::Builder::new_current_thread().enable_time().build()? })
    }
}

// There is no flag for the token itself, since other users can read a command line.
#[derive(clap::Args)]
pub struct TokenOption {
    /// The file that holds the server's token. BUCKLER_TOKEN can hold it instead
    #[arg(long, value_name = "FILE")]
    token_file: Option<PathBuf>,
}

impl TokenOption {
    pub fn read(&self) -> Result<Option<String>> {
        let (place, text) = match (&self.token_file, std::env::var_os("BUCKLER_TOKEN")) {
            (Some(path), _) => {
                let place = path.display().to_string();
                (place.clone(), std::fs::read_to_string(path).context(place)?)
            }
            (None, Some(token)) => ("BUCKLER_TOKEN".into(), token.to_string_lossy().into()),
            (None, None) => return Ok(None),
        };
        let token = text.trim_start_matches('\u{feff}').trim();
        let printable = !token.is_empty() && token.bytes().all(|byte| byte.is_ascii_graphic());
        ensure!(printable, "{place}: a token must be one word of printable ASCII");
        Ok(Some(token.into()))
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
