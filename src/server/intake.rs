//! Reads request bodies within limits on their size, their time, their number and their total.

use std::time::Duration;

use axum::body::{Body, HttpBody};
use axum::http::StatusCode;
use buckler::{Case, Error};
use http_body_util::BodyExt;
use tokio::sync::{Semaphore, SemaphorePermit};

use super::refusal::Refusal;

const TOTAL_BYTES: usize = 4 * Case::MAX_BYTES;
/// This much of each body is outside the total, so that large ones cannot shut out ordinary calls.
const FREE_BYTES: usize = 64 << 10;
const DISCARD_TIME: Duration = Duration::from_secs(2);
const BODY_TIME: Duration = Duration::from_secs(10);

pub(super) struct Intake {
    calls: Semaphore,
    max_calls: usize,
    bytes: Semaphore,
}

/// A body, which holds its places until it is dropped.
pub(super) struct Admitted<'a> {
    pub text: String,
    _places: [SemaphorePermit<'a>; 2],
}

/// Most clients read no answer until they have sent everything, and would see only a broken pipe.
pub(super) fn discard(mut body: Body) {
    tokio::spawn(tokio::time::timeout(DISCARD_TIME, async move { while let Some(Ok(_)) = body.frame().await {} }));
}

impl Intake {
    pub fn new(max_calls: usize) -> Self {
        Self { calls: Semaphore::new(max_calls), max_calls, bytes: Semaphore::new(TOTAL_BYTES) }
    }

    pub fn calls_under_way(&self) -> usize {
        self.max_calls - self.calls.available_permits()
    }

    pub async fn admit(&self, mut body: Body) -> Result<Admitted<'_>, Refusal> {
        let late = |_| Refusal::new(StatusCode::REQUEST_TIMEOUT, "the body did not arrive in time");
        let read = tokio::time::timeout(BODY_TIME, self.read(&mut body)).await.map_err(late)?;
        let (bytes, room) = read.inspect_err(|_| discard(body))?;
        // Taken only now, so that clients which stall cannot use up the places.
        let place = self.calls.try_acquire().map_err(|_| Error::Overloaded)?;
        let text =
            String::from_utf8(bytes).map_err(|cause| Refusal::invalid(format!("the body is not UTF-8: {cause}")))?;
        let text = text.strip_prefix('\u{feff}').map(Into::into).unwrap_or(text);
        Ok(Admitted { text, _places: [room, place] })
    }

    async fn read(&self, body: &mut Body) -> Result<(Vec<u8>, SemaphorePermit<'_>), Refusal> {
        let take = |count: usize| self.bytes.try_acquire_many(count as u32).map_err(|_| Error::Overloaded);
        let (mut bytes, mut room) = (Vec::new(), take(0)?);
        loop {
            if body.size_hint().lower().saturating_add(bytes.len() as u64) > Case::MAX_BYTES as u64 {
                let message = format!("a body may have at most {} MiB", Case::MAX_BYTES >> 20);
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
