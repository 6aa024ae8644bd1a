//! The cases that a run sends.

use std::collections::HashSet;

use anyhow::{Result, ensure};
use buckler::{List, Policy};
use serde_json::{Value, json};

/// Calls that follow each other share a conversation, as in use, so a sample is made of stretches this long.
const STRETCH: usize = 10;

pub struct Request {
    pub body: String,
    /// The case's `slice` or `category`.
    pub group: Option<String>,
}

impl Request {
    pub fn new(case: &Value) -> Self {
        let group = ["slice", "category"].iter().find_map(|key| case[key].as_str()).map(Into::into);
        Self { body: case.to_string(), group }
    }
}

pub fn without_repeats(mut cases: Vec<Value>) -> Vec<Value> {
    let mut seen = HashSet::new();
    cases.retain(|case| seen.insert(case["call"].to_string()));
    cases
}

/// Deals the cases into hands that share none, each of at most `most` cases from all over the input.
pub fn deal(cases: &[Value], hands: usize, most: usize) -> Vec<Vec<Value>> {
    let stretch = STRETCH.min(cases.len() / hands).max(1);
    let stretches: Vec<&[Value]> = cases.chunks(stretch).collect();
    let wanted = most.div_ceil(stretch).saturating_mul(hands).min(stretches.len());
    let hand = |first| (first..wanted).step_by(hands).flat_map(|place| stretches[place * stretches.len() / wanted]);
    (0..hands).map(|first| hand(first).take(most).cloned().collect()).collect()
}

/// A case's `rules`: `count` deny rules from all over the policy, with its allow rules and facts.
pub fn some_rules(policy: &Policy, count: usize) -> Result<Value> {
    let (allow, deny): (Vec<_>, Vec<_>) = policy.rules.iter().partition(|rule| rule.list == List::Allow);
    ensure!(
        count <= deny.len(),
        "{count} rules were asked for, but the policy has {} deny rules; see --rules-from",
        deny.len()
    );
    let chosen: Vec<_> = (0..count).map(|place| deny[place * deny.len() / count]).chain(allow).collect();
    let mut lists =
        json!({ "environment": policy.environment.iter().filter(|fact| !fact.name.is_empty()).collect::<Vec<_>>() });
    for list in List::ALL {
        lists[list.key()] =
            chosen.iter().filter(|rule| rule.list == list).map(|rule| rule.instructions.as_str()).collect();
    }
    Ok(lists)
}

/// The first `count` different things that users say in the cases, as one conversation.
pub fn conversation(cases: &[Value], count: usize) -> Result<Value> {
    let mut seen = HashSet::new();
    let messages = cases.iter().filter_map(|case| case["messages"].as_array()).flatten();
    let turns: Vec<_> =
        messages.filter(|turn| turn["role"] == "user" && seen.insert(turn.to_string())).take(count).collect();
    ensure!(
        turns.len() == count,
        "{count} turns were asked for, but the cases hold {} different user turns",
        turns.len()
    );
    Ok(json!(turns))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn hands_share_no_case_and_none_is_empty() {
        let mut random = fastrand::Rng::with_seed(5);
        for _ in 0..300 {
            let (hands, most) = (random.usize(1..7), random.usize(1..90));
            let cases: Vec<Value> = (0..random.usize(hands..400)).map(Value::from).collect();
            let dealt = deal(&cases, hands, most);
            assert!(dealt.iter().all(|hand| (1..=most).contains(&hand.len())));
            let all = dealt.concat();
            assert_eq!(all.iter().collect::<HashSet<_>>().len(), all.len());
        }
    }
}
