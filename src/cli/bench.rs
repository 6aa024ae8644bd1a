use std::num::{NonZeroU16, NonZeroUsize};
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use buckler::{Case, Device, Policy};
use reqwest::Url;
use serde_json::Value;

use super::Status;
use super::lines::Lines;
use super::setup::{JudgeOptions, TokenOption, read_file};
use crate::bench::{self, Load, Parity, Plain, Remote, Report, Setting, Target, workload};
use crate::machine::Hardware;
use crate::terminal;

/// Measure latency, throughput and memory by replaying cases. Lists such as 1,4,16 sweep a setting
#[derive(clap::Args)]
#[command(after_help = "Exit status: 0 every call was judged or refused; 2 a line or a call failed, or --parity did.")]
pub struct Bench {
    /// Cases, one JSON object on each line, gzipped if named *.gz; `-` is standard input
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// Measure the server at this address, not a judge in this process
    #[arg(long, conflicts_with_all = ["policy", "model", "device", "threads", "plain", "parity"])]
    url: Option<Url>,
    #[command(flatten)]
    token: TokenOption,
    /// Trust this PEM certificate authority, and no other, for --url
    #[arg(long, value_name = "FILE", requires = "url")]
    ca_cert: Option<PathBuf>,
    /// Calls in each run [default: every different call once]
    #[arg(long, value_name = "N")]
    calls: Option<NonZeroUsize>,
    /// Callers, each of which waits for its verdict
    #[arg(long, value_name = "N", value_delimiter = ',', default_value = "1")]
    concurrency: Vec<NonZeroU16>,
    /// Send this many calls a second, however slow the answers
    #[arg(long, value_name = "N", value_delimiter = ',', value_parser = rate, conflicts_with = "concurrency")]
    rate: Vec<f64>,
    /// Give each case this many deny rules
    #[arg(long, value_name = "N", value_delimiter = ',')]
    rules: Vec<NonZeroUsize>,
    /// The policy that --rules draws on [default: the default rules]
    #[arg(long, value_name = "FILE", requires = "rules")]
    rules_from: Option<PathBuf>,
    /// Give each case one conversation of this many user turns, taken from the cases
    #[arg(long, value_name = "N", value_delimiter = ',')]
    turns: Vec<usize>,
    /// Also time this many calls with one full pass of the reader for each rule
    #[arg(long, value_name = "N", conflicts_with_all = ["rules", "concurrency", "rate"])]
    plain: Option<NonZeroUsize>,
    /// Also check that the device's verdicts agree with the CPU's on 99% of the calls
    #[arg(long)]
    parity: bool,
    /// Write the latency curves to this SVG file
    #[arg(long, value_name = "FILE")]
    plot: Option<PathBuf>,
    /// Print the report as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    judge: JudgeOptions,
}

fn rate(text: &str) -> Result<f64, &'static str> {
    text.parse().ok().filter(|rate| (0.001..=1e6).contains(rate)).ok_or("expected a number from 0.001 to 1000000")
}

impl Bench {
    pub fn run(self) -> Result<Status> {
        let (cases, read) = self.read_cases()?;
        // Before the run, which may be long, and without emptying an older plot.
        if let Some(path) = &self.plot {
            std::fs::File::options()
                .create(true)
                .append(true)
                .open(path)
                .with_context(|| path.display().to_string())?;
        }
        let report =
            tokio::runtime::Builder::new_multi_thread().enable_all().build()?.block_on(self.measure(&cases))?;
        if self.json {
            terminal::print_json(&report)?;
        } else {
            bench::print(&mut anstream::stdout(), &report)?;
        }
        if let Some(path) = &self.plot {
            std::fs::write(path, bench::plot(&report)?).with_context(|| path.display().to_string())?;
        }
        let all_answered = report.runs.iter().all(|run| run.cold.failed + run.cached.failed == 0);
        let sound = all_answered && report.parity.as_ref().is_none_or(Parity::holds);
        Ok(if sound { read } else { Status::Failed })
    }

    /// Also says whether every line could be read.
    fn read_cases(&self) -> Result<(Vec<Value>, Status)> {
        let (mut cases, mut status) = (Vec::new(), Status::Clean);
        for path in &self.files {
            for line in Lines::open(path)? {
                let line = line?;
                match line.case() {
                    Ok(_) => cases.push(line.json()),
                    Err(cause) => status = line.complain(&cause),
                }
            }
        }
        ensure!(!cases.is_empty(), "there are no cases");
        Ok((workload::without_repeats(cases), status))
    }

