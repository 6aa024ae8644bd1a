//! What is being measured: a judge in this process, or a server.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use buckler::internals::direct_client;
use buckler::{Error, Judge};
use reqwest::{Client, RequestBuilder, StatusCode, Url};
use serde::Deserialize;
use serde_json::Value;

use crate::machine;
use crate::server::TOKEN_HEADER;

const PATIENCE: Duration = Duration::from_secs(120);

#[derive(Clone)]
pub enum Target {
    InProcess(Arc<Judge>),
    Server(Remote),
}

#[derive(Clone)]
pub struct Remote {
    client: Client,
    base: String,
    token: Option<String>,
}

/// What a benchmark needs of a verdict.
#[derive(Deserialize)]
pub struct Judged {
    pub outcome: String,
    error: Option<String>,
    /// Present if the fallback judged, whose times are not the model's.
    reason: Option<String>,
    pub timing_ms: Stages,
}

#[derive(Clone, Copy, Deserialize)]
pub struct Stages {
    pub screen: f64,
    pub reader: f64,
    pub inference: f64,
}

pub enum Reply {
    Judged(Judged),
    /// Turned away for overload, or given up at the deadline.
    Refused,
    Failed(String),
}

impl Remote {
    pub fn new(url: &Url, token: Option<String>, authority: Option<&[u8]>) -> Result<Self> {
        let client = direct_client(url, authority).context("--ca-cert")?.timeout(PATIENCE);
        let base = url.as_str().trim_end_matches('/').trim_end_matches("/v1/check").into();
        Ok(Self { client: client.build()?, base, token })
    }

    async fn send(&self, request: RequestBuilder) -> Result<(StatusCode, String)> {
        let response =
            self.token.iter().fold(request, |request, token| request.header(TOKEN_HEADER, token)).send().await?;
        Ok((response.status(), response.text().await?))
    }

    async fn get(&self, route: &str) -> Result<String> {
        match self.send(self.client.get(format!("{}{route}", self.base))).await? {
            (StatusCode::OK, page) => Ok(page),
            (status, page) => bail!("{}{route} answered {status}: {page:.300}", self.base),
        }
    }

    async fn check(&self, body: String) -> Result<Reply> {
        let request = self.client.post(format!("{}/v1/check", self.base)).header("content-type", "application/json");
        Ok(match self.send(request.body(body)).await? {
            (StatusCode::OK, verdict) => Reply::Judged(serde_json::from_str(&verdict)?),
            (StatusCode::SERVICE_UNAVAILABLE | StatusCode::TOO_MANY_REQUESTS, _) => Reply::Refused,
            (status, page) => bail!("{status}: {page:.300}"),
        })
    }
}

async fn check_in_process(judge: &Judge, body: &str) -> Result<Reply> {
    let verdict = judge.judge(&body.parse()?).await;
    Ok(match verdict.cause {
        Some(Error::Overloaded | Error::Deadline) => Reply::Refused,
        _ => Reply::Judged(serde_json::from_str(&serde_json::to_string(&verdict)?)?),
    })
}

impl Target {
    pub async fn check(&self, body: &str) -> Reply {
        let reply = match self {
            Self::InProcess(judge) => check_in_process(judge, body).await,
            Self::Server(remote) => remote.check(body.into()).await,
        };
        match reply {
            Ok(Reply::Judged(Judged { error: Some(cause), .. } | Judged { reason: Some(cause), .. })) => {
                Reply::Failed(cause)
            }
            other => other.unwrap_or_else(|cause| Reply::Failed(format!("{cause:#}"))),
        }
    }

    /// The model's name and its device.
    pub async fn describe(&self) -> Result<(String, String)> {
        match self {
            Self::InProcess(judge) => Ok(judge.model().map(|model| (model.name, model.device.to_string()))?),
            Self::Server(remote) => {
                // Unlike `/health`, this needs the token, so a wrong one is found before the run.
                remote.get("/metrics").await?;
                let health: Value = serde_json::from_str(&remote.get("/health").await?).context("/health")?;
                let text = |key: &str| health[key].as_str().map(Into::into).context("no Buckler model is loaded there");
                Ok((text("model")?, text("device")?))
            }
        }
    }

    pub async fn resident_bytes(&self) -> Option<u64> {
        let Self::Server(remote) = self else { return machine::resident_bytes() };
        let metrics = remote.get("/metrics").await.ok()?;
        metrics.lines().find_map(|line| line.strip_prefix("process_resident_memory_bytes ")?.parse().ok())
    }
}
