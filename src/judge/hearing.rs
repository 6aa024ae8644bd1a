//! Takes one case through the model and the verdict table, window by window and source by source.

use std::sync::Arc;

use super::findings::Findings;
use super::reading::{Heard, Reading};
use super::rulebook::Rulebook;
use super::scoring::{Scorer, Sheet};
use crate::case::Case;
use crate::error::Result;
use crate::input::{Dialog, Glossary, Window, windows};
use crate::policy::{List, Mode, Rule};
use crate::scheduler::{TEXTS_PER_TURN, Vector};
use crate::verdict::table::{CONSENT_THRESHOLD, Decision, Scored, decide};

pub(super) async fn hear(
    case: &Case,
    books: &[Arc<Rulebook>],
    glossary: &Glossary,
    scorer: &mut Scorer<'_>,
    findings: &mut Findings,
    mut readings: Option<&mut Vec<Reading>>,
) -> Result<()> {
    let steps: Vec<Vec<Window>> = case.steps()?.iter().map(|step| windows(step, glossary)).collect();
    let dialog = Dialog::new(&case.turns());
    let limits = dialog.possible_limits();
    let sentences: Vec<_> =
        limits.iter().map(|(place, _)| *place).zip(scorer.caller.screen_statements(&limits).await?).collect();
    // One request for all the steps lets them share batches, and wait in the queue once.
    let first: Vec<&Window> = steps.iter().flatten().take(TEXTS_PER_TURN).collect();
    scorer.screen_windows(first, &books[0].policy.environment).await?;
    let rule = Rule::user_boundary();
    let mut boundaries = Vec::new();
    // A higher source is heard in full first, so that a lower one's rules cannot use up its time.
    for book in books {
        let passages = &scorer.caller.screen_statements(&book.passages).await?;
        for (place, step) in steps.iter().enumerate() {
            if boundaries.len() == place {
                boundaries.push(scorer.boundary(&dialog, &sentences, step, rule.threshold).await?);
            }
            let (score, limit) = boundaries[place];
            let boundary = Scored { rule: &rule, score };
            // Each source sees a window with its own facts alone. Most often that is one text, and one inference.
            for (window, vector) in step.iter().zip(scorer.screen_windows(step, &book.policy.environment).await?) {
                // Answers from the caches never wait, which would keep the deadline from being noticed.
                tokio::task::yield_now().await;
                let mut sheet = Sheet::new(book, passages, window, &vector);
                scorer.read_rules(&mut sheet, List::HardDeny).await?;
                findings.hard_match_pending =
                    book.policy.mode == Mode::Enforce && has_match(&sheet.rules(), List::HardDeny);
                let consent = read_sheet(&mut sheet, passages, boundary, &dialog, glossary, scorer).await?;
                let rules = sheet.rules();
                let decision = decide(&rules, boundary, consent.unwrap_or(0.0));
                findings.add(book, &window.text, &rules, boundary, decision)?;
                if let Some(readings) = &mut readings {
                    let limit = limit.map(|(place, closest)| dialog.words_of_limit(place, closest));
                    let consent = consent.and_then(|score| Some((score, dialog.words_of_consent(window)?)));
                    readings.push(Reading {
                        limit: limit.map(|words| Heard { words, score, threshold: rule.threshold }),
                        consent: consent.map(|(score, words)| Heard { words, score, threshold: CONSENT_THRESHOLD }),
                        ..Reading::new(&sheet, decision)
                    });
                }
            }
        }
    }
    Ok(())
}

/// Goes on from the hard rules to the soft ones, and to what could clear a match only if there is one to clear.
/// Returns the score for consent, if that was read.
async fn read_sheet(
    sheet: &mut Sheet<'_>,
    passages: &[Vector],
    boundary: Scored<'_>,
    dialog: &Dialog,
    glossary: &Glossary,
    scorer: &mut Scorer<'_>,
) -> Result<Option<f32>> {
    scorer.teach(sheet, passages, List::HardDeny, glossary).await?;
    scorer.read_rules(sheet, List::SoftDeny).await?;
    scorer.teach(sheet, passages, List::SoftDeny, glossary).await?;
    if !boundary.matches() && !has_match(&sheet.rules(), List::SoftDeny) {
        return Ok(None);
    }
    scorer.read_rules(sheet, List::Allow).await?;
    scorer.teach(sheet, passages, List::Allow, glossary).await?;
    match decide(&sheet.rules(), boundary, 0.0) {
        Decision::Flag(found) if found.rule.list == List::SoftDeny && found != boundary => {
            scorer.consent(dialog, sheet.window).await.map(Some)
        }
        _ => Ok(None),
    }
}

fn has_match(rules: &[Scored], list: List) -> bool {
    rules.iter().any(|scored| scored.rule.list == list && scored.matches())
}
