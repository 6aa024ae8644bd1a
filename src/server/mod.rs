//! The resident engine's HTTP front. It turns requests into cases, and holds no judgment.

mod access;
mod gateway;
mod intake;
mod listen;
mod metrics;
mod refusal;
mod reload;
mod routes;
mod systemone;
mod writers;

use std::sync::Arc;

use anyhow::Result;
use buckler::{Case, Judge, Verdict};

use crate::audit::{Front, Recorder};
use crate::terminal;
pub use access::{Access, TOKEN_HEADER};
pub use gateway::{Gateway, Upstream, read_conversation};
use intake::Intake;
pub use listen::{Listener, tls_acceptor};
use metrics::Metrics;
pub use reload::PolicyWatch;

/// What every request shares. None of it has to be shared between copies of the server.
struct Engine {
    judge: Judge,
    intake: Intake,
    metrics: Metrics,
    recorder: Recorder,
}

impl Engine {
    /// The verdict to give, once it is logged and counted.
    async fn record(&self, front: Front, case: Option<&Case>, verdict: Verdict) -> Verdict {
        let verdict = self.recorder.record(front, &self.judge, case, verdict).await;
        self.metrics.count_verdict(&verdict);
        verdict
    }
}

pub struct Server {
    pub listeners: Vec<Listener>,
    pub access: Access,
    pub policies: Vec<PolicyWatch>,
    pub max_calls: usize,
    pub gateway: Option<Gateway>,
    pub recorder: Recorder,
}

impl Server {
    /// Serves until a signal asks it to stop, and then until the requests under way are answered.
    pub async fn run(self, judge: Judge) -> Result<()> {
        let stop = listen::stop_signal()?;
        // Nothing is accepted before this, so any answer from `/health` means warm.
        judge.warm_up().await;
        let intake = Intake::new(self.max_calls, Case::MAX_BYTES);
        let engine = Arc::new(Engine { judge, intake, metrics: Metrics::new(), recorder: self.recorder });
        tokio::spawn(reload::follow(self.policies, engine.clone()));
        self.listeners.iter().for_each(|listener| terminal::note(&format!("listening on {listener}")));
        listen::serve(self.listeners, routes::router(engine, self.access, self.gateway), stop).await;
        Ok(())
    }
}
