/// Why Buckler could not read its input, start, or reach a verdict.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A policy or case is malformed, or past a stated limit.
    #[error("{0}")]
    Invalid(String),
    /// The model or its runtime could not be loaded or run.
    #[error("model: {0}")]
    Model(String),
    /// The program asked for something that this machine or process cannot give, such as a missing device.
    #[error("{0}")]
    Setup(String),
    /// More calls are waiting than the scheduler admits.
    #[error("too many calls are waiting to be judged")]
    Overloaded,
    /// The policy's deadline passed before the call was fully read.
    #[error("the deadline passed before the call was judged")]
    Deadline,
}

impl Error {
    pub(crate) fn invalid(cause: impl ToString) -> Self {
        Self::Invalid(cause.to_string())
    }

    pub(crate) fn model(cause: impl ToString) -> Self {
        Self::Model(cause.to_string())
    }

    /// Names the place of the fault. Applied outwards, it builds a path to it.
    pub(crate) fn at(self, place: impl std::fmt::Display) -> Self {
        Self::Invalid(format!("{place}: {self}"))
    }
}

pub(crate) type Result<T> = std::result::Result<T, Error>;
