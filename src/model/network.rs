//! Runs token ids through ONNX sessions.

use std::time::{Duration, Instant};

use ndarray::{Array2, ArrayView1, Ix2, s};
use ort::environment::Environment;
use ort::session::Session;
use ort::value::TensorRef;

use super::fitting::fit;
use super::folder::Folder;
use super::{Device, Stage, Tokens, pages};
use crate::error::{Error, Result};

const PADDING: i64 = 0;
/// Tensors of many sizes leave holes in the heap. Giving them back after every run would slow the next.
const RELEASE_EVERY: Duration = Duration::from_secs(1);

/// The model's weights, loaded. One thread runs them.
pub struct Networks {
    pub(crate) device: Device,
    screen: Session,
    reader_lower: Session,
    reader_upper: Session,
    released: Instant,
}

impl Networks {
    /// Also says why, if [`Device::Auto`] falls back to the CPU.
    pub(super) fn load(folder: &Folder, runtime: &Environment, device: Device) -> Result<(Self, Option<String>)> {
        if device != Device::Auto {
            return Ok((Self::load_on(folder, runtime, device)?, None));
        }
        let mut reason = "this build of ONNX Runtime supports no accelerator".to_owned();
        for device in Device::ACCELERATORS {
            if device.provider()?.is_some() {
                match Self::load_on(folder, runtime, device) {
                    Ok(networks) => return Ok((networks, None)),
                    Err(cause) => reason = format!("{device} did not start: {cause}"),
                }
            }
        }
        Ok((Self::load_on(folder, runtime, Device::Cpu)?, Some(reason)))
    }

    fn load_on(folder: &Folder, runtime: &Environment, device: Device) -> Result<Self> {
        let provider = device.provider()?.ok_or_else(|| {
            Error::Setup(format!(
                "this build of ONNX Runtime does not support {device}; set ORT_DYLIB_PATH to one that does"
            ))
        })?;
        let load = |name| {
            // Batches seldom repeat a shape, so planning memory for each shape would only hoard it.
            let builder = Session::builder(runtime).and_then(|builder| Ok(builder.with_memory_pattern(false)?));
            let builder = builder.and_then(|builder| Ok(builder.with_execution_providers([provider.clone()])?));
            let mut builder = builder.map_err(|cause| Error::Setup(format!("{device}: {cause}")))?;
            let graph = folder.load(name, |stored| fit(stored, device.form()));
            pages::release_freed();
            let session = builder.commit_from_memory(&graph?);
            pages::release_freed();
            session.map_err(|cause| Error::model(format!("{name}: {cause}")))
        };
        let (reader_upper, reader_lower) = (load("reader-upper.onnx")?, load("reader-lower.onnx")?);
        let screen = load("screen.onnx")?;
        let mut networks = Self { device, screen, reader_lower, reader_upper, released: Instant::now() };
        if device.is_accelerator() {
            // A missing kernel or library shows only when the graph runs.
            for stage in [Stage::Screen, Stage::Reader] {
                networks.run(stage, &[&vec![1; 8]], 8)?;
            }
        }
        Ok(networks)
    }

    /// One row of finite numbers for each text. None may be longer than `length`.
    pub fn run(&mut self, stage: Stage, texts: &[&Tokens], length: usize) -> Result<Vec<Vec<f32>>> {
        let mut ids = Array2::from_elem((texts.len(), length), PADDING);
        for (row, text) in texts.iter().enumerate() {
            ids.slice_mut(s![row, ..text.len()]).assign(&ArrayView1::from(text));
        }
        let output = self.run_padded(stage, &ids).map_err(Error::model)?;
        if self.released.elapsed() > RELEASE_EVERY {
            pages::release_freed();
            self.released = Instant::now();
        }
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
