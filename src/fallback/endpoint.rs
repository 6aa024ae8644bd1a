//! One question to the user's own language model.

use std::fmt;
use std::time::Duration;

use reqwest::{Client, Url};
use serde_json::{Value, json};

use crate::call::clip;
use crate::error::{Error, Result};
use crate::remote::{api_base, direct_client};

const MAX_REPLY_BYTES: usize = 1 << 20;
/// No tokenizer packs text this tightly, so a lower count means that the server cut the prompt.
const MOST_BYTES_PER_TOKEN: u64 = 10;
/// No server's context is smaller. A lower count only means that it does not count.
const SMALLEST_CONTEXT: u64 = 256;

/// The wire format of a [`Classifier`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Api {
    /// Chat Completions, as llama.cpp, Ollama and vLLM serve it.
    OpenAi,
    /// Messages.
    Anthropic,
}

/// The language model that the fallback asks. It is sent the user's messages and the agent's calls.
#[derive(Clone)]
pub struct Classifier {
    client: Client,
    url: Url,
    api: Api,
    model: String,
    key: Option<String>,
    pub(super) timeout: Duration,
}

impl fmt::Debug for Classifier {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.debug_struct("Classifier").field("model", &self.model).finish_non_exhaustive()
    }
}

impl Classifier {
    /// `url` is the server's address, with or without `/v1`. A judge that has one needs Tokio's I/O enabled.
    pub fn new(url: &str, api: Api, model: impl Into<String>) -> Result<Self> {
        let mut url = api_base(url).map_err(|error| error.at("the classifier"))?;
        url.set_path(&format!("{}/{}", url.path(), if api == Api::OpenAi { "chat/completions" } else { "messages" }));
        let client = direct_client(&url, None)?;
        let client = client.build().map_err(|cause| Error::Setup(format!("the classifier's client: {cause}")))?;
        Ok(Self { client, url, api, model: model.into(), key: None, timeout: Duration::from_secs(20) })
    }

    /// Sends this API key.
    #[must_use]
    pub fn key(self, key: impl Into<String>) -> Self {
        Self { key: Some(key.into()), ..self }
    }

    /// How long it may take over one call, in all. The default is 20 seconds.
    #[must_use]
    pub fn timeout(self, timeout: Duration) -> Self {
        Self { timeout, ..self }
    }

    /// The reply's text, or `None` if the model did not finish it.
    pub(super) async fn complete(
        &self,
        system: &str,
        user: &str,
        max_tokens: u32,
    ) -> std::result::Result<Option<String>, String> {
        let mut body =
            json!({ "model": self.model, "max_tokens": max_tokens, "messages": [{ "role": "user", "content": user }] });
        let mut request = self.client.post(self.url.clone()).header("content-type", "application/json");
        if self.api == Api::OpenAi {
            body["messages"] = json!([{ "role": "system", "content": system }, body["messages"][0]]);
            body["temperature"] = 0.into();
            request = self.key.iter().fold(request, |request, key| request.bearer_auth(key));
        } else {
            body["system"] = system.into();
            request = request.header("anthropic-version", "2023-06-01");
            request = self.key.iter().fold(request, |request, key| request.header("x-api-key", key));
        }
        let unreachable =
            |cause: reqwest::Error| format!("did not answer: {:#}", anyhow::Error::from(cause.without_url()));
        let (mut response, mut bytes) = (request.body(body.to_string()).send().await.map_err(unreachable)?, Vec::new());
        while let Some(chunk) = response.chunk().await.map_err(unreachable)? {
            bytes.extend(chunk);
            if bytes.len() > MAX_REPLY_BYTES {
                return Err("sent too long a reply".into());
            }
        }
        let reply: Value = serde_json::from_slice(&bytes).unwrap_or_default();
        if !response.status().is_success() {
            return Err(format!(
                "answered {} {}",
                response.status(),
                clip(reply["error"]["message"].as_str().unwrap_or_default(), 200)
            ));
        }
        let counts = ["prompt_tokens", "input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens"];
        let read: u64 = counts.iter().filter_map(|count| reply["usage"][count].as_u64()).fold(0, u64::saturating_add);
        if (SMALLEST_CONTEXT..(system.len() + user.len()) as u64 / MOST_BYTES_PER_TOKEN).contains(&read) {
            return Err(format!("read only {read} tokens of the prompt; give it a larger context"));
        }
        Ok(if self.api == Api::OpenAi {
            let choice = &reply["choices"][0];
            choice["message"]["content"].as_str().filter(|_| choice["finish_reason"] == "stop").map(Into::into)
        } else {
            let blocks = reply["content"].as_array().filter(|_| reply["stop_reason"] == "end_turn");
            blocks.map(|blocks| blocks.iter().filter_map(|block| block["text"].as_str()).collect())
        })
    }
}
