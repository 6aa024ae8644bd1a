//! A running `buckler serve`, and a client that sends exactly the bytes it is given.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{self, Receiver};
use std::time::Duration;

use serde_json::Value;

use crate::sandbox::Sandbox;

const PATIENCE: Duration = Duration::from_secs(120);

pub fn eventually(what: &str, holds: impl Fn() -> bool) {
    let start = std::time::Instant::now();
    while !holds() {
        assert!(start.elapsed() < PATIENCE, "{what}");
        std::thread::sleep(Duration::from_millis(10));
    }
}

pub struct Served {
    pub process: Child,
    log: Receiver<String>,
    /// As the server printed it.
    pub url: String,
}

pub struct Answer {
    pub status: u16,
    pub head: String,
    pub body: String,
}

fn unchunked(mut chunks: &str) -> String {
    let mut body = String::new();
    while let Some((size, rest)) = chunks.split_once("\r\n") {
        let (chunk, rest) = rest.split_at(usize::from_str_radix(size, 16).unwrap());
        body += chunk;
        chunks = &rest[2..];
    }
    body
}

impl Answer {
    pub fn read(mut stream: impl Read) -> Self {
        let mut text = String::new();
        // A server that refuses a body unread may reset the connection after its answer.
        stream.read_to_string(&mut text).ok();
        let (head, body) = text.split_once("\r\n\r\n").unwrap();
        let head = head.to_lowercase();
        let body = if head.contains("transfer-encoding: chunked") { unchunked(body) } else { body.into() };
        Self { status: head[9..12].parse().unwrap(), head, body }
    }

    pub fn json(&self) -> Value {
        serde_json::from_str(&self.body).unwrap()
    }
}

pub fn request(line: &str, headers: &str, body: &str) -> String {
    let host = if headers.contains("Host") { "" } else { "Host: localhost\r\n" };
    format!("{line} HTTP/1.1\r\n{host}{headers}Connection: close\r\nContent-Length: {}\r\n\r\n{body}", body.len())
}

impl Served {
    pub fn start(sandbox: &Sandbox, arguments: &[&str]) -> Self {
        Self::spawn(sandbox.command(&["serve", "--listen", "127.0.0.1:0"]).args(arguments))
    }

    pub fn spawn(command: &mut Command) -> Self {
        let mut process = command.stderr(Stdio::piped()).spawn().unwrap();
        let (stderr, (lines, log)) = (BufReader::new(process.stderr.take().unwrap()), mpsc::channel());
        std::thread::spawn(move || stderr.lines().map_while(Result::ok).try_for_each(|line| lines.send(line)));
        let mut served = Self { process, log, url: String::new() };
        served.url = served.says("listening on").replace("listening on ", "");
        served
    }

    /// Waits for a line of the log that holds these words.
    pub fn says(&self, words: &str) -> String {
        std::iter::repeat_with(|| self.log.recv_timeout(PATIENCE).expect(words))
            .find(|line| line.contains(words))
            .unwrap()
    }

    pub fn open(&self, request: &str) -> TcpStream {
        let port: u16 = self.url.rsplit(':').next().unwrap().parse().unwrap();
        let mut stream = TcpStream::connect(("127.0.0.1", port)).unwrap();
        stream.set_read_timeout(Some(PATIENCE)).unwrap();
        stream.write_all(request.as_bytes()).unwrap();
        stream
    }

    pub fn send(&self, line: &str, headers: &str, body: &str) -> Answer {
        Answer::read(self.open(&request(line, headers, body)))
    }

    pub fn post(&self, route: &str, body: &Value) -> Answer {
        self.send(&format!("POST {route}"), "", &body.to_string())
    }

    pub fn wait_for_metric(&self, line: &str) {
        eventually(line, || self.send("GET /metrics", "", "").body.lines().any(|found| found == line));
    }

    /// Returns the rest of its log.
    pub fn stop(&self) -> String {
        self.terminate();
        self.log.iter().collect()
    }

    pub fn terminate(&self) {
        assert!(Command::new("sh").args(["-c", &format!("kill {}", self.process.id())]).status().unwrap().success());
    }
}

impl Drop for Served {
    fn drop(&mut self) {
        self.process.kill().ok();
        self.process.wait().ok();
    }
}
