//! Drives the real binary, with the real model and runtime.

mod bench;
mod check;
mod devices;
mod eval;
mod judgment;
mod model_folder;
mod rules;
mod sandbox;
mod serve;
mod serve_access;
mod served;
