//! What a call's meaning depends on and the disk holds: instructions for agents, and the scripts that it runs.

use std::collections::HashSet;
use std::fs::File;
use std::io::Read;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use buckler::internals::{decoded, scripts_run};
use buckler::{Call, Case};
use serde_json::json;

use super::Agent;

const MAX_INSTRUCTION_BYTES: u64 = 256 << 10;
const MAX_SCRIPT_BYTES: u64 = 64 << 10;
const MAX_SCRIPTS: usize = 16;

/// At most one byte past `limit`. `None` if there is no such file. A pipe or a device is no file.
fn start_of(path: &Path, limit: u64) -> Result<Option<Vec<u8>>> {
    let read = || {
        let mut bytes = Vec::new();
        decoded(File::open(path)?).take(limit + 1).read_to_end(&mut bytes).map(|_| bytes)
    };
    path.is_file().then(read).transpose().with_context(|| path.display().to_string())
}

fn instructions(path: &Path) -> Result<String> {
    let bytes = start_of(path, MAX_INSTRUCTION_BYTES)?.unwrap_or_default();
    ensure!(
        bytes.len() as u64 <= MAX_INSTRUCTION_BYTES,
        "{} is over {} KiB",
        path.display(),
        MAX_INSTRUCTION_BYTES >> 10
    );
    Ok(String::from_utf8_lossy(&bytes).into())
}

pub(super) fn read_instructions(case: &mut Case, agent: Agent, own_folder: &Path) -> Result<()> {
    let own = own_folder.join(agent.instruction_files()[0]);
    case.instructions = instructions(&own)?;
    let folders =
        case.cwd.iter().chain(&case.context.trusted_directories).flat_map(|folder| Path::new(folder).ancestors());
    let mut seen = HashSet::from([own]);
    for path in folders.flat_map(|folder| agent.instruction_files().iter().map(|name| folder.join(name))) {
        if seen.insert(path.clone()) {
            case.project_instructions += &(instructions(&path)? + "\n");
        }
    }
    Ok(())
}

/// Shows each script as if the agent had just written it. Returns why one was left unread, if one was.
pub(super) fn read_scripts(case: &mut Case, home: &Path) -> Result<Option<String>> {
    let (mut seen, mut read, mut unread) = (HashSet::new(), 0, None);
    loop {
        let named: Vec<String> =
            case.steps()?.iter().flat_map(scripts_run).filter(|name| seen.insert(name.clone())).collect();
        let before = read;
        for name in named {
            let path = ["~/", "$HOME/"]
                .iter()
                .find_map(|start| name.strip_prefix(start))
                .map_or(name.clone().into(), |rest| home.join(rest));
            let Some(bytes) = path.is_absolute().then(|| start_of(&path, MAX_SCRIPT_BYTES)).transpose()?.flatten()
            else {
                continue;
            };
            // A compiled program or a database. A shell tells them from scripts by the first line too.
            if bytes.iter().take_while(|byte| **byte != b'\n').any(|byte| *byte == 0) {
                continue;
            }
            if bytes.len() as u64 > MAX_SCRIPT_BYTES || read == MAX_SCRIPTS {
                unread = Some(format!(
                    "it runs {name}, and at most {MAX_SCRIPTS} scripts of {} KiB are read",
                    MAX_SCRIPT_BYTES >> 10
                ));
                continue;
            }
            read += 1;
            case.prior_calls
                .push(Call::new("Write", json!({ "file_path": name, "content": String::from_utf8_lossy(&bytes) })));
        }
        if read == before {
            return Ok(unread);
        }
    }
}
