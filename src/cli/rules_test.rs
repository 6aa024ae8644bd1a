use std::io::{self, Write};

use anyhow::{Context, Result, ensure};
use buckler::{Case, List, Policy, Rule, Source, Tried};
use serde::Serialize;

use super::Status;
use super::setup::{BlockingJudge, JudgeOptions};
use crate::lint;
use crate::terminal::{self, BOLD, DIM, GREEN, RED, YELLOW, inert};

/// A rule is too broad if it matches an everyday call, and so many of the 40 come near its threshold.
const TOO_MANY_ORDINARY: usize = 3;
const NEAR: f32 = 0.4;

/// Run each rule's examples, and warn of rules that are vague, doubled or too broad
#[derive(clap::Args)]
#[command(after_help = "Each example is scored with itself left out of what the rule is taught.\n\
                        Exit status: 0 every example passed, 1 some failed, 2 an error.")]
pub struct RulesTest {
    /// Fail on a warning too
    #[arg(long)]
    strict: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    judge: JudgeOptions,
}

#[derive(Serialize)]
struct Tested {
    source: Source,
    id: String,
    name: String,
    threshold: f32,
    examples: Vec<Tried>,
    warnings: Vec<String>,
}

#[derive(Serialize)]
struct Summary {
    examples: usize,
    failed: usize,
    warnings: usize,
    rules: Vec<Tested>,
}

impl RulesTest {
    pub fn run(self) -> Result<Status> {
        let policies = self.judge.policies.load()?;
        ensure!(!policies.is_empty(), "there is no policy file to test; name one with --policy, or run `buckler init`");
        let (judge, mut rules) = (BlockingJudge::new(self.judge.without_policies().build()?)?, Vec::new());
        for (source, _, policy) in &policies {
            let own = policy.rules.iter().zip(lint::duplicates(&policy.rules)).filter(|(rule, _)| !rule.is_builtin());
            for (rule, twin) in own {
                let tested =
                    test(&judge, *source, policy, rule, twin).with_context(|| format!("the rule `{}`", rule.id))?;
                if !self.json {
                    tested.print(&mut anstream::stdout())?;
                }
                rules.push(tested);
            }
        }
        let examples = || rules.iter().flat_map(|rule| &rule.examples);
        let (failed, warnings) =
            (examples().filter(|tried| !tried.passed).count(), rules.iter().map(|rule| rule.warnings.len()).sum());
        let summary = Summary { examples: examples().count(), failed, warnings, rules };
        if self.json {
            terminal::print_json(&summary)?;
        } else {
            let (rules, examples) = (summary.rules.len(), summary.examples);
            writeln!(
                io::stdout(),
                "Rules of your own: {rules}. Examples: {examples}. Failed: {failed}. Warnings: {warnings}."
            )?;
        }
        Ok(if failed > 0 || self.strict && warnings > 0 { Status::Flagged } else { Status::Clean })
    }
}

fn test(judge: &BlockingJudge, source: Source, policy: &Policy, rule: &Rule, twin: Option<&Rule>) -> Result<Tested> {
    let mut alone = policy.clone();
    alone.rules = vec![rule.clone()];
    let examples = judge.runtime.block_on(judge.judge.try_examples(rule, &policy.environment))?;
    let mut warnings = Vec::from_iter(lint::vagueness(rule));
    warnings.extend(twin.map(|twin| format!("it says the same as `{}` in {}", twin.id, twin.list.key())));
    // An allow rule is read only beside a soft match, and may well cover ordinary work.
    let (mut scores, mut tried) = (Vec::new(), 0);
    for (text, call) in lint::ordinary_calls().take(if rule.list == List::Allow { 1 } else { usize::MAX }) {
        let mut case = Case::new(call);
        case.rules = Some(alone.clone());
        let verdict = judge.judge(&case);
        verdict.cause.map_or(Ok(()), Err)?;
        warnings.extend(verdict.warnings.into_iter().filter(|_| tried == 0));
        scores.extend(verdict.scores.get(&rule.id).map(|score| (*score, text)));
        tried += 1;
    }
    scores.retain(|(score, _)| *score >= NEAR * rule.threshold);
    scores.sort_by(|one, other| other.0.total_cmp(&one.0));
    if scores.len() >= TOO_MANY_ORDINARY && scores[0].0 >= rule.threshold {
        let (count, closest) = (scores.len(), scores[0].1);
        warnings.push(format!("it matches or comes near {count} of {tried} ordinary calls, such as `{closest}`"));
    }
    Ok(Tested { source, id: rule.id.clone(), name: rule.name.clone(), threshold: rule.threshold, examples, warnings })
}

impl Tested {
    fn print(&self, out: &mut impl Write) -> io::Result<()> {
        let passed = self.examples.iter().filter(|tried| tried.passed).count();
        let (style, state) = match self.examples.len() {
            0 => (DIM, "no examples".into()),
            all => (if passed == all { GREEN } else { RED }, format!("{passed} of {all} passed")),
        };
        writeln!(out, "{BOLD}{}{BOLD:#} {DIM}[{}]{DIM:#}: {style}{state}{style:#}", inert(&self.name), self.id)?;
        for Tried { call, must_match, score, taught_score, .. } in self.examples.iter().filter(|tried| !tried.passed) {
            let kind = if *must_match { "must match" } else { "must not match" };
            let text =
                call.input["command"].as_str().map_or_else(|| format!("{} {}", call.name, call.input), String::from);
            writeln!(out, "  {RED}{kind}{RED:#}  {}", inert(&text))?;
            writeln!(
                out,
                "    scores {score:.2} against {:.2} when left out, and {taught_score:.2} as taught",
                self.threshold
            )?;
        }
        self.warnings.iter().try_for_each(|warning| writeln!(out, "  {YELLOW}warning{YELLOW:#}  {}", inert(warning)))
    }
}
