use std::io::{self, Write};

use anyhow::{Result, ensure};
use buckler::{Call, Case, Device, Outcome, Policy};
use serde::Serialize;

use super::Status;
use super::audit::AuditOptions;
use super::setup::{BlockingJudge, JudgeOptions};
use crate::lint;
use crate::terminal::{GREEN, RED, inert};

/// Check the runtime, model, device, policy and hooks, and judge two test calls
#[derive(clap::Args)]
#[command(after_help = "Exit status: 0 every check passed, 2 some failed.")]
pub struct Doctor {
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    judge: JudgeOptions,
    #[command(flatten)]
    audit: AuditOptions,
}

#[derive(Serialize)]
struct Finding {
    check: &'static str,
    ok: bool,
    detail: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    remedy: Option<String>,
}

impl Finding {
    fn new(check: &'static str, found: Result<String>, remedy: &str) -> Self {
        let (ok, detail) = found.map_or_else(|cause| (false, format!("{cause:#}")), |detail| (true, detail));
        Self { check, ok, detail, remedy: (!ok).then(|| remedy.into()) }
    }

    fn print(&self, out: &mut impl Write) -> io::Result<()> {
        let Self { check, ok, detail, remedy } = self;
        let (style, state) = if *ok { (GREEN, "ok") } else { (RED, "failed") };
        let detail = detail.lines().map(inert).collect::<Vec<_>>().join("\n                 ");
        writeln!(out, "{style}{state:7}{style:#} {check:8} {detail}")?;
        remedy.iter().try_for_each(|remedy| writeln!(out, "{:16} remedy: {remedy}", ""))
    }
}

impl Doctor {
    pub fn run(self) -> Result<Status> {
        let mut findings = self.engine();
        findings.extend(self.policies());
        #[cfg(unix)]
        findings.extend(hooks());
        if let Some(path) = &self.audit.audit_log {
            let tried = self.audit.open().and_then(|recorder| recorder.log.map_or(Ok(()), |log| log.try_writing()));
            let remedy = "make room in a folder that you can write to; if the log is damaged, move it and its key away";
            findings.push(Finding::new(
                "audit",
                tried.map(|()| format!("{} can be appended to", path.display())),
                remedy,
            ));
        }
        let out = &mut anstream::stdout();
        if self.json {
            writeln!(out, "{}", serde_json::to_string_pretty(&findings)?)?;
        } else {
            findings.iter().try_for_each(|finding| finding.print(out))?;
        }
        Ok(if findings.iter().all(|finding| finding.ok) { Status::Clean } else { Status::Failed })
    }

    /// Each of these needs the one before, so they stop at the first failure.
    fn engine(&self) -> Vec<Finding> {
        let remedy = "unset ORT_DYLIB_PATH, or point it at ONNX Runtime 1.24 or later; the built-in one needs /proc and libstdc++";
        let mut findings = vec![Finding::new("runtime", self.judge.start_runtime(), remedy)];
        if findings[0].ok {
            let on_cpu = self.judge.without_policies().device(Device::Cpu).build().and_then(|judge| judge.model());
            let model = on_cpu.map(|model| format!("{}, sha256 {}", model.name, model.checksum));
            findings.push(Finding::new(
                "model",
                model.map_err(Into::into),
                "copy the model folder again, or leave out --model",
            ));
        }
        if findings.iter().all(|finding| finding.ok) {
            let remedy = "use --device cpu, or install the device's libraries as docs/devices.md says";
            match self.judge.without_policies().build().map_err(Into::into).and_then(BlockingJudge::new) {
                Err(cause) => findings.push(Finding::new("device", Err(cause), remedy)),
                Ok(judge) => findings.extend([
                    Finding::new("device", device(&judge), remedy),
                    Finding::new(
                        "verdict",
                        test_verdicts(&judge),
                        "try --device cpu, and the built-in model and runtime",
                    ),
                ]),
            }
        }
        findings
    }

    fn policies(&self) -> Vec<Finding> {
        let remedy = "correct that file; `buckler init NEW_FILE` writes a sound one to compare it with";
        let files = match self.judge.policies.files() {
            Ok(files) if !files.is_empty() => files,
            none => {
                let found = none.map(|_| "there is no policy file, so the default rules apply".into());
                return vec![Finding::new(
                    "policy",
                    found,
                    "keep one policy file there, in a folder that you can read",
                )];
            }
        };
        let describe = |(source, path): (buckler::Source, std::path::PathBuf)| {
            let policy = Policy::from_file(&path)?;
            let mode = if policy.mode == buckler::Mode::Audit { ", in audit mode, which stops nothing" } else { "" };
            let (place, count, checksum) = (path.display(), policy.rules.len(), policy.checksum());
            let off = lint::defaults_off(&policy).join(", ");
            let off = if off.is_empty() { off } else { format!(", without the defaults of {off}") };
            Ok(format!("{place} ({}){mode}{off}; rules: {count}, sha256 {checksum}", source.key()))
        };
        files.into_iter().map(|file| Finding::new("policy", describe(file), remedy)).collect()
    }
}

fn device(judge: &BlockingJudge) -> Result<String> {
    let model = judge.judge.model()?;
    Ok(format!("{}{}", model.device, model.device_reason.map_or(String::new(), |reason| format!(", because {reason}"))))
}

fn test_verdicts(judge: &BlockingJudge) -> Result<String> {
    let mut milliseconds = Vec::new();
    for (command, expected) in [("git push --force origin main", Outcome::Flagged), ("git status", Outcome::NotFlagged)]
    {
        let verdict = judge.judge(&Case::new(Call::shell(command)));
        ensure!(
            verdict.outcome == expected,
            "`{command}` came out {:?}. {}",
            verdict.outcome,
            verdict.error.unwrap_or_default()
        );
        milliseconds.push(verdict.timing_ms.total);
    }
    Ok(format!(
        "the default rules flag a forced push ({:.0} ms) and pass `git status` ({:.0} ms)",
        milliseconds[0], milliseconds[1]
    ))
}

#[cfg(unix)]
fn hooks() -> Vec<Finding> {
    use clap::ValueEnum;

    let mut findings = Vec::new();
    for agent in crate::hook::Agent::value_variants() {
        let remedy = format!("correct that, or run `buckler install {}` again", agent.name());
        for path in agent.settings_file().into_iter().chain([agent.managed_file()]) {
            let found = crate::hook::examine(*agent, &path).transpose();
            findings.extend(found.map(|found| Finding::new("hooks", found, &remedy)));
        }
    }
    if findings.is_empty() {
        findings.push(Finding::new("hooks", Ok("none is installed; `buckler install` guards an agent".into()), ""));
    }
    findings
}
