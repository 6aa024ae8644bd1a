//! What a model folder says of itself. Calibration and gates travel with the weights that they fit.

use std::collections::HashMap;

use serde::Deserialize;
use sha2::{Digest, Sha256};

use crate::error::{Error, Result};

const FORMAT: u32 = 1;

#[derive(Debug, Deserialize)]
pub(crate) struct Manifest {
    pub name: String,
    #[serde(skip)]
    pub checksum: String,
    pub questions: Questions,
    pub(super) sha256: HashMap<String, String>,
}

/// The kinds of question that the model answers.
#[derive(Debug, Deserialize)]
pub(crate) struct Questions {
    pub deny: Calibration,
    pub default_deny: Calibration,
    pub allow: Calibration,
    pub limit: Calibration,
    pub consent: Calibration,
}

/// Turns the two stages' logits into a probability.
#[derive(Debug, Deserialize)]
pub(crate) struct Calibration {
    reader: f32,
    screen: f32,
    bias: f32,
    /// The screen's logit below which the reader is not asked.
    pub gate: f32,
    /// How many statements past the gate the reader is asked about, for one window.
    pub most_read: usize,
}

impl Calibration {
    pub fn probability(&self, reader: f32, screen: f32) -> f32 {
        sigmoid(self.reader * reader + self.screen * screen + self.bias)
    }
}

pub(crate) fn sigmoid(logit: f32) -> f32 {
    1.0 / (1.0 + (-logit).exp())
}

/// Finite even for 0 and 1.
pub(crate) fn logit(probability: f32) -> f32 {
    let probability = probability.clamp(1e-7, 1.0 - 1e-7);
    (probability / (1.0 - probability)).ln()
}

impl Manifest {
    pub(super) fn parse(json: &[u8]) -> Result<Self> {
        #[derive(Deserialize)]
        struct Header {
            format: u32,
        }
        let unreadable = |cause| Error::model(format!("manifest.json: {cause}"));
        match serde_json::from_slice::<Header>(json).map_err(unreadable)?.format {
            FORMAT => Ok(Self {
                checksum: hex::encode(Sha256::digest(json)),
                ..serde_json::from_slice(json).map_err(unreadable)?
            }),
            other => Err(Error::model(format!("this release reads model format {FORMAT}, not {other}"))),
        }
    }
}
