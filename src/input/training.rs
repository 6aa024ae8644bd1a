//! Shows the training pipeline every text that the model could be given for a case.

use serde_json::{Value, json};

use super::{Dialog, Glossary, passages, windows};
use crate::case::Case;
use crate::error::Result;

/// Renders cases for `scripts/`. Not a stable interface: it changes with the model.
#[doc(hidden)]
pub struct TrainingInput(Glossary);

impl TrainingInput {
    pub fn new(glossary: &str) -> Self {
        Self(Glossary::parse(glossary))
    }

    pub fn render(&self, case: &Case) -> Result<Value> {
        let (rules, environment) =
            case.rules.as_ref().map_or((&[][..], &[][..]), |policy| (&policy.rules, &policy.environment));
        let passages: Vec<String> = rules.iter().flat_map(passages).collect();
        let dialog = Dialog::new(&case.turns());
        let limits = dialog.possible_limits();
        let steps = case.steps()?;
        let windows = steps.iter().flat_map(|step| windows(step, &self.0)).map(|window| {
            json!({
                "screen": window.screen_text(environment),
                "rules": passages.iter().map(|passage| window.against_rule(passage, environment)).collect::<Vec<_>>(),
                "consent": dialog.consent_to(&window),
                "limits": limits.iter().map(|(place, _)| dialog.limit_on(*place, &window)).collect::<Vec<_>>(),
            })
        });
        let windows: Vec<Value> = windows.collect();
        let sentences: Vec<_> = limits.iter().map(|(_, text)| text).collect();
        Ok(json!({ "windows": windows, "passages": passages, "sentences": sentences }))
    }
}
