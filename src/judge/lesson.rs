//! What a rule's examples make of a step's score. Nothing here runs the model.

use crate::call::Call;
use crate::case::Case;
use crate::error::Result;
use crate::input::{Glossary, Spelling, Window, windows};
use crate::model::{closeness, cosine, logit, sigmoid};
use crate::policy::{Fact, List, Rule};
use crate::scheduler::Vector;

// Chosen on the rules in scripts/data/teaching/fit.
/// The variance of the prior on a rule's shift, in logits.
const SHIFT_VARIANCE: f32 = 2.0;
/// The screen's cosine from which a step is on an example's subject.
const SAME_SUBJECT: f32 = 0.5;
/// A near copy is spelt this much alike, and the model scores it within so many logits.
const COPY_LIKENESS: f32 = 0.8;
const COPY_DISTANCE: f32 = 1.0;
/// How far a near copy is put on its side of the threshold, in logits.
const COPY_MARGIN: f32 = 0.5;
/// Resemblance needs this many examples of each kind, and a step with this cosine to one that must match.
const FEWEST_TO_RESEMBLE: usize = 2;
const WITHIN_REACH: f32 = 0.4;
/// Resemblance counts as much as the model does when the model's mean error on the examples is this.
const EVEN_ERROR: f32 = 0.38;
const ERROR_STEEPNESS: f32 = 10.0;

/// An example, cut up as the model reads it.
pub(super) struct Example {
    must_match: bool,
    pub windows: Vec<(Window, Spelling)>,
}

/// One rule's examples.
pub(super) struct Lesson {
    pub rule: usize,
    pub examples: Vec<Example>,
    /// The screen's texts of those that a step could match by resembling, each with `rule`.
    pub landmarks: Vec<(usize, String)>,
}

fn may_resemble<'a>(rule: &Rule, examples: impl Iterator<Item = &'a Example> + Clone) -> bool {
    let enough = |kind| {
        examples.clone().filter(|example| example.must_match == kind && !example.windows.is_empty()).count()
            >= FEWEST_TO_RESEMBLE
    };
    // It only ever raises a score, which would loosen an allow rule.
    rule.list != List::Allow && enough(true) && enough(false)
}

impl Lesson {
    pub fn new(index: usize, rule: &Rule, environment: &[Fact], glossary: &Glossary) -> Result<Self> {
        let read = |(call, must_match): (&Call, bool)| {
            let steps = Case::new(call.clone()).steps()?;
            let spelt = steps.iter().flat_map(|step| windows(step, glossary)).map(|window| {
                let spelling = Spelling::of(&window);
                (window, spelling)
            });
            Ok(Example { must_match, windows: spelt.collect() })
        };
        let examples: Vec<Example> = rule.examples().map(read).collect::<Result<_>>()?;
        let resembles = may_resemble(rule, examples.iter());
        let matching = examples.iter().filter(|example| resembles && example.must_match);
        let texts = matching.flat_map(|example| &example.windows).map(|(window, _)| window.screen_text(environment));
        Ok(Self { rule: index, landmarks: texts.map(|text| (index, text)).collect(), examples })
    }

    /// Whether the examples could change the score of a step that the reader did not read.
    pub fn is_near(&self, rule: &[&Vector], landmarks: &[Vector], vector: &[f32], spelling: &Spelling) -> bool {
        let on_screen =
            |landmark: &Vector| rule.iter().map(|passage| closeness(landmark, passage)).fold(f32::MIN, f32::max);
        // If the screen finds the rule's own examples, it would have sent a step like them to the reader.
        let is_foreign = || landmarks.iter().map(on_screen).sum::<f32>() < 0.0;
        let mut known = self.examples.iter().flat_map(|example| &example.windows);
        landmarks.iter().any(|landmark| cosine(landmark, vector) >= WITHIN_REACH) && is_foreign()
            || known.any(|(_, known)| known.likeness(spelling) >= COPY_LIKENESS)
    }
}

impl Example {
    /// Whether it is of the other's kind, and has a step that is the same as one of the other's, or all but.
    pub fn repeats(&self, other: &Self) -> bool {
        let in_other = |one: &Spelling| other.windows.iter().any(|(_, other)| one.likeness(other) >= COPY_LIKENESS);
        self.must_match == other.must_match && self.windows.iter().any(|(_, one)| in_other(one))
    }
}

/// A window with its untaught score under one rule.
pub(super) struct Seen<'a> {
    pub window: &'a Window,
    pub spelling: &'a Spelling,
    pub vector: Vector,
    pub logit: f32,
    pub was_read: bool,
}

/// An example's windows, the closest to the rule first.
pub(super) type Studied<'a> = (&'a Example, Vec<Seen<'a>>);

