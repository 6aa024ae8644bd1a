//! The one server that conversations go to.

use std::time::Duration;

use anyhow::{Context, Result};
use axum::http::request::Parts;
use axum::http::{HeaderMap, HeaderValue, StatusCode, header};
use buckler::internals::{api_base, direct_client, parse_json_within};
use bytes::Bytes;
use futures_util::{Stream, StreamExt, TryStreamExt};
use reqwest::{Client, Proxy, Response, Url};
use serde_json::Value;
use sse_stream::SseByteStream;

use super::failure::Failure;
use crate::server::TOKEN_HEADER;
use crate::server::refusal::Refusal;

/// For one round, streamed or not.
const MAX_REPLY_BYTES: usize = 64 << 20;
/// Log probabilities take some 160 for each token.
const MAX_REPLY_VALUES: usize = 4_000_000;
/// These belong to one connection, or to a body that we rewrite.
const NOT_RELAYED: &[&str] = &[
    "connection",
    "content-length",
    "expect",
    "host",
    "keep-alive",
    "proxy-authenticate",
    "proxy-authorization",
    "te",
    "trailer",
    "transfer-encoding",
    "upgrade",
    TOKEN_HEADER,
];

pub struct Upstream {
    client: Client,
    base: Url,
    pub(super) patience: Duration,
}

pub(super) fn relayed(headers: &HeaderMap) -> HeaderMap {
    let kept = headers.iter().filter(|(name, _)| !NOT_RELAYED.contains(&name.as_str()));
    kept.map(|(name, value)| (name.clone(), value.clone())).collect()
}

fn lost(cause: reqwest::Error) -> Refusal {
    match cause.is_timeout() {
        true => Refusal::new(StatusCode::GATEWAY_TIMEOUT, "the upstream was silent for too long"),
        false => {
            let cause = anyhow::Error::from(cause.without_url());
            Refusal::new(StatusCode::BAD_GATEWAY, format!("the upstream did not answer in full: {cause:#}"))
        }
    }
}

impl Upstream {
    /// `patience` is how long it may stay silent. With `authority`, no other certificate authority is trusted.
    pub fn new(url: &str, authority: Option<&[u8]>, proxy: Option<&str>, patience: Duration) -> Result<Self> {
        let base = api_base(url).context("--upstream")?;
        let mut client = direct_client(&base, authority).context("--upstream-ca")?.read_timeout(patience);
        if let Some(proxy) = proxy {
            client = client.proxy(Proxy::all(proxy).context("--upstream-proxy")?);
        }
        Ok(Self { client: client.build()?, base, patience })
    }

    /// Sends the client's request on with this body. Only a response with a good status comes back.
    pub(super) async fn send(&self, route: &str, request: &Parts, body: String) -> Result<Response, Failure> {
        let (mut url, mut headers) = (self.base.clone(), relayed(&request.headers));
        url.set_path(&format!("{}{route}", self.base.path()));
        let query: Vec<&str> = self.base.query().into_iter().chain(request.uri.query()).collect();
        url.set_query(Some(query.join("&")).filter(|query| !query.is_empty()).as_deref());
        headers.insert(header::ACCEPT_ENCODING, HeaderValue::from_static("identity"));
        let sending = self.client.request(request.method.clone(), url).headers(headers).body(body).send();
        let response = sending.await.map_err(lost)?;
        match response.status() {
            status if status.is_success() => Ok(response),
            // The client would follow it, around the guard.
            status if status.is_redirection() => {
                Err(Failure::upstream(format!("answered {status}, which is not followed")))
            }
            status => Err(Failure::Status(Box::new((status, relayed(response.headers()), whole(response).await?)))),
        }
    }
}

fn chunks(response: Response) -> impl Stream<Item = Result<Bytes, Refusal>> {
    let mut total = 0;
    response.bytes_stream().map_err(lost).and_then(move |chunk| {
        total += chunk.len();
        let too_long =
            || Refusal::new(StatusCode::BAD_GATEWAY, format!("the upstream sent over {} MiB", MAX_REPLY_BYTES >> 20));
        std::future::ready(if total > MAX_REPLY_BYTES { Err(too_long()) } else { Ok(chunk) })
    })
}

pub(super) async fn whole(response: Response) -> Result<Bytes, Failure> {
    Ok(chunks(response).try_collect::<Vec<_>>().await?.concat().into())
}

/// Strictly, since a client might read the other of two keys.
fn object(text: &str) -> Result<Value, Failure> {
    let parsed = parse_json_within(text, MAX_REPLY_VALUES)
        .map_err(|cause| Failure::upstream(format!("sent JSON that cannot be read: {cause}")))?;
    if parsed.is_object() { Ok(parsed) } else { Err(Failure::upstream("sent JSON that is not an object")) }
}

pub(super) async fn reply(response: Response) -> Result<Value, Failure> {
    object(str::from_utf8(&whole(response).await?).map_err(|_| Failure::upstream("sent text that is not UTF-8"))?)
}

/// The data of each event. `None` is `[DONE]`.
pub(super) fn events(response: Response) -> impl Stream<Item = Result<Option<Value>, Failure>> {
    SseByteStream::new(chunks(response)).filter_map(async |event| {
        let event = match event {
            Ok(event) => event,
            Err(sse_stream::Error::Body(cause)) => {
                return Some(Err(cause.downcast().map_or_else(Failure::upstream, |ours| Failure::Ours(*ours))));
            }
            Err(cause) => return Some(Err(Failure::upstream(format!("sent a broken stream: {cause}")))),
        };
        match event.data?.trim() {
            "" => None,
            "[DONE]" => Some(Ok(None)),
            data => Some(object(data).map(Some)),
        }
    })
}
