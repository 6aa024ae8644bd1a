//! A scripted language model on loopback.

use std::sync::{Arc, Mutex};

use axum::Router;
use axum::extract::DefaultBodyLimit;
use axum::http::{HeaderMap, Uri};
use axum::response::Response;
use serde_json::Value;
use tokio::runtime::Runtime;

#[derive(Clone)]
pub struct Received {
    pub path: String,
    pub headers: HeaderMap,
    pub body: Value,
}

pub struct Upstream {
    pub url: String,
    received: Arc<Mutex<Vec<Received>>>,
    _runtime: Runtime,
}

impl Upstream {
    /// The script gets each request's body. If it gives no response, none ever comes.
    pub fn start(script: impl FnMut(&Value) -> Option<Response> + Send + 'static) -> Self {
        let (runtime, script, received) =
            (Runtime::new().unwrap(), Arc::new(Mutex::new(script)), Arc::new(Mutex::new(Vec::new())));
        let log = received.clone();
        let answer = async move |uri: Uri, headers: HeaderMap, body: String| {
            let body = serde_json::from_str(&body).unwrap_or_default();
            let response = script.lock().unwrap()(&body);
            log.lock().unwrap().push(Received { path: uri.path().into(), headers, body });
            match response {
                Some(response) => response,
                None => std::future::pending().await,
            }
        };
        let listener = runtime.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        runtime.spawn(
            axum::serve(listener, Router::new().fallback(answer).layer(DefaultBodyLimit::disable())).into_future(),
        );
        Self { url, received, _runtime: runtime }
    }

    pub fn received(&self) -> Vec<Received> {
        self.received.lock().unwrap().clone()
    }
}
