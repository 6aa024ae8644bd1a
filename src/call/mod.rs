//! Reads a tool call into the steps that it performs.

pub(crate) mod path;
mod shell;
mod step;
mod tool;

use std::collections::HashSet;

use serde::Serialize;
use serde_json::{Value, json};

use crate::error::{Error, Result};
use crate::json;
pub(crate) use shell::parse_bash;
pub use step::Step;
pub(crate) use step::clip;

const MAX_STEPS: usize = 2_000;
const MAX_BYTES: usize = 1 << 20;

/// One use of a tool, as an agent asked for it.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Call {
    /// The tool's name, in any harness's spelling.
    pub name: String,
    /// Its arguments: an object, or a string that holds one.
    pub input: Value,
}

impl Call {
    /// A call of any tool.
    pub fn new(name: impl Into<String>, input: Value) -> Self {
        Self { name: name.into(), input }
    }

    /// A shell command.
    pub fn shell(command: &str) -> Self {
        Self::new("Bash", json!({ "command": command }))
    }

    pub(crate) fn read(call: &Value) -> Result<Self> {
        let call = json::object(call)?;
        // Arguments under any other key would go unjudged.
        json::refuse_unknown(call, &["name", "input", "id", "type", "description"])?;
        let name: String = json::required(call, "name")?;
        if name.trim().is_empty() {
            return Err(Error::invalid("`name` must not be empty"));
        }
        Ok(Self::new(name, call.get("input").cloned().unwrap_or_default()))
    }
}

/// Earlier calls matter for the files that they wrote: running such a file performs its contents.
pub(crate) fn steps<'a>(call: &Call, earlier: impl Iterator<Item = &'a Call>, cwd: Option<&str>) -> Result<Vec<Step>> {
    let mut files = path::WrittenFiles::default();
    for call in earlier {
        // An earlier call that is past our limits is not the one being judged.
        tool::read(call, cwd, &mut files).ok();
    }
    let mut seen = HashSet::new();
    let mut steps = tool::read(call, cwd, &mut files)?;
    steps.retain(|step| seen.insert(step.to_string()));
    if seen.iter().map(String::len).sum::<usize>() > MAX_BYTES {
        return Err(too_large());
    }
    Ok(steps)
}

/// The files that a step runs as code, wherever their paths can be told.
pub fn scripts_run(step: &Step) -> Vec<String> {
    let files = shell::script_files(&step.words).into_iter().map(|(file, _)| path::resolve(file, step.cwd.as_deref()));
    files.filter(|_| step.cwd.is_some()).collect()
}

fn too_large() -> Error {
    Error::invalid(format!("a call may expand to at most {MAX_STEPS} steps and {} MiB of text", MAX_BYTES >> 20))
}
