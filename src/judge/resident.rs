//! The loaded model, or why there is none. One that failed to load is tried again, off the callers' time.

use std::sync::{Arc, Mutex, PoisonError};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use crate::error::{Error, Result};
use crate::input::Glossary;
use crate::model::{Model, ModelOptions};
use crate::scheduler::Scheduler;

const RETRY_EVERY: Duration = Duration::from_secs(2);

pub(super) struct Loaded {
    pub scheduler: Scheduler,
    pub glossary: Glossary,
}

pub(super) struct Resident(Mutex<State>);

struct State {
    loaded: Result<Arc<Loaded>>,
    /// With none, no model is wanted.
    options: Option<Arc<ModelOptions>>,
    tried: Instant,
    attempt: Option<JoinHandle<Result<Arc<Loaded>>>>,
}

fn load(options: &ModelOptions) -> Result<Arc<Loaded>> {
    let (mut model, networks) = Model::load(options)?;
    let glossary = Glossary::parse(&std::mem::take(&mut model.glossary));
    Ok(Arc::new(Loaded { glossary, scheduler: Scheduler::start(model, networks)? }))
}

impl Resident {
    pub fn start(options: Option<ModelOptions>) -> Self {
        let loaded =
            options.as_ref().map_or(Err(Error::model("it is not loaded, since the fallback was chosen")), load);
        Self(Mutex::new(State { loaded, options: options.map(Arc::new), tried: Instant::now(), attempt: None }))
    }

    pub fn get(&self) -> Result<Arc<Loaded>> {
        let mut state = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(ended) = state.attempt.take_if(|attempt| attempt.is_finished()) {
            state.loaded = ended.join().unwrap_or_else(|_| Err(Error::model("loading it crashed")));
            state.tried = Instant::now();
        }
        if state.loaded.is_err() && state.attempt.is_none() && state.tried.elapsed() >= RETRY_EVERY {
            state.attempt = state
                .options
                .clone()
                .and_then(|options| std::thread::Builder::new().spawn(move || load(&options)).ok());
        }
        state.loaded.clone()
    }
}

/// The process must not exit while the runtime is at work.
impl Drop for State {
    fn drop(&mut self) {
        self.attempt.take().map(JoinHandle::join);
    }
}
