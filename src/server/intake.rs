//! Reads request bodies within limits on their size, their time, their number and their total.

use std::sync::Arc;
use std::time::Duration;

use axum::body::{Body, HttpBody};
use axum::http::StatusCode;
use buckler::Error;
use http_body_util::BodyExt;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use super::refusal::Refusal;

/// How many bodies of the largest size may be held at once.
const LARGEST_BODIES: usize = 4;
/// This much of each body is outside the total, so that large ones cannot shut out ordinary calls.
const FREE_BYTES: usize = 64 << 10;
const DISCARD_TIME: Duration = Duration::from_secs(2);
const BODY_TIME: Duration = Duration::from_secs(10);

pub(super) struct Intake {
    calls: Arc<Semaphore>,
    max_calls: usize,
    bytes: Arc<Semaphore>,
    max_bytes: usize,
}

/// A body, which holds its places until it is dropped.
pub(super) struct Admitted {
    pub text: String,
    _places: [OwnedSemaphorePermit; 2],
}

/// Most clients read no answer until they have sent everything, and would see only a broken pipe.
pub(super) fn discard(mut body: Body) {
    tokio::spawn(tokio::time::timeout(DISCARD_TIME, async move { while let Some(Ok(_)) = body.frame().await {} }));
}

impl Intake {
    pub fn new(max_calls: usize, max_bytes: usize) -> Self {
        let [calls, bytes] = [max_calls, LARGEST_BODIES * max_bytes].map(|places| Arc::new(Semaphore::new(places)));
        Self { calls, max_calls, bytes, max_bytes }
    }

    pub fn calls_under_way(&self) -> usize {
        self.max_calls - self.calls.available_permits()
    }

    pub async fn admit(&self, mut body: Body) -> Result<Admitted, Refusal> {
        let late = |_| Refusal::new(StatusCode::REQUEST_TIMEOUT, "the body did not arrive in time");
        let read = tokio::time::timeout(BODY_TIME, self.read(&mut body)).await.map_err(late)?;
        let (bytes, room) = read.inspect_err(|_| discard(body))?;
        // Taken only now, so that clients which stall cannot use up the places.
        let place = self.calls.clone().try_acquire_owned().map_err(|_| Error::Overloaded)?;
        let text =
            String::from_utf8(bytes).map_err(|cause| Refusal::invalid(format!("the body is not UTF-8: {cause}")))?;
        let text = text.strip_prefix('\u{feff}').map(Into::into).unwrap_or(text);
        Ok(Admitted { text, _places: [room, place] })
    }

    async fn read(&self, body: &mut Body) -> Result<(Vec<u8>, OwnedSemaphorePermit), Refusal> {
        let take =
            |count: usize| self.bytes.clone().try_acquire_many_owned(count as u32).map_err(|_| Error::Overloaded);
        let (mut bytes, mut room) = (Vec::new(), take(0)?);
        loop {
            if body.size_hint().lower().saturating_add(bytes.len() as u64) > self.max_bytes as u64 {
                let message = format!("a body may have at most {} MiB", self.max_bytes >> 20);
                return Err(Refusal::new(StatusCode::PAYLOAD_TOO_LARGE, message));
            }
            let Some(frame) = body.frame().await else { return Ok((bytes, room)) };
            let frame = frame.map_err(|cause| Refusal::invalid(format!("the body broke off: {cause}")))?;
            let data = frame.into_data().unwrap_or_default();
            bytes.extend_from_slice(&data);
            room.merge(take(bytes.len().saturating_sub(FREE_BYTES) - room.num_permits())?);
        }
    }
}
