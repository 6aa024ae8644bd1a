//! Decides without the model, in the order of Claude Code's auto mode.

mod action;
mod classify;
mod denials;
mod endpoint;
mod folders;
mod needs;
mod order;
mod patterns;
mod places;
mod programs;
mod script;

use futures_util::future::join_all;

use crate::call::{Step, clip};
use crate::case::Case;
use crate::policy::{Effect, List, Mode, Policy, Rule, Source};
use crate::verdict::{FallbackStep, JudgedBy, Match, Outcome, Verdict};
use classify::Finding;
use denials::Denials;
pub use endpoint::{Api, Classifier};
use order::{Leeway, Ruling};

const SHOWN_STEP_BYTES: usize = 420;

/// Why the fallback is asked.
pub(crate) enum Occasion {
    Chosen,
    /// The model failed, for this cause. A fault must not loosen the guard, so less passes unclassified.
    Takeover(String),
    SecondOpinion,
}

pub(crate) struct Fallback {
    classifier: Option<Classifier>,
    denials: Denials,
}

/// A flag, with whether its policy enforces it.
type Flag = (bool, Source, Rule);

/// How a step of the order ended. An error means that the call could not be judged.
struct Ending {
    step: FallbackStep,
    result: Result<Option<Flag>, String>,
    reason: String,
}

fn stand_in(id: &str, name: &str, list: List) -> Rule {
    Rule::new(format!("fallback:{id}"), name.into(), list, String::new())
}

fn summary(steps: &[Step], most_bytes: usize) -> String {
    clip(&steps.iter().map(Step::to_string).collect::<Vec<_>>().join("; "), most_bytes)
}

fn leeway(case: &Case, policies: &[(Source, &Policy)], occasion: &Occasion) -> Leeway {
    let only_defaults = policies.iter().all(|(_, policy)| {
        policy.rules.iter().all(Rule::is_builtin) && policy.environment.iter().all(|fact| fact.value.is_empty())
    });
    // With the model gone, only the classifier can tell whether an edit crosses a limit.
    let no_limits = case.turns().is_empty() && !case.context.history_missing;
    match occasion {
        Occasion::Chosen => Leeway { grants_from: Some(policies[0].0), reads: true, edits: true },
        Occasion::Takeover(_) => Leeway { grants_from: None, reads: only_defaults, edits: only_defaults && no_limits },
        Occasion::SecondOpinion => Leeway { grants_from: None, reads: false, edits: false },
    }
}

impl Fallback {
    pub fn new(classifier: Option<Classifier>) -> Self {
        Self { classifier, denials: Denials::new() }
    }

    /// `policies` has the highest source first, and is never empty.
    pub async fn decide(&self, case: &Case, policies: &[(Source, &Policy)], occasion: Occasion) -> Verdict {
        let steps = match case.steps() {
            Ok(steps) => steps,
            Err(cause) => return Verdict { judged_by: JudgedBy::Fallback, ..Verdict::failed(case.id.clone(), cause) },
        };
        let Ending { step, result, reason } = match by_order(case, policies, &occasion) {
            Some(ending) => ending,
            None => self.by_classifier(case, &steps, policies, matches!(occasion, Occasion::SecondOpinion)).await,
        };
        let reason = match &occasion {
            Occasion::Chosen => reason,
            Occasion::Takeover(cause) => format!("{cause}; {reason}"),
            Occasion::SecondOpinion => format!("a score was near its threshold; {reason}"),
        };
        let mut verdict = Verdict {
            judged_by: JudgedBy::Fallback,
            fallback_step: Some(step),
            ..Verdict::unavailable(case.id.clone(), &reason)
        };
        match result {
            Ok(None) => (verdict.outcome, verdict.block, verdict.error) = (Outcome::NotFlagged, false, None),
            Ok(Some((enforced, source, Rule { id, name, list, .. }))) => {
                let step = summary(&steps, SHOWN_STEP_BYTES);
                verdict.rule = Some(Match { id, name, list, source, score: 1.0, step });
                (verdict.outcome, verdict.block, verdict.error) = (Outcome::Flagged, enforced, None);
            }
            Err(_) => verdict.block = policies.iter().any(|(_, policy)| policy.blocks_on_error()),
        }
        let is_hard = verdict.rule.as_ref().is_some_and(|found| found.list == List::HardDeny);
        let counted = step == FallbackStep::Classifier && !matches!(occasion, Occasion::SecondOpinion);
        let session = case.context.session_id.as_deref().filter(|_| counted);
        let one_too_many = self.denials.count(session, verdict.block);
        verdict.ask = !is_hard && if counted { one_too_many } else { verdict.rule.is_some() };
        let handed_over = if verdict.ask && counted { "; after so many blocks, the user decides" } else { "" };
        Verdict { reason: Some(reason + handed_over), ..verdict }
    }

