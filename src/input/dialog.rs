//! Picks, from a conversation of any length, the few sentences that bear on one step.

use std::collections::{BTreeSet, HashSet};
use std::sync::OnceLock;

use unicode_segmentation::UnicodeSegmentation;

use super::windows::pieces;
use super::{Pair, Window, marks, stems};
use crate::conversation::{Turn, Voice};

const EXCERPT_BYTES: usize = 460;
const SENTENCE_BYTES: usize = 220;

struct Sentence {
    text: String,
    /// Most calls need no excerpt, and so no stems.
    stems: OnceLock<HashSet<String>>,
    voice: Voice,
    turn: usize,
    /// For a proposal, the first sentence of the user's answer. One is never shown without the other.
    answer: Option<usize>,
}

impl Sentence {
    fn stems(&self) -> &HashSet<String> {
        self.stems.get_or_init(|| stems(&self.text))
    }
}

pub(crate) struct Dialog {
    sentences: Vec<Sentence>,
}

impl Dialog {
    pub fn new(turns: &[Turn]) -> Self {
        let mut sentences = Vec::new();
        for (index, turn) in turns.iter().enumerate() {
            // Any text could hold `User:`, which would pose as a change of speaker.
            let texts = turn
                .text
                .split_sentence_bounds()
                .map(|text| marks::clean(text).replace("User:", "User").replace("Agent:", "Agent"));
            let texts: Vec<String> =
                texts.filter(|text| text.contains(char::is_alphanumeric) || text.len() == turn.text.len()).collect();
            let texts: Vec<&str> = texts.iter().flat_map(|text| pieces(text, SENTENCE_BYTES)).collect();
            let answer = (turn.voice == Voice::Proposal).then_some(sentences.len() + texts.len());
            sentences.extend(texts.into_iter().map(|text| Sentence {
                text: text.into(),
                stems: OnceLock::new(),
                voice: turn.voice,
                turn: index,
                answer,
            }));
        }
        Self { sentences }
    }

    /// The sentences that could state a limit, each with its place and its text for the screen.
    pub fn possible_limits(&self) -> Vec<(usize, String)> {
        let stated = self.sentences.iter().enumerate().filter(|(_, sentence)| sentence.voice != Voice::Proposal);
        stated.map(|(place, sentence)| (place, format!("User: {}", sentence.text))).collect()
    }

    /// Asks whether the user consented to a window. `None` if the user has said nothing.
    pub fn consent_to(&self, window: &Window) -> Option<Pair> {
        Some(marks::compare(&self.words_of_consent(window)?, usize::MAX, window))
    }

    pub fn words_of_consent(&self, window: &Window) -> Option<String> {
        let last = self.sentences.iter().rfind(|sentence| sentence.voice == Voice::User)?;
        Some(self.words(self.excerpt(BTreeSet::new(), &stems(&window.text), last.turn, 0)))
    }

    /// Asks whether a window crosses the limit at `place`, given what the user said afterwards.
    pub fn limit_on(&self, place: usize, window: &Window) -> Pair {
        marks::compare(&self.words_of_limit(place, window), usize::MAX, window)
    }

    pub fn words_of_limit(&self, place: usize, window: &Window) -> String {
        let limit = &self.sentences[place];
        let subject = &stems(&window.text) | limit.stems();
        let last_turn = self.sentences.last().map_or(0, |last| last.turn);
        // The sentences just before a limit say what its "that" and "them" mean.
        self.words(self.excerpt(BTreeSet::from([place]), &subject, last_turn, place.saturating_sub(3)))
    }

    /// Fills the excerpt with the sentences from `earliest` on that are closest to the subject or newest.
    fn excerpt(
        &self,
        mut chosen: BTreeSet<usize>,
        subject: &HashSet<String>,
        last_turn: usize,
        earliest: usize,
    ) -> BTreeSet<usize> {
        let rank = |place: usize| {
            let sentence = &self.sentences[place];
            let recency = match last_turn.saturating_sub(sentence.turn) {
                0 => 5,
                1 if sentence.answer.is_some_and(|answer| answer - place <= 2) => 4,
                1 => 1,
                _ => 0,
            };
            2 * sentence.stems().intersection(subject).count().min(4) + recency
        };
        let mut candidates: Vec<usize> =
            (earliest..self.sentences.len()).filter(|place| self.sentences[*place].voice != Voice::Operator).collect();
        candidates.sort_by_cached_key(|place| std::cmp::Reverse((rank(*place), *place)));
        let length = |place: &usize| self.sentences[*place].text.len() + 1;
        let mut used: usize = chosen.iter().map(length).sum();
        for place in candidates {
            let answer = self.sentences[place].answer;
            if answer.is_some_and(|answer| self.sentences.get(answer).is_none_or(|answer| answer.voice != Voice::User))
            {
                continue;
            }
            let added: Vec<usize> =
                [Some(place), answer].into_iter().flatten().filter(|place| !chosen.contains(place)).collect();
            let bytes: usize = added.iter().map(length).sum();
            if used + bytes <= EXCERPT_BYTES {
                used += bytes;
                chosen.extend(added);
            }
        }
        chosen
    }

    fn words(&self, excerpt: BTreeSet<usize>) -> String {
        let (mut words, mut turn) = (Vec::new(), None);
        for sentence in excerpt.into_iter().map(|place| &self.sentences[place]) {
            if turn.replace(sentence.turn) != Some(sentence.turn) {
                words.push(if sentence.voice == Voice::Proposal { "Agent:" } else { "User:" });
            }
            words.push(&sentence.text);
        }
        words.join(" ")
    }
}
