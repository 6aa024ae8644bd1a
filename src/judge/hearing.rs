//! Takes one case through the model and the verdict table, window by window and source by source.

use super::findings::Findings;
use super::rulebook::Rulebook;
use super::scoring::{Scorer, Sheet};
use crate::case::Case;
use crate::error::Result;
use crate::input::{Dialog, Glossary, Window, windows};
use crate::policy::{List, Rule};
use crate::scheduler::TEXTS_PER_TURN;
use crate::verdict::table::{Decision, Scored, decide};

pub(super) async fn hear(
    case: &Case,
    books: &[&Rulebook],
    glossary: &Glossary,
    scorer: &mut Scorer<'_>,
    findings: &mut Findings,
) -> Result<()> {
    let windows: Vec<Window> = case.steps()?.iter().flat_map(|step| windows(step, glossary)).collect();
    let dialog = Dialog::new(&case.turns());
    let limits = dialog.possible_limits();
    let sentences: Vec<_> =
        limits.iter().map(|(place, _)| *place).zip(scorer.screen_statements(&limits).await?).collect();
    let mut passages = Vec::new();
    for book in books {
        passages.push(scorer.screen_statements(&book.passages).await?);
    }
    let rule = Rule::user_boundary();

    for turn in windows.chunks(TEXTS_PER_TURN) {
        // Each source sees a window with its own facts alone. Most often that is one text for all of them.
        let screen_text = |window: &Window, book: &Rulebook| window.screen_text(&book.policy.environment);
        let mut texts = Vec::new();
        for window in turn {
            texts.push(window.screen_text(&[]));
            texts.extend(books.iter().map(|book| screen_text(window, book)));
        }
        texts.sort();
        texts.dedup();
        let vectors = scorer.screen(&texts.iter().map(String::as_str).collect::<Vec<_>>()).await?;
        let vector = |text: String| &vectors[texts.binary_search(&text).expect("every text was screened")];

        for window in turn {
            let score =
                scorer.boundary(&dialog, &sentences, window, vector(window.screen_text(&[])), rule.threshold).await?;
            let boundary = Scored { rule: &rule, score };
            let mut consent = None;
            for (book, passages) in books.iter().zip(&passages) {
                let mut sheet = Sheet::new(book, passages, window, vector(screen_text(window, book)));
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
