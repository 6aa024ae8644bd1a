//! The model folder, its tokenizers and its ONNX sessions. Nothing else uses `ort`.

mod device;
mod fitting;
mod folder;
mod manifest;
mod matrix;
mod network;
mod onnx;
mod pages;
mod runtime;

use std::collections::HashMap;
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::sync::Arc;

use ndarray::ArrayView1;
use tokenizers::{EncodeInput, Tokenizer};

use crate::error::{Error, Result};
pub use device::Device;
use folder::Folder;
pub(crate) use manifest::{Calibration, Manifest, logit, sigmoid};
pub use network::Networks;
pub use runtime::{disable_telemetry, start_runtime};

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

/// How alike two windows are to the screen, from -1 to 1.
pub(crate) fn cosine(one: &[f32], other: &[f32]) -> f32 {
    let [one, other] = [one, other].map(|vector| ArrayView1::from(&vector[..vector.len() - 1]));
    one.dot(&other) / (one.dot(&one) * other.dot(&other)).sqrt()
}

/// Which model to load, and what to run it on.
#[derive(Debug, Default)]
pub struct ModelOptions {
    /// `None` is the model inside the binary.
    pub(crate) folder: Option<PathBuf>,
    pub(crate) device: Device,
    pub(crate) threads: Option<NonZeroUsize>,
}

/// All of a model but its weights. Any thread can use it.
pub struct Model {
    pub(crate) manifest: Manifest,
    pub(crate) glossary: String,
    /// The screen's vectors for the default rules, by text. They are learnt, not encoded.
    pub(crate) default_rules: HashMap<String, Arc<[f32]>>,
    pub(crate) device: Device,
    pub(crate) device_reason: Option<String>,
    screen: Tokenizer,
    reader: Tokenizer,
}

impl Model {
    /// Loads a model folder, and starts the runtime if this is the first.
    pub fn load(options: &ModelOptions) -> Result<(Self, Networks)> {
        let folder = Folder::open(options.folder.as_deref())?;
        let load_networks = || Networks::load(&folder, runtime::environment(options.threads)?, options.device);
        let tokenizer = |name| folder.load(name, Tokenizer::from_bytes);
        let (networks, [screen, reader]) =
            rayon::join(load_networks, || ["screen-tokenizer.json", "reader-tokenizer.json"].map(tokenizer));
        let (networks, device_reason) = networks?;
        let vectors: HashMap<String, Vec<f32>> =
            folder.load("default-rules.json", |json| serde_json::from_slice(&json))?;
        if vectors.values().any(|vector| vector.len() != Stage::Screen.width()) {
            return Err(Error::model("default-rules.json: a vector does not have the screen's width"));
        }
        let model = Self {
            glossary: folder.load("glossary.tsv", |bytes| String::from_utf8(bytes.into()))?,
            default_rules: vectors.into_iter().map(|(text, vector)| (text, vector.into())).collect(),
            device: networks.device,
            device_reason,
            screen: screen?,
            reader: reader?,
            manifest: folder.manifest,
        };
        pages::release_freed();
        Ok((model, networks))
    }

    /// The ids of one text for the screen, or of a pair for the reader. Nothing is cut off.
    pub fn tokenize(&self, stage: Stage, first: &str, second: Option<&str>) -> Result<Tokens> {
        let tokenizer = if stage == Stage::Screen { &self.screen } else { &self.reader };
        let text: EncodeInput = second.map_or(first.into(), |second| (first, second).into());
        Ok(tokenizer.encode_fast(text, true).map_err(Error::model)?.get_ids().iter().map(|id| i64::from(*id)).collect())
    }
}