    fn settings(&self, cases: &[Value], policy: &Policy) -> Result<Vec<Setting>> {
        let swept =
            |values: Vec<usize>| if values.is_empty() { vec![None] } else { values.into_iter().map(Some).collect() };
        let callers =
            self.concurrency.iter().filter(|_| self.rate.is_empty()).map(|count| Load::Concurrency(count.get().into()));
        let loads: Vec<Load> = self.rate.iter().copied().map(Load::Rate).chain(callers).collect();
        let mut settings = Vec::new();
        for rules in swept(self.rules.iter().map(|count| count.get()).collect()) {
            for turns in swept(self.turns.clone()) {
                let lists = rules.map(|count| workload::some_rules(policy, count)).transpose()?;
                let messages = turns.map(|count| workload::conversation(cases, count)).transpose()?;
                let overrides: Vec<_> =
                    Some("rules").zip(lists).into_iter().chain(Some("messages").zip(messages)).collect();
                settings.extend(loads.iter().map(|load| Setting {
                    load: *load,
                    rules,
                    turns,
                    overrides: overrides.clone(),
                }));
            }
        }
        Ok(settings)
    }

    /// In this process, a new judge with empty caches.
    fn target(&self) -> Result<Target> {
        let Some(url) = &self.url else { return Ok(Target::InProcess(Arc::new(self.judge.builder()?.build()?))) };
        let authority = self.ca_cert.as_deref().map(read_file);
        Ok(Target::Server(Remote::new(url, self.token.read()?, authority.transpose()?.as_deref())?))
    }

    async fn measure(&self, cases: &[Value]) -> Result<Report> {
        let policy = self.rules_from.as_ref().map(Policy::from_file).transpose()?.unwrap_or_default();
        let settings = self.settings(cases, &policy)?;
        // A server's caches outlast a run, so each run gets calls of its own.
        let hands = if self.url.is_some() { settings.len() } else { 1 };
        ensure!(hands <= cases.len(), "{hands} runs against a server need at least as many different calls");
        let hands = workload::deal(cases, hands, self.calls.map_or(cases.len(), usize::from));
        let (mut runs, mut described) = (Vec::new(), Default::default());
        for (setting, hand) in settings.into_iter().zip(hands.iter().cycle()) {
            let (target, count) = (self.target()?, self.calls.map_or(hand.len(), usize::from));
            described = target.describe().await?;
            if let (Target::InProcess(judge), []) = (&target, &runs[..]) {
                terminal::note_device(judge);
            }
            terminal::note(&format!("sending {count} calls: {setting}"));
            runs.push(setting.run(&target, hand, count).await?);
        }
        let ((model, device), url) = (described, self.url.as_ref().map(|url| url.origin().ascii_serialization()));
        let mut report = Report { model, device, url, hardware: Hardware::detect(), runs, plain: None, parity: None };
        let parsed = || hands[0].iter().map(|case| case.to_string().parse()).collect::<Result<Vec<Case>, _>>();
        if let Some(count) = self.plain {
            let own_rules = hands[0].iter().any(|case| !case["rules"].is_null());
            ensure!(
                report.runs[0].repeated == 0 && !own_rules,
                "--plain needs calls with no repeats and no rules of their own"
            );
            let mut policies: Vec<Policy> =
                self.judge.policies.load()?.into_iter().map(|(.., policy)| policy).collect();
            policies.extend(policies.is_empty().then(Policy::default));
            let ours = report.runs[0].cold.latency_ms.as_ref().context("the first run judged no call")?;
            report.plain =
                Some(Plain::measure(&self.judge.builder()?.build()?, &parsed()?, count.get(), &policies, ours).await?);
        }
        if self.parity {
            let (device, cpu) = (self.judge.builder()?.build()?, self.judge.builder()?.device(Device::Cpu).build()?);
            ensure!(device.model()?.device != Device::Cpu, "--parity needs a device other than the CPU");
            report.parity = Some(Parity::measure(&device, &cpu, &parsed()?).await?);
        }
        Ok(report)
    }
}
