//! The stream to the client.

use std::convert::Infallible;
use std::time::Duration;

use axum::body::Body;
use futures_util::stream;
use serde_json::{Value, json};
use tokio::sync::mpsc;
use tokio::time::timeout;

use super::api::{Api, Events};
use super::failure::Failure;
use super::merge::update;
use super::proposal::text;

const KEEP_ALIVE: Duration = Duration::from_secs(5);
/// A slow client then slows the upstream, in place of filling our memory.
const QUEUED_WRITES: usize = 16;

pub(super) struct Outlet {
    api: Api,
    frames: mpsc::Sender<String>,
    sent: u64,
    /// What a chunk of Chat Completions must have, even one that reports an error.
    head: Value,
    patience: Duration,
}

impl Outlet {
    pub fn open(api: Api, patience: Duration) -> (Self, Body) {
        let (frames, queued) = mpsc::channel(QUEUED_WRITES);
        let ping = if api == Api::Messages { "event: ping\ndata: {\"type\":\"ping\"}\n\n" } else { ": keep-alive\n\n" };
        let body = stream::unfold(queued, move |mut queued| async move {
            let frame = timeout(KEEP_ALIVE, queued.recv()).await.unwrap_or_else(|_| Some(ping.into()))?;
            Some((Ok::<_, Infallible>(frame), queued))
        });
        let head = json!({ "id": "", "object": "chat.completion.chunk", "created": 0, "model": "" });
        (Self { api, frames, sent: 0, head, patience }, Body::from_stream(body))
    }

    pub fn hung_up(&self) -> impl Future<Output = ()> + use<> {
        let frames = self.frames.clone();
        async move { frames.closed().await }
    }

    pub async fn send(&mut self, events: Events) -> Result<(), Failure> {
        let frames: String = events.into_iter().map(|event| self.frame(event)).collect();
        self.write(frames).await
    }

    pub async fn close(mut self, ending: Result<(), Failure>) {
        let last = match ending {
            Err(failure) if self.api == Api::Chat => {
                let mut chunk = failure.into_event(self.api);
                update(&mut chunk, &self.head);
                chunk["choices"] = json!([{ "index": 0, "delta": {}, "finish_reason": "error" }]);
                self.frame(chunk)
            }
            Err(failure) => self.frame(failure.into_event(self.api)),
            Ok(()) if self.api == Api::Chat => "data: [DONE]\n\n".into(),
            Ok(()) => return,
        };
        self.write(last).await.ok();
    }

    async fn write(&self, frames: String) -> Result<(), Failure> {
        if frames.is_empty() || self.frames.send_timeout(frames, self.patience).await.is_ok() {
            return Ok(());
        }
        Err(Failure::upstream("was given up, since the client stopped reading"))
    }

    fn frame(&mut self, mut event: Value) -> String {
        match self.api {
            Api::Chat if self.sent == 0 => {
                let head = json!({ "id": event["id"], "created": event["created"], "model": event["model"] });
                update(&mut self.head, &head);
            }
            Api::Responses => event["sequence_number"] = self.sent.into(),
            _ => {}
        }
        self.sent += 1;
        if self.api == Api::Chat {
            return format!("data: {event}\n\n");
        }
        format!("event: {}\ndata: {event}\n\n", text(&event["type"]).replace(char::is_control, ""))
    }
}
