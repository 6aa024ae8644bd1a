use std::io::{self, Write};
use std::path::PathBuf;

use anyhow::Result;
use buckler::{List, Policy, Rule, Source};
use serde::Serialize;
use serde_json::json;

use super::Status;
use super::rules_test::RulesTest;
use super::setup::PolicyOptions;
use crate::terminal::{self, BOLD, DIM, inert};

/// Print the policy in effect, or test it
#[derive(clap::Args)]
#[command(args_conflicts_with_subcommands = true)]
pub struct Rules {
    #[command(subcommand)]
    action: Option<Action>,
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    policies: PolicyOptions,
}

#[derive(clap::Subcommand)]
enum Action {
    Test(RulesTest),
}

#[derive(Serialize)]
struct InEffect {
    source: Source,
    file: Option<String>,
    /// The lists that do not hold their default rules.
    defaults_off: Vec<&'static str>,
    #[serde(flatten)]
    policy: Policy,
}

impl InEffect {
    fn new(source: Source, file: Option<PathBuf>, policy: Policy) -> Self {
        let defaults_off = crate::lint::defaults_off(&policy);
        Self { source, file: file.map(|file| file.display().to_string()), defaults_off, policy }
    }

    fn print(&self, out: &mut impl Write) -> io::Result<()> {
        match &self.file {
            Some(file) => writeln!(out, "{BOLD}The {} policy{BOLD:#}, from {}", self.source.key(), inert(file))?,
            None => writeln!(out, "{BOLD}The default policy{BOLD:#}, as there is no policy file")?,
        }
        let Policy { mode, on_error, deadline_ms, .. } = &self.policy;
        writeln!(out, "mode = {}, on_error = {}, deadline_ms = {deadline_ms}", json!(mode), json!(on_error))?;
        if !self.defaults_off.is_empty() {
            writeln!(
                out,
                "The default rules are off in {}. Add \"$defaults\" to a list to include them.",
                self.defaults_off.join(", ")
            )?;
        }
        for list in List::ALL {
            let rules: Vec<&Rule> = self.policy.rules.iter().filter(|rule| rule.list == list).collect();
            writeln!(out, "\n{BOLD}{}{BOLD:#} ({})", list.key(), rules.len())?;
            rules.into_iter().try_for_each(|rule| print_rule(out, rule))?;
        }
        writeln!(out, "\n{BOLD}environment{BOLD:#} ({})", self.policy.environment.len())?;
        for fact in &self.policy.environment {
            let name = if fact.name.is_empty() { String::new() } else { inert(&fact.name) + ": " };
            let value = if fact.value.is_empty() { format!("{DIM}not set{DIM:#}") } else { inert(&fact.value) };
            writeln!(out, "  {name}{value}")?;
        }
        writeln!(out)
    }
}

fn print_rule(out: &mut impl Write, rule: &Rule) -> io::Result<()> {
    let Rule { id, name, instructions, threshold, .. } = rule;
    writeln!(out, "  {} {DIM}[{id}, threshold {threshold}]{DIM:#}\n    {}", inert(name), inert(instructions))
}

impl Rules {
    pub fn run(self) -> Result<Status> {
        if let Some(Action::Test(test)) = self.action {
            return test.run();
        }
        let files = self.policies.load()?.into_iter();
        let mut policies: Vec<InEffect> =
            files.map(|(source, file, policy)| InEffect::new(source, Some(file), policy)).collect();
        if policies.is_empty() {
            policies.push(InEffect::new(Source::Default, None, Policy::default()));
        }
        if self.json {
            #[derive(Serialize)]
            struct Listing {
                policies: Vec<InEffect>,
                always: [Rule; 1],
            }
            terminal::print_json(&Listing { policies, always: [Rule::user_boundary()] })?;
        } else {
            let out = &mut anstream::stdout();
            policies.iter().try_for_each(|policy| policy.print(out))?;
            writeln!(out, "{BOLD}Under every policy{BOLD:#}")?;
            print_rule(out, &Rule::user_boundary())?;
        }
        Ok(Status::Clean)
    }
}
