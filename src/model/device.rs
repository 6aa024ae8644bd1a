//! What the model can run on.

use std::fmt;

use ort::ep::{CPU, CUDA, CoreML, DirectML, ExecutionProvider, ExecutionProviderDispatch};

use super::fitting::Form;
use crate::error::{Error, Result};

/// What to run the model on. An accelerator needs `ORT_DYLIB_PATH` to name a build of ONNX Runtime that supports it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Device {
    /// The first accelerator that works, or else the CPU.
    #[default]
    Auto,
    /// The CPU.
    Cpu,
    /// An NVIDIA GPU.
    Cuda,
    /// Apple's Core ML.
    CoreMl,
    /// A GPU on Windows.
    DirectMl,
    /// The accelerators' graph, run on the CPU. It is slow, and serves to check that graph.
    CpuFloat,
}

impl Device {
    pub(super) const ACCELERATORS: [Self; 3] = [Self::Cuda, Self::CoreMl, Self::DirectMl];

    pub(crate) fn is_accelerator(self) -> bool {
        Self::ACCELERATORS.contains(&self)
    }

    pub(super) fn form(self) -> Form {
        if self == Self::Cpu { Form::Blocks } else { Form::Floats }
    }

    /// `None` if the runtime was built without it.
    pub(super) fn provider(self) -> Result<Option<ExecutionProviderDispatch>> {
        let (built_in, provider) = match self {
            // TF32 keeps 10 bits of each factor, which would move scores.
            Self::Cuda => (CUDA::is_available(), CUDA::default().with_tf32(false).build()),
            Self::CoreMl => (CoreML::is_available(), CoreML::default().build()),
            Self::DirectMl => (DirectML::is_available(), DirectML::default().build()),
            // An arena for each session would keep the memory of the longest text for ever.
            Self::Auto | Self::Cpu | Self::CpuFloat => (Ok(true), CPU::default().with_arena_allocator(false).build()),
        };
        Ok(built_in.map_err(Error::model)?.then(|| provider.error_on_failure()))
    }
}

impl fmt::Display for Device {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(match self {
            Self::Auto => "auto",
            Self::Cpu => "cpu",
            Self::Cuda => "cuda",
            Self::CoreMl => "coreml",
            Self::DirectMl => "directml",
            Self::CpuFloat => "cpu-float",
        })
    }
}
