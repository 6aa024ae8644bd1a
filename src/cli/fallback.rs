//! The options that say when the fallback judges, and whom it asks.

use std::time::Duration;

use anyhow::Result;
use buckler::{Api, Classifier, JudgeBuilder, Judging};
use clap::ValueEnum;

#[derive(Clone, Copy, ValueEnum)]
enum Choice {
    Auto,
    Model,
    Fallback,
}

#[derive(Clone, Copy, ValueEnum)]
enum Format {
    Openai,
    Anthropic,
}

// The endpoint has no environment variable, since a repository's settings can set those for a hook.
#[derive(clap::Args)]
#[command(next_help_heading = "Fallback")]
pub struct FallbackOptions {
    /// What judges; `auto` is the model, and the fallback when it cannot [default: auto; for eval and replay, model]
    #[arg(long, ignore_case = true)]
    judge: Option<Choice>,
    /// The language model server that the fallback asks. Its key, if any, goes in BUCKLER_CLASSIFIER_KEY
    #[arg(long, value_name = "URL", requires = "classifier_model")]
    classifier_url: Option<String>,
    /// The model to ask for there
    #[arg(long, value_name = "NAME", requires = "classifier_url")]
    classifier_model: Option<String>,
    /// Its wire format [default: openai]
    #[arg(long, value_name = "API", ignore_case = true, requires = "classifier_url")]
    classifier_api: Option<Format>,
    /// How long it may take over one call [default: 20]
    #[arg(long, value_name = "SECONDS", requires = "classifier_url", value_parser = clap::value_parser!(u32).range(1..))]
    classifier_timeout: Option<u32>,
    /// Let it decide calls that turn on a score this near its threshold, such as 0.1
    #[arg(long, value_name = "MARGIN", requires = "classifier_url", value_parser = margin)]
    second_opinion: Option<f32>,
}

fn margin(text: &str) -> Result<f32, &'static str> {
    text.parse().ok().filter(|margin| (0.0..=1.0).contains(margin)).ok_or("expected a number from 0 to 1")
}

impl FallbackOptions {
    pub fn apply(&self, builder: JudgeBuilder, default: Judging) -> Result<JudgeBuilder> {
        let mut builder = builder.judging(match self.judge {
            None => default,
            Some(Choice::Auto) => Judging::Auto,
            Some(Choice::Model) => Judging::Model,
            Some(Choice::Fallback) => Judging::Fallback,
        });
        if let (Some(url), Some(model)) = (&self.classifier_url, &self.classifier_model) {
            let api = if matches!(self.classifier_api, Some(Format::Anthropic)) { Api::Anthropic } else { Api::OpenAi };
            let mut classifier = Classifier::new(url, api, model)?;
            if let Some(key) = std::env::var("BUCKLER_CLASSIFIER_KEY").ok().filter(|key| !key.trim().is_empty()) {
                classifier = classifier.key(key.trim());
            }
            if let Some(seconds) = self.classifier_timeout {
                classifier = classifier.timeout(Duration::from_secs(seconds.into()));
            }
            builder = builder.classifier(classifier);
        }
        Ok(self.second_opinion.into_iter().fold(builder, JudgeBuilder::second_opinion))
    }

    /// These options again, for another process.
    pub fn arguments(&self) -> Vec<String> {
        fn name(value: impl ValueEnum) -> Option<String> {
            Some(value.to_possible_value()?.get_name().into())
        }
        super::setup::flags([
            ("judge", self.judge.and_then(name)),
            ("classifier-url", self.classifier_url.clone()),
            ("classifier-model", self.classifier_model.clone()),
            ("classifier-api", self.classifier_api.and_then(name)),
            ("classifier-timeout", self.classifier_timeout.map(|seconds| seconds.to_string())),
            ("second-opinion", self.second_opinion.map(|margin| margin.to_string())),
        ])
    }
}
