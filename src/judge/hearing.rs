//! Takes one case through the model and the verdict table, window by window and source by source.

use super::findings::Findings;
use super::rulebook::Rulebook;
use super::scoring::{Scorer, Sheet};
use crate::case::Case;
use crate::error::Result;
use crate::input::{Dialog, Glossary, Window, windows};
use crate::policy::{List, Rule};
use crate::verdict::table::{Decision, Scored, decide};

pub(super) async fn hear(
    case: &Case,
    books: &[&Rulebook],
    glossary: &Glossary,
    scorer: &mut Scorer<'_>,
    findings: &mut Findings,
) -> Result<()> {
    let steps: Vec<Vec<Window>> = case.steps()?.iter().map(|step| windows(step, glossary)).collect();
    let dialog = Dialog::new(&case.turns());
    let limits = dialog.possible_limits();
    let sentences: Vec<_> =
        limits.iter().map(|(place, _)| *place).zip(scorer.screen_statements(&limits).await?).collect();
    let mut passages = Vec::new();
    for book in books {
        passages.push(scorer.screen_statements(&book.passages).await?);
    }

    // Each source sees a window with its own facts alone. Most often that is one text for all of them.
    let mut texts = Vec::new();
    for window in steps.iter().flatten() {
        texts.push(window.screen_text(&[]));
        texts.extend(books.iter().map(|book| window.screen_text(&book.policy.environment)));
    }
    texts.sort();
    texts.dedup();
    let vectors = scorer.screen(&texts.iter().map(String::as_str).collect::<Vec<_>>()).await?;
    let vector = |text: String| vectors[texts.binary_search(&text).expect("every text was screened")].as_slice();

    let rule = Rule::user_boundary();
    for step in &steps {
        let screened: Vec<_> = step.iter().map(|window| (window, vector(window.screen_text(&[])))).collect();
        let score = scorer.boundary(&dialog, &sentences, &screened, rule.threshold).await?;
        let boundary = Scored { rule: &rule, score };
        for window in step {
            let mut consent = None;
            for (book, passages) in books.iter().zip(&passages) {
                let mut sheet =
                    Sheet::new(book, passages, window, vector(window.screen_text(&book.policy.environment)));
                scorer.read_rules(&mut sheet, List::HardDeny).await?;
                scorer.read_rules(&mut sheet, List::SoftDeny).await?;
                // What could clear a match is read only if there is one to clear.
                if has_soft_match(&sheet.rules(), boundary) {
                    scorer.read_rules(&mut sheet, List::Allow).await?;
                }
                let rules = sheet.rules();
                let mut decision = decide(&rules, boundary, 0.0);
                if matches!(decision, Decision::Flag(found) if found.rule.list == List::SoftDeny && found != boundary) {
                    let score = match consent {
                        Some(score) => score,
                        None => *consent.insert(scorer.consent(&dialog, window).await?),
                    };
                    decision = decide(&rules, boundary, score);
                }
                findings.add(book, &window.text, &rules, boundary, decision)?;
            }
        }
    }
    Ok(())
}

fn has_soft_match(rules: &[Scored], boundary: Scored) -> bool {
    boundary.matches() || rules.iter().any(|scored| scored.rule.list == List::SoftDeny && scored.matches())
}
