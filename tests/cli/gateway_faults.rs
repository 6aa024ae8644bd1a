//! The gateway, when the upstream or the client misbehaves.

use std::io::{BufRead, BufReader, Read, Write};
use std::sync::Arc;

use axum::body::Body;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use futures_util::{StreamExt, stream};
use serde_json::json;
use tokio_rustls::rustls::{self, pki_types::PrivatePkcs8KeyDer};

use crate::gated::{COUNT, DROP, Gated, PROMPT};
use crate::replies::{APIS, Api, Seen, streamed};
use crate::sandbox::Sandbox;
use crate::served::{Served, eventually, request};
use crate::upstream::Upstream;

fn cut(mut bytes: &[u8], random: &mut fastrand::Rng) -> Response {
    let (mut pieces, longest) = (Vec::new(), [1, 7, 300][random.usize(..3)]);
    while !bytes.is_empty() {
        pieces.push(bytes.split_off(..random.usize(1..=longest.min(bytes.len()))).unwrap().into());
    }
    streamed(pieces)
}

#[test]
fn a_stream_cut_anywhere_gives_the_same_answer_and_one_ended_anywhere_leaks_no_call() {
    let (gated, mut random) = (Gated::with_policy(&Sandbox::new(), &[]), fastrand::Rng::with_seed(6));
    for api in APIS {
        let (request, frames) = (api.request(PROMPT, true), api.frames(&api.events("Café → 数.", &[DROP, COUNT])));
        let whole = gated.send(api, "", &request, [streamed(vec![frames.clone().into()])]);
        assert_eq!([whole.outcome("drop"), whole.outcome("count")], ["flagged", "not_flagged"]);
        assert!(
            whole.text.starts_with("Café → 数.")
                && whole.call_parts.contains("SELECT")
                && !whole.call_parts.contains("DROP")
        );
        for _ in 0..20 {
            assert_eq!(gated.send(api, "", &request, [cut(frames.as_bytes(), &mut random)]), whole);
        }
        let borders = frames.match_indices("\n").map(|(place, _)| place + 1);
        for end in borders.chain((0..60).map(|_| random.usize(..frames.len()))).collect::<Vec<_>>() {
            let seen = gated.send(api, "", &request, [cut(&frames.as_bytes()[..end], &mut random)]);
            let failed = seen.error.is_some() && seen.call_parts.is_empty() && whole.text.starts_with(&seen.text);
            assert!(failed || seen == whole, "{api:?}, ended at {end}: {seen:?}");
        }
    }
}

