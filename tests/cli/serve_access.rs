use serde_json::json;

use crate::sandbox::{Sandbox, shell};
use crate::served::{Answer, Served, request};

#[test]
fn foreign_hosts_and_web_pages_are_refused() {
    let served = Served::start(&Sandbox::new(), &["--allow-host", "guard.example.com"]);
    for (headers, status) in [
        ("Host: LOCALHOST:80\r\n", 200),
        ("Host: [::1]:80\r\n", 200),
        ("Host: guard.example.com\r\n", 200),
        ("Host: localhost.example.com\r\n", 403),
        ("Host: example.com@localhost\r\n", 403),
        ("Host: 192.0.2.1\r\n", 403),
        ("Origin: https://example.com\r\n", 403),
        ("Origin: http://localhost:3000\r\n", 403),
        ("Origin: null\r\n", 403),
    ] {
        assert_eq!(served.send("POST /v1/check", headers, r#"{"call":{"name":"x"}}"#).status, status, "{headers}");
    }
}

#[test]
fn an_open_address_needs_a_token_in_its_own_header() {
    let sandbox = Sandbox::new();
    let run = sandbox.run(&["serve", "--listen", "0.0.0.0:0"]);
    assert!(run.status == 2 && run.stderr.contains("needs a token"), "{}", run.stderr);
    let run = sandbox.write("token", "\n").run(&["serve", "--token-file", "token"]);
    assert!(run.status == 2 && run.stderr.contains("token: a token must be"), "{}", run.stderr);

    let served = Served::start(sandbox.write("token", "\u{feff}sesame\r\n"), &["--token-file", "token"]);
    for (headers, status) in [
        ("", 401),
        ("X-Buckler-Token: sesam\r\n", 401),
        ("Authorization: Bearer sesame\r\n", 401),
        ("X-Buckler-Token: sesame\r\n", 200),
    ] {
        assert_eq!(served.send("POST /v1/check", headers, r#"{"call":{"name":"x"}}"#).status, status, "{headers}");
    }
    assert_eq!([served.send("GET /health", "", "").status, served.send("GET /metrics", "", "").status], [200, 401]);
}

#[test]
fn tls_works_for_a_client_that_trusts_the_certificate() {
    let sandbox = Sandbox::new();
    let [ours, other] = [(); 2].map(|()| rcgen::generate_simple_self_signed(["127.0.0.1".into()]).unwrap());
    sandbox.write("cert.pem", ours.cert.pem()).write("key.pem", ours.signing_key.serialize_pem());
    sandbox.write("other.pem", other.cert.pem()).write("token", "sesame").cases(&[json!({"call": shell("ls")})]);
    let served = Served::start(&sandbox, &["--tls-cert", "cert.pem", "--tls-key", "key.pem", "--token-file", "token"]);
    let bench = |trusted| {
        sandbox.run(&[
            "bench",
            "cases.jsonl",
            "--json",
            "--url",
            &served.url,
            "--token-file",
            "token",
            "--ca-cert",
            trusted,
        ])
    };
    assert_eq!(bench("cert.pem").json()["runs"][0]["cold"]["judged"], 1);
    assert_eq!(bench("other.pem").status, 2);
}

#[cfg(unix)]
#[test]
fn the_socket_is_its_owners_alone_and_replaces_only_a_dead_one() {
    use std::io::Write;
    use std::os::unix::fs::PermissionsExt;
    use std::os::unix::net::{UnixListener, UnixStream};

    let sandbox = Sandbox::new();
    let path = sandbox.path("engine.sock");
    drop(UnixListener::bind(&path).unwrap());
    let mut served = Served::spawn(&mut sandbox.command(&["serve", "--socket", "engine.sock"]));
    assert_eq!(path.metadata().unwrap().permissions().mode() & 0o777, 0o600);
    for taken in ["engine.sock", "notes.txt"] {
        assert_eq!(sandbox.write("notes.txt", "keep").run(&["serve", "--socket", taken]).status, 2);
        assert!(sandbox.path(taken).exists());
    }
    let mut stream = UnixStream::connect(&path).unwrap();
    stream.write_all(request("GET /health", "", "").as_bytes()).unwrap();
    assert_eq!(Answer::read(stream).status, 200);
    served.terminate();
    assert!(served.process.wait().unwrap().success() && !path.exists());
}