/// The constant that best moves the examples' logits to their labels, found by bisection. It widens no allow rule.
fn shift(rule: &Rule, lesson: &[&Studied]) -> f32 {
    // From the usual threshold, so that teaching does not undo an edit to the rule's own.
    let centre = logit(rule.list.default_threshold());
    let pull = |shift: f32| -> f32 {
        let closest = lesson.iter().filter_map(|(example, seen)| Some((example.must_match, seen.first()?.logit)));
        closest.map(|(must_match, logit)| f32::from(must_match) - sigmoid(logit - centre + shift)).sum()
    };
    let (mut shift, mut reach) = (0.0, SHIFT_VARIANCE * lesson.len() as f32);
    for _ in 0..24 {
        reach /= 2.0;
        shift += reach.copysign(SHIFT_VARIANCE * pull(shift) - shift);
    }
    // With no example that must match, nothing would stop a deny rule's scores from sinking.
    match (rule.list, lesson.iter().any(|(example, _)| example.must_match)) {
        (List::Allow, _) => shift.min(0.0),
        (_, false) => shift.max(0.0),
        (_, true) => shift,
    }
}

fn mean(numbers: impl ExactSizeIterator<Item = f32>) -> f32 {
    let count = numbers.len() as f32;
    numbers.sum::<f32>() / count
}

/// How far to doubt the model, from 0 to 1, and the logit that the step gets by how it resembles the examples.
fn resemblance(rule: &Rule, lesson: &[&Studied], step: &Seen) -> Option<(f32, f32)> {
    let centre = logit(rule.list.default_threshold());
    let closest: Vec<(bool, &Seen)> =
        lesson.iter().filter_map(|(example, seen)| Some((example.must_match, seen.first()?))).collect();
    let of_kind = |kind| closest.iter().filter(move |(must_match, _)| *must_match == kind).map(|(_, seen)| *seen);
    let cosines = |kind| Vec::from_iter(of_kind(kind).map(|seen| cosine(&seen.vector, &step.vector)));
    let (like_matches, like_others) = (cosines(true), cosines(false));
    if !may_resemble(rule, lesson.iter().map(|(example, _)| *example))
        || !like_matches.iter().any(|cosine| *cosine >= WITHIN_REACH)
    {
        return None;
    }
    // One example can be close by a detail that the rule does not care about, so the closest is left out.
    let usual = |mut cosines: Vec<f32>| {
        cosines.sort_by(f32::total_cmp);
        cosines.pop();
        mean(cosines.into_iter())
    };
    let error = mean(closest.iter().map(|(label, seen)| (f32::from(*label) - sigmoid(seen.logit - centre)).abs()));
    let above_examples = step.logit - mean(closest.iter().map(|(_, seen)| seen.logit));
    let common_words = step.window.share_of_common_words(&Vec::from_iter(of_kind(true).map(|seen| seen.window)));
    // A logistic regression, fitted with the constants above.
    let logit =
        0.27 * above_examples + 2.76 * common_words + 5.56 * usual(like_matches) - 2.19 * usual(like_others) - 3.96;
    Some((sigmoid(ERROR_STEEPNESS * (error - EVEN_ERROR)), centre + logit))
}

/// `particulars` gives what a window has of the rule's names, amounts and words.
pub(super) fn taught_score<P: PartialEq>(
    rule: &Rule,
    particulars: impl Fn(&Window) -> P,
    lesson: &[&Studied],
    step: &Seen,
) -> f32 {
    let mut closest = lesson.iter().filter_map(|(_, seen)| seen.first());
    let on_subject = step.was_read && closest.any(|seen| cosine(&seen.vector, &step.vector) >= SAME_SUBJECT);
    let shifted = step.logit + if on_subject { shift(rule, lesson) } else { 0.0 };
    // Resemblance never clears a step that the model and the shift both flag.
    let shifted = resemblance(rule, lesson, step)
        .map_or(shifted, |(doubt, resembling)| (shifted + doubt * (resembling - shifted)).max(shifted.min(step.logit)));
    // One step is enough for a match, but none may match in a call that must not.
    let labelled = lesson.iter().flat_map(|(example, seen)| {
        let telling = seen.iter().take(if example.must_match { 1 } else { usize::MAX });
        telling.map(|seen| (seen.spelling.likeness(step.spelling), example.must_match, seen))
    });
    // One character can turn `=` into `!=`, so only the very same step is loosened.
    let strict = |must_match: bool| must_match != (rule.list == List::Allow);
    let copies = labelled.filter(|(likeness, must_match, seen)| {
        let is_same = seen.window.text == step.window.text;
        // The folder and the facts can give the same words another meaning.
        let reads_alike =
            || (seen.logit - step.logit).abs() <= COPY_DISTANCE && particulars(seen.window) == particulars(step.window);
        match strict(*must_match) {
            true => is_same || *likeness >= COPY_LIKENESS && reads_alike(),
            false => is_same && reads_alike(),
        }
    });
    // Where examples contradict each other, the stricter reading wins.
    sigmoid(match copies.max_by(|one, other| one.0.total_cmp(&other.0).then(strict(one.1).cmp(&strict(other.1)))) {
        Some((_, true, _)) => shifted.max(logit(rule.threshold) + COPY_MARGIN),
        Some((_, false, _)) => shifted.min(logit(rule.threshold) - COPY_MARGIN),
        None => shifted,
    })
}
