//! The model folder, its tokenizers and its ONNX sessions. Nothing else uses `ort`.

mod folder;
mod manifest;
mod network;
mod pages;
mod runtime;

use std::collections::HashMap;
use std::path::Path;

use ndarray::ArrayView1;
use tokenizers::{EncodeInput, Tokenizer};

use crate::error::{Error, Result};
use folder::Folder;
pub(crate) use manifest::{Calibration, Manifest, sigmoid};
pub use network::Networks;
pub use runtime::disable_telemetry;

pub(crate) type Tokens = Vec<i64>;

/// Which of the model's two networks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stage {
    /// Gives one text a vector, cheaply, so that every rule can be scored.
    Screen,
    /// Reads a step and a statement together.
    Reader,
}

impl Stage {
    fn width(self) -> usize {
        match self {
            Self::Screen => 385,
            Self::Reader => 3,
        }
    }
}

/// The reader's outputs, in order.
#[derive(Clone, Copy)]
pub(crate) enum Answer {
    Match,
    Consent,
    Limit,
}

/// The screen's logit: the product of two vectors, plus the last entry of each as its own bias.
pub(crate) fn closeness(window: &[f32], statement: &[f32]) -> f32 {
    let last = window.len() - 1;
    ArrayView1::from(&window[..last]).dot(&ArrayView1::from(&statement[..last])) + window[last] + statement[last]
}

/// All of a model but its weights. Any thread can use it.
pub struct Model {
    pub(crate) manifest: Manifest,
    pub(crate) glossary: String,
    /// The screen's vectors for the default rules, by text. They are learnt, not encoded.
    pub(crate) default_rules: HashMap<String, Vec<f32>>,
    screen: Tokenizer,
    reader: Tokenizer,
}

impl Model {
    /// Loads a model folder, or with `None` the model inside the binary.
    pub fn load(path: Option<&Path>) -> Result<(Self, Networks)> {
        let folder = Folder::open(path)?;
        let networks = Networks::load(&folder)?;
        let model = Self {
            glossary: folder.load("glossary.tsv", |bytes| String::from_utf8(bytes.into()))?,
            default_rules: folder.load("default-rules.json", |bytes| serde_json::from_slice(bytes))?,
            screen: folder.load("screen-tokenizer.json", |bytes| Tokenizer::from_bytes(bytes))?,
            reader: folder.load("reader-tokenizer.json", |bytes| Tokenizer::from_bytes(bytes))?,
            manifest: folder.manifest,
        };
        if model.default_rules.values().any(|vector| vector.len() != Stage::Screen.width()) {
            return Err(Error::model("default-rules.json: a vector does not have the screen's width"));
        }
        Ok((model, networks))
    }

    /// The ids of one text for the screen, or of a pair for the reader. Nothing is cut off.
    pub fn tokenize<'a>(&self, stage: Stage, text: impl Into<EncodeInput<'a>>) -> Result<Tokens> {
        let tokenizer = if stage == Stage::Screen { &self.screen } else { &self.reader };
        Ok(tokenizer.encode_fast(text, true).map_err(Error::model)?.get_ids().iter().map(|id| i64::from(*id)).collect())
    }
}
