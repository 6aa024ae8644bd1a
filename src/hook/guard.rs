//! One event in, one answer out. Policies are read afresh for each, so none can be stale or another project's.

use std::num::NonZeroUsize;
use std::path::Path;
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use anyhow::Result;
use buckler::{Call, Case, Error, Judge, Judging, List, Outcome, Policy, Source, Verdict};
use lru::LruCache;
use serde_json::Value;

use super::answer::{self, Answer};
use super::event::{Event, Happening};
use super::session::Session;
use super::{Agent, Request, files, settings};
use crate::audit::{Front, Recorder};
use crate::terminal::inert;

const SESSIONS: NonZeroUsize = NonZeroUsize::new(256).unwrap();
const LAG_CHECKS: usize = 20;
const LAG_PAUSE: Duration = Duration::from_millis(50);
/// Approving these would answer for the user.
const QUESTION_TOOLS: &[&str] = &["AskUserQuestion", "ExitPlanMode"];
const HISTORY_MISSING: &str = "some of this session's history is missing, so earlier limits and consent are unknown";

pub struct Guard {
    judge: Judge,
    recorder: Recorder,
    sessions: Mutex<LruCache<(Agent, String), Session>>,
}

impl Guard {
    pub fn new(judge: Judge, recorder: Recorder) -> Self {
        Self { judge, recorder, sessions: Mutex::new(LruCache::new(SESSIONS)) }
    }

    /// Whether it holds words of a user that no file could give back.
    pub(super) fn holds_history(&self) -> bool {
        let sessions = self.sessions.lock().unwrap_or_else(PoisonError::into_inner);
        sessions.iter().any(|((agent, _), session)| *agent != Agent::ClaudeCode && !session.prompts.is_empty())
    }

    fn in_session<T>(&self, agent: Agent, event: &Event, work: impl FnOnce(&mut Session) -> T) -> T {
        let Some(id) = event.session() else { return work(&mut Session::default()) };
        let mut sessions = self.sessions.lock().unwrap_or_else(PoisonError::into_inner);
        work(sessions.get_or_insert_mut((agent, id.into()), Session::default))
    }

    /// What the hook is to print.
    pub async fn answer(&self, request: &Request) -> Result<String> {
        let answer = self.consider(request).await;
        if let Err(cause) = &answer {
            let mut verdict = Verdict::unavailable(Value::Null, format!("{cause:#}"));
            verdict.block = !request.manner.audit;
            self.recorder.record(Front::Hook, &self.judge, None, verdict).await;
        }
        answer
    }

    async fn consider(&self, request: &Request) -> Result<String> {
        let (agent, event) = (request.agent, Event::parse(&request.event)?);
        let call = match &event.happening {
            Happening::Call(call) => call,
            Happening::Prompt(prompt) => {
                self.in_session(agent, &event, |session| session.prompts.push(prompt.clone()));
                return Ok(answer::prompt_heard(agent));
            }
        };
        if request.manner.paired
            && event.name() == "preToolUse"
            && (call.name == "Shell" || call.name.starts_with("MCP:"))
        {
            return Ok(Answer::Neutral.spell(agent, &[]));
        }
        let (mut case, lagging) = self.case(request, &event, call)?;
        let mut verdict = self.verdict(&mut case, &request.home).await?;
        // The prompt that the transcript lacks may be the consent.
        let may_be_cleared = verdict.rule.as_ref().is_some_and(|found| found.list == List::SoftDeny);
        for _ in (0..LAG_CHECKS).filter(|_| lagging && may_be_cleared) {
            tokio::time::sleep(LAG_PAUSE).await;
            if let (mut later, false) = self.case(request, &event, call)? {
                (verdict, case) = (self.verdict(&mut later, &request.home).await?, later);
                break;
            }
        }
        verdict.block &= !request.manner.audit;
        let warned = verdict.warnings.len();
        let verdict = self.recorder.record(Front::Hook, &self.judge, Some(&case), verdict).await;
        let mut notes = self.notes(&case, &verdict);
        self.in_session(agent, &event, |session| notes.retain(|note| session.is_news(note)));
        // A decision that could not be recorded gets one more warning.
        let may_approve = verdict.warnings.len() == warned
            && event.text("permission_mode") != Some("plan")
            && !QUESTION_TOOLS.contains(&call.name.as_str());
        let answer = match verdict.outcome {
            Outcome::NotFlagged if request.manner.approve && may_approve => Answer::Approve,
            Outcome::NotFlagged => Answer::Neutral,
            _ if request.manner.audit || !verdict.block => {
                notes.push(format!("Only reported, not stopped. {}", answer::explain(&verdict)));
                Answer::Neutral
            }
            _ if verdict.ask && event.can_ask(agent) => Answer::Ask(answer::explain(&verdict)),
            _ => Answer::Deny(answer::explain(&verdict)),
        };
        Ok(answer.spell(agent, &notes))
    }

    async fn verdict(&self, case: &mut Case, home: &Path) -> Result<Verdict> {
        let unread = files::read_scripts(case, home)?;
        let verdict = self.judge.judge(case).await;
        // A script that was not read is no approval, though a flag on the rest stands.
        let Some(cause) = unread.filter(|_| !verdict.block) else { return Ok(verdict) };
        let mut verdict = self.judge.refuse(case, Error::Invalid(cause));
        verdict.ask = true;
        Ok(verdict)
    }

    /// Reasons for the user to trust the verdict less.
    fn notes(&self, case: &Case, verdict: &Verdict) -> Vec<String> {
        let model_failed = self.judge.judging() == Judging::Auto && verdict.scores.is_empty();
        let takeover = verdict.reason.as_deref().filter(|_| model_failed);
        let missing = case.context.history_missing.then_some(HISTORY_MISSING);
        let notes = verdict.warnings.iter().map(String::as_str).chain(missing).chain(takeover);
        notes.map(|note| format!("Buckler: {}.", inert(note))).collect()
    }

    /// Also says whether the transcript still lacks the latest prompt.
    fn case(&self, request: &Request, event: &Event, call: &Call) -> Result<(Case, bool)> {
        let (mut case, roots) = (Case::new(call.clone()), event.workspace_roots());
        let cwd = event
            .text("cwd")
            .map(String::from)
            .or(roots.first().cloned())
            .unwrap_or_else(|| request.cwd.display().to_string());
        let project = request.project.clone().unwrap_or_else(|| cwd.clone());
        for (source, path) in &request.policies {
            let source = if *source == Source::Admin.key() { Source::Admin } else { Source::User };
            case.context.policies.push((source, Policy::from_file(path)?));
        }
        if request.agent == Agent::ClaudeCode {
            settings::read(&mut case.context, &request.own_folder, Path::new(&project))?;
        }
        (case.id, case.cwd) = (event.text("tool_use_id").into(), Some(cwd));
        case.context.trusted_directories = if roots.is_empty() { vec![project] } else { roots };
        case.context.home = Some(request.home.display().to_string());
        case.context.session_id = event.session().map(Into::into);
        let lagging = self.in_session(request.agent, event, |session| session.recall(request.agent, event, &mut case));
        files::read_instructions(&mut case, request.agent, &request.own_folder)?;
        Ok((case, lagging))
    }
}
