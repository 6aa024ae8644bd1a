//! Fetches Microsoft's build of ONNX Runtime for the binary to carry.
//!
//! It goes through pip, which knows the machine's package mirror and certificates.

use std::error::Error;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, io};

use sha2::{Digest, Sha256};

const VERSION: &str = "1.32.0";
const LOCAL_COPY: &str = "BUCKLER_RUNTIME";

fn main() {
    println!("cargo::rerun-if-env-changed={LOCAL_COPY}");
    if env::var_os("CARGO_FEATURE_BUNDLED_RUNTIME").is_some()
        && let Err(cause) = bundle()
    {
        println!("cargo::error=could not get ONNX Runtime {VERSION}: {cause}");
        println!("cargo::error=install Python 3 with pip, or set {LOCAL_COPY} to the path of the shared library");
    }
}

fn bundle() -> Result<(), Box<dyn Error>> {
    let out = PathBuf::from(env::var("OUT_DIR")?);
    let mut bundled = File::create(out.join("onnxruntime"))?;
    if let Ok(copy) = env::var(LOCAL_COPY) {
        println!("cargo::rerun-if-changed={copy}");
        io::copy(&mut File::open(&copy).map_err(|cause| format!("{copy}: {cause}"))?, &mut bundled)?;
        return Ok(());
    }
    let (platform, checksum) = match env::var("TARGET")?.as_str() {
        "x86_64-unknown-linux-gnu" => {
            ("manylinux_2_28_x86_64", "99e1074c4b2197accd5073052a465361be17b89c093b8ffb6e6bd8f986c52df8")
        }
        "aarch64-unknown-linux-gnu" => {
            ("manylinux_2_28_aarch64", "e36c187006e7a7c8b8d6d57f1a209dd63f52430dca6c282b177718ad6b841054")
        }
        "aarch64-apple-darwin" => {
            ("macosx_14_0_arm64", "d52510bbbcc880c13b826f7d75cdf33ac5cf0bb864d960000fc29ce73f0cb83e")
        }
        other => return Err(format!("no build is pinned for {other}").into()),
    };
    let wheel = out.join(format!("onnxruntime-{VERSION}-cp312-cp312-{platform}.whl"));
    if !wheel.exists() {
        download(platform, &out)?;
    }
    if hex::encode(Sha256::digest(fs::read(&wheel)?)) != checksum {
        fs::remove_file(&wheel)?;
        return Err("the download does not have the pinned checksum".into());
    }
    let library = if platform.starts_with("macosx") { format!("{VERSION}.dylib") } else { format!("so.{VERSION}") };
    let mut archive = zip::ZipArchive::new(File::open(wheel)?)?;
    io::copy(&mut archive.by_name(&format!("onnxruntime/capi/libonnxruntime.{library}"))?, &mut bundled)?;
    Ok(())
}

fn download(platform: &str, folder: &Path) -> Result<(), Box<dyn Error>> {
    let pip = Command::new("python3")
        .args("-m pip download --quiet --no-deps --only-binary :all: --python-version 3.12".split(' '))
        .args(["--platform", platform, &format!("onnxruntime=={VERSION}"), "--dest"])
        .arg(folder)
        .output()
        .map_err(|cause| format!("python3: {cause}"))?;
    if pip.status.success() { Ok(()) } else { Err(String::from_utf8_lossy(&pip.stderr).replace('\n', " ").into()) }
}
