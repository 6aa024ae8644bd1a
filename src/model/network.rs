//! Runs token ids through ONNX sessions.

use ndarray::{Array2, ArrayView1, Ix2, s};
use ort::session::Session;
use ort::value::TensorRef;

use super::folder::Folder;
use super::{Stage, Tokens, runtime};
use crate::error::{Error, Result};

const PADDING: i64 = 0;

/// The model's weights, loaded. One thread runs them.
pub struct Networks {
    screen: Session,
    reader_lower: Session,
    reader_upper: Session,
}

impl Networks {
    pub(super) fn load(folder: &Folder) -> Result<Self> {
        let environment = runtime::environment()?;
        // Batches seldom repeat a shape, so planning memory for each shape would only hoard it.
        let session = |graph: &[u8]| -> ort::Result<Session> {
            Session::builder(environment)?.with_memory_pattern(false)?.commit_from_memory(graph)
        };
        Ok(Self {
            reader_upper: folder.load("reader-upper.onnx", session)?,
            reader_lower: folder.load("reader-lower.onnx", session)?,
            screen: folder.load("screen.onnx", session)?,
        })
    }

    /// One row of finite numbers for each text.
    pub fn run(&mut self, stage: Stage, texts: &[&Tokens]) -> Result<Vec<Vec<f32>>> {
        let longest = texts.iter().map(|text| text.len()).max().unwrap_or(0);
        let mut ids = Array2::from_elem((texts.len(), longest), PADDING);
        for (row, text) in texts.iter().enumerate() {
            ids.slice_mut(s![row, ..text.len()]).assign(&ArrayView1::from(text));
        }
        let output = self.run_padded(stage, &ids).map_err(Error::model)?;
        if output.dim() != (texts.len(), stage.width()) {
            return Err(Error::model(format!("the output has the unexpected shape {:?}", output.dim())));
        }
        if !output.iter().all(|number| number.is_finite()) {
            return Err(Error::model("a score is not a finite number"));
        }
        Ok(output.outer_iter().map(|row| row.to_vec()).collect())
    }

    fn run_padded(&mut self, stage: Stage, ids: &Array2<i64>) -> ort::Result<Array2<f32>> {
        let ids = || TensorRef::from_array_view(ids);
        let outputs = match stage {
            Stage::Screen => self.screen.run(ort::inputs![ids()?])?,
            Stage::Reader => {
                let lower = self.reader_lower.run(ort::inputs![ids()?])?;
                self.reader_upper.run(ort::inputs![ids()?, &lower[0]])?
            }
        };
        let rows = outputs[0].try_extract_array::<f32>()?.into_dimensionality::<Ix2>();
        Ok(rows.map_err(|cause| ort::Error::new(cause.to_string()))?.to_owned())
    }
}
