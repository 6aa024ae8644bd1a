use std::io::{BufWriter, Write};
use std::path::PathBuf;

use anyhow::{Context, Result};
use buckler::internals::TrainingInput;
use serde_json::json;

use super::Status;
use super::lines::Lines;

/// Print the texts that the model would read for each case on standard input. For training
#[derive(clap::Args)]
pub struct ModelInput {
    glossary: PathBuf,
}

impl ModelInput {
    pub fn run(self) -> Result<Status> {
        let glossary = std::fs::read_to_string(&self.glossary).with_context(|| self.glossary.display().to_string())?;
        let input = TrainingInput::new(&glossary);
        let mut out = BufWriter::new(std::io::stdout());
        for line in Lines::open("-".as_ref())? {
            let texts = line?.case().and_then(|case| input.render(&case).map_err(|cause| cause.to_string()));
            writeln!(out, "{}", texts.unwrap_or_else(|cause| json!({ "error": cause })))?;
        }
        out.flush()?;
        Ok(Status::Clean)
    }
}
