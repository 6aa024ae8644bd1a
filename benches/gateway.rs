//! What the gateway adds to the first text token, and the memory that open streams take.

use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use axum::body::Body;
use axum::extract::Path;
use axum::routing::post;
use axum::serve::ListenerExt;
use futures_util::future::try_join_all;
use futures_util::{StreamExt, stream};
use reqwest::{Client, Response};
use serde_json::{Value, json};

const ROUTES: [&str; 3] = ["chat/completions", "responses", "messages"];
const REQUESTS: usize = 500;
const STREAMS: usize = 200;
const TOKEN: &str = "lorem ";

/// The events that open a reply, and the one that carries a token.
fn events(route: &str) -> (Vec<Value>, Value) {
    match route {
        "responses" => (
            vec![
                json!({"type": "response.created", "response": {"id": "r"}}),
                json!({"type": "response.output_item.added", "output_index": 0, "item": {"type": "message"}}),
            ],
            json!({"type": "response.output_text.delta", "output_index": 0, "delta": TOKEN}),
        ),
        "messages" => (
            vec![
                json!({"type": "message_start", "message": {"id": "m"}}),
                json!({"type": "content_block_start", "index": 0, "content_block": {"type": "text", "text": ""}}),
            ],
            json!({"type": "content_block_delta", "index": 0, "delta": {"type": "text_delta", "text": TOKEN}}),
        ),
        _ => (Vec::new(), json!({"id": "c", "choices": [{"index": 0, "delta": {"content": TOKEN}}]})),
    }
}

/// A model that writes 20 tokens a second for ever.
async fn talk(Path(route): Path<String>, _request: String) -> Body {
    let ((opening, token), frame) = (events(&route), |event: &Value| format!("data: {event}\n\n"));
    let first: String = opening.iter().chain([&token]).map(frame).collect();
    let rest = stream::repeat(frame(&token)).then(async |token| {
        tokio::time::sleep(Duration::from_millis(50)).await;
        token
    });
    Body::from_stream(stream::iter([first]).chain(rest).map(Ok::<_, std::io::Error>))
}

fn request(route: &str, kilobytes: usize) -> String {
    let turns = vec![json!({"role": "user", "content": "word ".repeat(200)}); kilobytes];
    let list = if route == "responses" { "input" } else { "messages" };
    json!({"stream": true, list: turns, "plugins": [{"id": "armor", "use_cc_style_default_rules": true}]}).to_string()
}

async fn first_token(client: &Client, base: &str, route: &str, body: String) -> Result<(Response, f64)> {
    let start = Instant::now();
    let mut response = client.post(format!("{base}/v1/{route}")).body(body).send().await?.error_for_status()?;
    while !str::from_utf8(&response.chunk().await?.context("the stream ended")?)?.contains(TOKEN) {}
    Ok((response, start.elapsed().as_secs_f64() * 1e3))
}

async fn megabytes(client: &Client, gateway: &str) -> Result<f64> {
    let metrics = client.get(format!("{gateway}/metrics")).send().await?.text().await?;
    let bytes = metrics.lines().find_map(|line| line.strip_prefix("process_resident_memory_bytes "));
    Ok(bytes.context("no memory metric")?.parse::<f64>()? / 1e6)
}

async fn time_first_tokens(client: &Client, upstream: &str, gateway: &str) -> Result<()> {
    for (kilobytes, route) in [2, 100].into_iter().flat_map(|size| ROUTES.map(|route| (size, route))) {
        let (body, mut added) = (request(route, kilobytes), Vec::new());
        for _ in 0..REQUESTS {
            let direct = first_token(client, upstream, route, body.clone()).await?.1;
            added.push(first_token(client, gateway, route, body.clone()).await?.1 - direct);
        }
        added.sort_by(f64::total_cmp);
        let [p50, p90, p99] = [50, 90, 99].map(|percent| added[REQUESTS * percent / 100]);
        println!("{route}, {kilobytes} kB: adds {p50:.2} ms at p50, {p90:.2} at p90, {p99:.2} at p99");
    }
    Ok(())
}

async fn hold_streams(client: &Client, gateway: &str) -> Result<()> {
    println!("no stream: {:.0} MB", megabytes(client, gateway).await?);
    for _ in 0..3 {
        let opening =
            ROUTES.iter().cycle().take(STREAMS).map(|route| first_token(client, gateway, route, request(route, 100)));
        let mut readers = tokio::task::JoinSet::new();
        for (response, _) in try_join_all(opening).await? {
            readers.spawn(response.bytes_stream().count());
        }
        tokio::time::sleep(Duration::from_secs(15)).await;
        ensure!(readers.try_join_next().is_none(), "a stream ended");
        println!("{STREAMS} streams of 100 kB requests, after 15 s: {:.0} MB", megabytes(client, gateway).await?);
        readers.shutdown().await;
    }
    Ok(())
}

fn address(server: &mut Child) -> Result<String> {
    let mut log = BufReader::new(server.stderr.as_mut().context("no log")?).lines().map_while(Result::ok);
    log.find_map(|line| line.strip_prefix("listening on ").map(String::from)).context("the gateway did not start")
}

#[tokio::main]
async fn main() -> Result<()> {
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await?;
    let upstream = format!("http://{}", listener.local_addr()?);
    let listener = listener.tap_io(|stream| stream.set_nodelay(true).expect("a TCP stream"));
    tokio::spawn(axum::serve(listener, axum::Router::new().route("/v1/{*route}", post(talk))).into_future());
    let mut command = Command::new(env!("CARGO_BIN_EXE_buckler"));
    let mut server =
        command.args(["serve", "--listen=127.0.0.1:0", "--upstream", &upstream]).stderr(Stdio::piped()).spawn()?;
    let measured = async {
        let (client, gateway) = (Client::builder().no_proxy().build()?, address(&mut server)?);
        time_first_tokens(&client, &upstream, &gateway).await?;
        hold_streams(&client, &gateway).await
    };
    let outcome = measured.await;
    server.kill().and_then(|()| server.wait())?;
    outcome
}
