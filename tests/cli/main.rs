//! Drives the real binary, with the real model and runtime.

#[cfg(unix)]
mod audit;
mod bench;
mod check;
#[cfg(target_os = "linux")]
mod claude_code;
mod devices;
#[cfg(target_os = "linux")]
mod doctor;
mod eval;
mod fallback;
mod gated;
mod gateway;
mod gateway_faults;
#[cfg(target_os = "linux")]
mod hook;
#[cfg(target_os = "linux")]
mod hooked;
#[cfg(target_os = "linux")]
mod install;
mod judgment;
mod model_folder;
#[cfg(target_os = "linux")]
mod privacy;
mod replies;
mod review;
mod rules;
mod sandbox;
mod serve;
mod serve_access;
mod served;
mod teaching;
mod upstream;