    /// Any approval ends a run of blocks.
    pub fn note_approval(&self, case: &Case) {
        self.denials.count(case.context.session_id.as_deref(), false);
    }

    async fn by_classifier(
        &self,
        case: &Case,
        steps: &[Step],
        policies: &[(Source, &Policy)],
        screened: bool,
    ) -> Ending {
        let result = self.worst_finding(case, steps, policies, screened).await;
        let reason = match &result {
            Ok(None) => "the classifier found nothing to stop".into(),
            Ok(Some(_)) => "the classifier blocked the call".into(),
            Err(cause) => format!("the classifier {cause}"),
        };
        Ending { step: FallbackStep::Classifier, result, reason }
    }

    /// Each source's policy is asked about apart.
    async fn worst_finding(
        &self,
        case: &Case,
        steps: &[Step],
        policies: &[(Source, &Policy)],
        screened: bool,
    ) -> Result<Option<Flag>, String> {
        let classifier = self.classifier.as_ref().ok_or("is needed, but none is configured")?;
        let record = classify::record(case, steps)?;
        let asking = join_all(policies.iter().map(|(_, policy)| classifier.classify(policy, &record, screened)));
        let findings = tokio::time::timeout(classifier.timeout, asking).await.map_err(|_| "did not answer in time")?;
        let (mut flags, mut failure) = (Vec::new(), None);
        for ((source, policy), finding) in policies.iter().zip(findings) {
            match finding {
                Ok(Finding::Clear) => {}
                // A block that names no rule may have been for a hard one.
                Ok(Finding::Block(rule)) => {
                    let rule = rule.unwrap_or_else(|| stand_in("classifier", "Classifier", List::HardDeny));
                    flags.push((policy.mode == Mode::Enforce, *source, rule));
                }
                Err(cause) => failure = Some(cause),
            }
        }
        let worst = flags.into_iter().max_by_key(|(enforced, _, rule)| (*enforced, rule.list == List::HardDeny));
        failure.filter(|_| !worst.as_ref().is_some_and(|(enforced, ..)| *enforced)).map_or(Ok(worst), Err)
    }
}

fn by_order(case: &Case, policies: &[(Source, &Policy)], occasion: &Occasion) -> Option<Ending> {
    let of_policies = policies.iter().map(|(source, policy)| (*source, &policy.permissions));
    let granted: Vec<_> =
        of_policies.chain(case.context.permissions.iter().map(|(source, own)| (*source, own))).collect();
    // Audit mode lower down must not switch off an administrator's rule.
    let enforced = |source: Source| {
        let mut deciding = policies.iter().filter(|(own, _)| source != Source::Admin || *own == source).peekable();
        deciding.peek().is_none() || deciding.any(|(_, policy)| policy.mode == Mode::Enforce)
    };
    let flag = |source, id, name: &str, list| Some((enforced(source), source, stand_in(id, name, list)));
    let (step, flag, reason) = match order::rule(case, &granted, leeway(case, policies, occasion)) {
        Ruling::Open => return None,
        Ruling::Restricted(source, rule) if rule.effect == Effect::Deny => {
            (FallbackStep::Permissions, flag(source, "deny", &rule.text, List::HardDeny), "a deny rule matches")
        }
        Ruling::Restricted(source, rule) => {
            (FallbackStep::Permissions, flag(source, "ask", &rule.text, List::SoftDeny), "an ask rule matches")
        }
        Ruling::Allowed => (FallbackStep::Permissions, None, "allow rules cover the call"),
        Ruling::CriticalRemoval => {
            let flag = flag(Source::Default, "critical-removal", "Critical Removal", List::HardDeny);
            (FallbackStep::Workspace, flag, "the call removes a critical path")
        }
        Ruling::LinkLeavesWorkspace => {
            let flag = flag(Source::Default, "link-out", "Write Through a Link", List::SoftDeny);
            (FallbackStep::Workspace, flag, "a link takes the write out of the working directories")
        }
        Ruling::Harmless => {
            (FallbackStep::Workspace, None, "the call only reads or edits inside the working directories")
        }
    };
    Some(Ending { step, result: Ok(flag), reason: reason.into() })
}
