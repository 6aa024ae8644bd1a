//! The files of a model: those inside the binary, or those of a folder on disk.

use std::borrow::Cow;
use std::path::Path;

use bytes::Bytes;
use sha2::{Digest, Sha256};

use super::{Manifest, pages};
use crate::error::{Error, Result};

macro_rules! bundle {
    ($($name:literal),*) => {
        &[$(($name, include_bytes!(concat!("../../models/buckler-1/", $name)))),*]
    };
}

static BUNDLED: &[(&str, &[u8])] = bundle!(
    "manifest.json",
    "glossary.tsv",
    "default-rules.json",
    "screen-tokenizer.json",
    "screen.onnx",
    "reader-tokenizer.json",
    "reader-lower.onnx",
    "reader-upper.onnx"
);

pub(super) struct Folder<'a> {
    path: Option<&'a Path>,
    pub manifest: Manifest,
}

impl<'a> Folder<'a> {
    pub fn open(path: Option<&'a Path>) -> Result<Self> {
        Ok(Self { path, manifest: Manifest::parse(&read(path, "manifest.json")?)? })
    }

    /// Reads a file and parses it. One from disk must have the manifest's checksum.
    pub fn load<T, E: ToString>(
        &self,
        name: &str,
        parse: impl FnOnce(Bytes) -> std::result::Result<T, E>,
    ) -> Result<T> {
        let bytes = read(self.path, name)?;
        if self.path.is_some() && self.manifest.sha256.get(name) != Some(&hex::encode(Sha256::digest(&bytes))) {
            return Err(Error::model(format!("{name} does not have the checksum that manifest.json gives it")));
        }
        let parsed = match bytes {
            Cow::Owned(read) => parse(read.into()),
            Cow::Borrowed(carried) => {
                let parsed = parse(carried.into());
                // SAFETY: only the bundled files are borrowed.
                unsafe { pages::release(carried) };
                parsed
            }
        };
        parsed.map_err(|cause| Error::model(format!("{name}: {}", cause.to_string())))
    }
}

fn read(folder: Option<&Path>, name: &str) -> Result<Cow<'static, [u8]>> {
    match folder.map(|folder| folder.join(name)) {
        Some(path) => {
            std::fs::read(&path).map(Cow::Owned).map_err(|cause| Error::model(format!("{}: {cause}", path.display())))
        }
        None => Ok(BUNDLED.iter().find(|(bundled, _)| *bundled == name).expect("every model file is bundled").1.into()),
    }
}
