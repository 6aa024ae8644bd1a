//! The options that say which policies, model, device and token to use.

use std::num::NonZeroU8;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use buckler::{Case, Device, Judge, JudgeBuilder, Judging, Policy, Source, Verdict};
use clap::builder::{PossibleValuesParser, TypedValueParser};
use tokio::runtime::{self, Runtime};

use super::fallback::FallbackOptions;
use crate::server::PolicyWatch;
use crate::terminal;

/// Parsing a huge case holds one thread, so a small machine gets more threads than cores.
const FRONT_THREADS: usize = 6;

/// For a process that serves many callers.
pub fn front_runtime() -> Result<Runtime> {
    Ok(runtime::Builder::new_multi_thread().worker_threads(FRONT_THREADS).enable_all().build()?)
}

pub fn flags(values: impl IntoIterator<Item = (&'static str, Option<String>)>) -> Vec<String> {
    values.into_iter().filter_map(|(flag, value)| Some(format!("--{flag}={}", value?))).collect()
}

pub fn absolute(path: Option<&Path>) -> Result<Option<String>> {
    Ok(path.map(std::path::absolute).transpose()?.map(|path| path.display().to_string()))
}

/// Its error names the file.
pub fn read_file(path: &Path) -> Result<Vec<u8>> {
    std::fs::read(path).with_context(|| path.display().to_string())
}

#[derive(clap::Args)]
pub struct PolicyOptions {
    /// Use this TOML or JSON policy in place of your own policy file. An administrator's still applies
    #[arg(long, value_name = "FILE")]
    policy: Option<PathBuf>,
}

impl PolicyOptions {
    /// The policy files that apply, highest source first.
    pub fn files(&self) -> Result<Vec<(Source, PathBuf)>> {
        let user = if self.policy.is_some() { self.policy.clone() } else { Source::User.find_file()? };
        Ok(Some(Source::Admin)
            .zip(Source::Admin.find_file()?)
            .into_iter()
            .chain(Some(Source::User).zip(user))
            .collect())
    }

    pub fn load(&self) -> Result<Vec<(Source, PathBuf, Policy)>> {
        self.files()?.into_iter().map(|(source, path)| Ok((source, path.clone(), Policy::from_file(path)?))).collect()
    }

    /// This option again, for a process in another folder.
    pub fn argument(&self) -> Result<Vec<String>> {
        Ok(flags([("policy", absolute(self.policy.as_deref())?)]))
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
    /// With the model alone, until [`FallbackOptions::apply`] says otherwise.
    pub fn builder(&self) -> Result<JudgeBuilder> {
        let policies = self.policies.load()?.into_iter();
        Ok(policies.fold(self.without_policies(), |builder, (source, _, policy)| builder.policy(source, policy)))
    }

    pub fn without_policies(&self) -> JudgeBuilder {
        let mut builder = Judge::builder().judging(Judging::Model).device(self.device.unwrap_or_default());
        if let Some(folder) = &self.model {
            builder = builder.model_folder(folder);
        }
        if let Some(threads) = self.threads {
            builder = builder.threads(threads.into());
        }
        builder
    }

    /// These options again, less the policy, for a process in another folder.
    pub fn arguments(&self) -> Result<Vec<String>> {
        Ok(flags([
            ("model", absolute(self.model.as_deref())?),
            ("device", self.device.map(|device| device.to_string())),
            ("threads", self.threads.map(|threads| threads.to_string())),
        ]))
    }

    pub fn start(&self, fallback: &FallbackOptions, default: Judging) -> Result<BlockingJudge> {
        let judge = fallback.apply(self.builder()?, default)?.build()?;
        // Someone who named neither a device nor a runtime expects the CPU.
        if self.device == Some(Device::Auto) || self.device.is_none() && std::env::var_os("ORT_DYLIB_PATH").is_some() {
            terminal::note_device(&judge);
        }
        BlockingJudge::new(judge)
    }

    /// Starts ONNX Runtime alone, and says which it is.
    pub fn start_runtime(&self) -> Result<String> {
        Ok(buckler::internals::start_runtime(self.threads.map(Into::into))?)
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
    pub judge: Judge,
    pub runtime: Runtime,
}

impl BlockingJudge {
    pub fn new(judge: Judge) -> Result<Self> {
        Ok(Self { judge, runtime: runtime::Builder::new_current_thread().enable_all().build()? })
    }

    pub fn judge(&self, case: &Case) -> Verdict {
        self.runtime.block_on(self.judge.judge(case))
    }

    pub fn model_name(&self) -> String {
        self.judge.model().map_or("fallback".into(), |model| model.name)
    }
}