#[test]
fn odd_streams_give_each_call_once_and_choices_in_order() {
    let gated = Gated::with_policy(&Sandbox::new(), &[]);
    let send = |api: Api, events: &[serde_json::Value]| {
        gated.queue.send(streamed(vec![api.frames(events).into()])).unwrap();
        gated.served.post(api.route(), &api.request(PROMPT, true)).body
    };
    let mut events = Api::Responses.events("Hello", &[COUNT]);
    let listed = events.last_mut().unwrap()["response"]["output"].as_array_mut().unwrap();
    listed.insert(0, json!({"type": "reasoning", "id": "rs"}));
    let call = Api::Responses.whole("", &[DROP])["output"][1].take();
    events.insert(events.len() - 1, json!({"type": "response.output_item.done", "response": {}, "item": call}));
    let seen = Seen::new(200, &send(Api::Responses, &events));
    assert!(seen.verdicts.as_object().unwrap().len() == 2 && !seen.call_parts.contains("DROP"), "{seen:?}");

    let mut events = Api::Chat.events("Hello", &[]);
    assert!(Seen::new(200, &send(Api::Chat, &events[..2])).error.is_some());
    events.iter_mut().for_each(|event| event["choices"][0]["index"] = 1.into());
    let body = send(Api::Chat, &[events, Api::Chat.events("", &[COUNT])].concat());
    assert!(body.lines().next().unwrap().contains(r#""index":0"#), "{body}");
}

#[test]
fn a_request_for_approval_is_judged_even_with_no_arguments() {
    let gated = Gated::with_policy(&Sandbox::new(), &[]);
    let reply = json!({"id": "r", "output": [{"type": "mcp_approval_request", "id": "ask"}]});
    gated.queue.send(axum::Json(reply).into_response()).unwrap();
    gated.queue.send(axum::Json(Api::Responses.whole("Done.", &[])).into_response()).unwrap();
    let body = gated.served.post(Api::Responses.route(), &Api::Responses.request(PROMPT, false)).body;
    assert!(Seen::new(200, &body).verdicts["ask"].is_object(), "{body}");
}

/// Sends text and half a call, and then nothing. It holds `alive` until it is dropped.
fn stalling(api: Api, alive: Arc<()>) -> Response {
    let frames = api.frames(&api.events("Hello", &[DROP]));
    let start = stream::iter([frames[..frames.find("invoices").unwrap()].to_owned()]);
    let body = start.chain(stream::pending()).map(move |piece| Ok::<_, std::io::Error>((piece, &alive).0));
    Body::from_stream(body).into_response()
}

#[test]
fn text_arrives_while_a_call_is_held_and_hanging_up_cancels_the_upstream() {
    let (gated, alive) = (Gated::with_policy(&Sandbox::new(), &[]), Arc::new(()));
    let open = |api: Api| {
        gated.queue.send(stalling(api, alive.clone())).unwrap();
        let body = api.request(PROMPT, true).to_string();
        let mut lines =
            BufReader::new(gated.served.open(&request(&format!("POST {}", api.route()), "", &body))).lines();
        lines.find(|line| line.as_ref().unwrap().contains("llo")).unwrap().unwrap();
        lines
    };
    for (lines, keep_alive) in APIS.map(open).into_iter().zip([": keep-alive", ": keep-alive", "event: ping"]) {
        let before: String = lines.map(Result::unwrap).take_while(|line| line != keep_alive).collect();
        assert!(!before.contains("run_sql") && !before.contains("error"), "{before}");
    }
    eventually("the upstream's streams are dropped", || Arc::strong_count(&alive) == 1);
}

#[test]
fn a_silent_upstream_times_out_and_a_redirect_is_not_followed() {
    let (gated, elsewhere) =
        (Gated::with_policy(&Sandbox::new(), &["--upstream-timeout=1"]), Upstream::start(|_| None));
    let (api, request) = (Api::Chat, Api::Chat.request(PROMPT, true));
    assert_eq!(gated.send(api, "", &request, []).status, 504);
    let seen = gated.send(api, "", &request, [stalling(api, Arc::default())]);
    assert!(seen.error.unwrap().contains("silent") && seen.text == "Hello" && seen.call_parts.is_empty());
    let redirect = (StatusCode::TEMPORARY_REDIRECT, [("location", elsewhere.url.clone())]).into_response();
    assert_eq!(gated.send(api, "", &request, [redirect]).status, 502);
    assert!(elsewhere.received().is_empty());
}

#[test]
fn a_proxy_is_used_only_if_it_is_named() {
    let answering = |text: &'static str| Upstream::start(move |request| Some(Api::Chat.answer(request, text, &[])));
    let (sandbox, upstream, proxy) = (Sandbox::new(), answering("direct"), answering("proxied"));
    for (arguments, expected) in [(vec![], "direct"), (vec!["--upstream-proxy", &proxy.url], "proxied")] {
        let mut command =
            sandbox.command(&["serve", "--judge=fallback", "--listen=127.0.0.1:0", "--upstream", &upstream.url]);
        let served = Served::spawn(command.args(arguments).env("HTTP_PROXY", &proxy.url).env("ALL_PROXY", &proxy.url));
        assert_eq!(
            Seen::new(200, &served.post(Api::Chat.route(), &Api::Chat.request(PROMPT, false)).body).text,
            expected
        );
    }
}

#[test]
fn a_private_authority_is_trusted_and_no_other() {
    let [own, other] = [(); 2].map(|()| rcgen::generate_simple_self_signed(["127.0.0.1".into()]).unwrap());
    let key = PrivatePkcs8KeyDer::from(own.signing_key.serialize_der()).into();
    let config = rustls::ServerConfig::builder_with_provider(rustls::crypto::aws_lc_rs::default_provider().into())
        .with_safe_default_protocol_versions()
        .unwrap()
        .with_no_client_auth()
        .with_single_cert(vec![own.cert.der().clone()], key);
    let (config, listener) = (Arc::new(config.unwrap()), std::net::TcpListener::bind("127.0.0.1:0").unwrap());
    let url = format!("https://{}", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        for stream in listener.incoming() {
            let mut tls =
                rustls::StreamOwned::new(rustls::ServerConnection::new(config.clone()).unwrap(), stream.unwrap());
            if tls.read(&mut [0; 4096]).is_ok() {
                tls.write_all(b"HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\n{}").unwrap();
            }
        }
    });
    for (authority, status) in [(own, 200), (other, 502)] {
        let sandbox = Sandbox::new();
        sandbox.write("ca.pem", authority.cert.pem());
        let served = Served::start(&sandbox, &["--judge=fallback", "--upstream", &url, "--upstream-ca=ca.pem"]);
        assert_eq!(served.send("GET /v1/models", "", "").status, status);
    }
}
