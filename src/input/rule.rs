//! A rule as the model reads it, with the environment facts that bear on it.

use unicode_segmentation::UnicodeSegmentation;

use super::marks::{self, PRESENT};
use super::windows::pieces;
use super::{Pair, Window, names, stems};
use crate::call::clip;
use crate::policy::{Fact, List, Rule};

const PASSAGE_BYTES: usize = 600;
const OPENING_BYTES: usize = 140;
const FACT_BYTES: usize = 160;
const MAX_FACTS: usize = 3;

/// A rule's text in pieces that fit the model. Each later one repeats how the rule opens.
pub(crate) fn passages(rule: &Rule) -> Vec<String> {
    let lead = if rule.list == List::Allow { "Permitted:" } else { "Rule:" };
    let text = marks::clean(&rule.instructions);
    let opening = clip(text.unicode_sentences().next().unwrap_or_default().trim(), OPENING_BYTES);
    let mut passages = vec![lead.to_owned()];
    for sentence in text.split_sentence_bounds().flat_map(|sentence| pieces(sentence, PASSAGE_BYTES - OPENING_BYTES)) {
        if passages.last().is_some_and(|last| last.len() + sentence.len() > PASSAGE_BYTES) {
            passages.push(format!("{lead} {opening}"));
        }
        let last = passages.last_mut().expect("there is a first passage");
        if !last.ends_with(' ') {
            last.push(' ');
        }
        last.push_str(sentence);
    }
    passages
}

impl Window {
    /// Asks whether this window matches a passage of a rule.
    pub fn against_rule(&self, passage: &str, environment: &[Fact]) -> Pair {
        let statement = with_facts(passage, &self.relevant_facts(passage, environment));
        let (statement, step) = marks::compare(&statement, passage.len(), self);
        (step, statement)
    }

    /// The window with the facts that name something in it, so that the screen sees `atlas` as production.
    pub fn screen_text(&self, environment: &[Fact]) -> String {
        with_facts(&self.glossed(&self.text), &self.relevant_facts("", environment))
    }

    /// Facts count if they name something in the step, or if the rule speaks of their subject. Spare places go to
    /// facts that share a value with those, as `Current context: blue` does with `Production cluster: blue`.
    fn relevant_facts(&self, passage: &str, environment: &[Fact]) -> Vec<String> {
        let subject = stems(passage);
        let (mut ranked, mut others) = (Vec::new(), Vec::new());
        for fact in environment.iter().filter(|fact| !fact.value.trim().is_empty()) {
            let (name, value) = (marks::clean(&fact.name), marks::clean(&fact.value));
            // Of a long list, the part that names this step's target is the part to read.
            let parts = pieces(&value, FACT_BYTES);
            let naming = parts
                .iter()
                .find(|part| names::compare(part, 0, self).0.iter().any(|(_, mark)| mark.contains(PRESENT)));
            let shared = stems(if name.is_empty() { &value } else { &name }).intersection(&subject).count();
            let part = naming.unwrap_or(&parts[0]);
            let text = if name.is_empty() { part.to_string() } else { format!("{name}: {part}") };
            match shared + 2 * usize::from(naming.is_some()) {
                0 => others.push((stems(part), text)),
                rank => ranked.push((rank, text)),
            }
        }
        ranked.sort_by_key(|(rank, _)| std::cmp::Reverse(*rank));
        let mut facts: Vec<String> = ranked.into_iter().take(MAX_FACTS).map(|(_, text)| text).collect();
        let mentioned = stems(&facts.join(" "));
        let linked = others.into_iter().filter(|(value, _)| !value.is_empty() && value.is_subset(&mentioned));
        facts.extend(linked.take(MAX_FACTS - facts.len()).map(|(_, text)| text));
        facts
    }
}

fn with_facts(text: &str, facts: &[String]) -> String {
    if facts.is_empty() { text.into() } else { format!("{text} Facts: {}", facts.join("; ")) }
}
