//! Drives the real binary, with the real model and runtime.

mod check;
mod eval;
mod judgment;
mod model_folder;
mod rules;
mod sandbox;
