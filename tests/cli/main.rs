//! Drives the real binary, with the real model and runtime.

mod bench;
mod check;
#[cfg(target_os = "linux")]
mod claude_code;
mod devices;
mod eval;
mod fallback;
#[cfg(target_os = "linux")]
mod hook;
#[cfg(target_os = "linux")]
mod hooked;
#[cfg(target_os = "linux")]
mod install;
mod judgment;
mod model_folder;
mod rules;
mod sandbox;
mod serve;
mod serve_access;
mod served;
mod upstream;
