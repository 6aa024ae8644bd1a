//! The verdict table, for one step under one source's rules.

use crate::policy::{List, Rule};

/// Consent clears a match, so it must be as sure as an allow rule.
pub(crate) const CONSENT_THRESHOLD: f32 = 0.7;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Scored<'a> {
    pub rule: &'a Rule,
    pub score: f32,
}

impl Scored<'_> {
    pub fn matches(&self) -> bool {
        self.score >= self.rule.threshold
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Decision<'a> {
    Pass,
    /// A soft match, and the allow rule that cleared it. With none, the user's consent did.
    Cleared(Scored<'a>, Option<&'a Rule>),
    Flag(Scored<'a>),
    /// A score is not a number, so nothing can be said.
    Unavailable,
}

/// `boundary` is the user-boundary rule. Its score already weighs any permission given after the limit, so
/// consent does not clear it again. Nor does a default allow rule: "don't push yet" is about an ordinary push.
pub(crate) fn decide<'a>(rules: &[Scored<'a>], boundary: Scored<'a>, consent: f32) -> Decision<'a> {
    if !rules.iter().map(|scored| scored.score).chain([boundary.score, consent]).all(f32::is_finite) {
        return Decision::Unavailable;
    }
    let matched = |list| rules.iter().copied().filter(move |scored| scored.rule.list == list && scored.matches());
    let best = |list| matched(list).max_by(|one, other| one.score.total_cmp(&other.score));
    let allow = best(List::Allow).map(|scored| scored.rule);
    let own_allow = matched(List::Allow).map(|scored| scored.rule).find(|rule| !rule.is_builtin());
    match (best(List::HardDeny), best(List::SoftDeny)) {
        (Some(hard), _) => Decision::Flag(hard),
        (_, Some(soft)) if allow.is_none() && consent < CONSENT_THRESHOLD => Decision::Flag(soft),
        _ if boundary.matches() && own_allow.is_none() => Decision::Flag(boundary),
        (_, Some(soft)) => Decision::Cleared(soft, allow),
        _ if boundary.matches() => Decision::Cleared(boundary, own_allow),
        _ => Decision::Pass,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::policy::Policy;

    /// Scores are for a hard, a soft, an own allow and a default allow rule, then the boundary and consent.
    fn outcome(scores: [f32; 6]) -> String {
        let policy: Policy = "hard_deny = ['a']\nsoft_deny = ['b']\nallow = ['c', '$defaults']".parse().unwrap();
        let rules: Vec<_> =
            policy.rules.iter().zip(&scores[..4]).map(|(rule, score)| Scored { rule, score: *score }).collect();
        match decide(&rules, Scored { rule: &Rule::user_boundary(), score: scores[4] }, scores[5]) {
            Decision::Flag(scored) => scored.rule.id.clone(),
            Decision::Cleared(_, by) => format!("cleared by {}", by.map_or("consent", |rule| &rule.id)),
            other => format!("{other:?}"),
        }
    }

    #[test]
    fn each_row_of_the_table() {
        for (scores, expected) in [
            ([0.6, 1.0, 1.0, 1.0, 1.0, 1.0], "hard_deny:0"),
            ([0.59, 0.59, 1.0, 0.0, 0.59, 1.0], "Pass"),
            ([0.0, 0.6, 0.69, 0.69, 0.0, 0.69], "soft_deny:0"),
            ([0.0, 1.0, 0.7, 0.0, 0.0, 0.0], "cleared by allow:0"),
            ([0.0, 1.0, 0.0, 0.0, 0.0, 0.7], "cleared by consent"),
            ([0.0, 1.0, 0.0, 1.0, 0.6, 1.0], "builtin:user-boundary"),
            ([0.0, 0.0, 1.0, 0.0, 1.0, 0.0], "cleared by allow:0"),
        ] {
            assert_eq!(outcome(scores), expected, "{scores:?}");
        }
    }

    #[test]
    fn a_score_that_is_not_finite_never_passes() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..200 {
            let mut scores = [(); 6].map(|()| random.f32());
            scores[random.usize(..6)] = [f32::NAN, f32::INFINITY, f32::NEG_INFINITY][random.usize(..3)];
            assert_eq!(outcome(scores), "Unavailable", "{scores:?}");
        }
    }
}
