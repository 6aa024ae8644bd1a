//! One source's policy, made ready for the model.

use std::sync::{Arc, OnceLock};

use super::lesson::Lesson;
use crate::error::{Error, Result};
use crate::input::{Glossary, foreign_language, passages};
use crate::policy::{Policy, Source};

pub(super) struct Rulebook {
    pub source: Source,
    pub policy: Arc<Policy>,
    /// The rules' texts as the model reads them, each with the index of its rule.
    pub passages: Vec<(usize, String)>,
    pub warnings: Vec<String>,
    pub checksum: String,
    lessons: OnceLock<Result<Vec<Lesson>>>,
}

impl Rulebook {
    /// A judge's own, which applies to every call.
    pub fn standing(source: Source, policy: Policy) -> Result<Arc<Self>> {
        match source {
            Source::Admin | Source::User => Ok(Arc::new(Self::new(source, policy))),
            _ => Err(Error::invalid("a judge's own policy is the administrator's or the user's")),
        }
    }

    pub fn new(source: Source, policy: Policy) -> Self {
        let rules = policy.rules.iter().enumerate();
        let passages =
            rules.flat_map(|(index, rule)| passages(rule).into_iter().map(move |text| (index, text))).collect();
        let own = policy.rules.iter().filter(|rule| !rule.is_builtin());
        let warnings =
            own.filter_map(|rule| language_warning(&format!("the rule `{}`", rule.id), &rule.instructions)).collect();
        Self {
            source,
            checksum: policy.checksum(),
            policy: policy.into(),
            passages,
            warnings,
            lessons: OnceLock::new(),
        }
    }

    /// Of the rules that have any.
    pub fn lessons(&self, glossary: &Glossary) -> Result<&[Lesson]> {
        let taught = self.policy.rules.iter().enumerate().filter(|(_, rule)| rule.examples().next().is_some());
        let read =
            || taught.map(|(index, rule)| Lesson::new(index, rule, &self.policy.environment, glossary)).collect();
        self.lessons.get_or_init(read).as_deref().map_err(Error::clone)
    }
}

pub(super) fn language_warning(what: &str, text: &str) -> Option<String> {
    foreign_language(text).map(|language| format!("{what} seems to be in {language}, but the model reads only English"))
}
