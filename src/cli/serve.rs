use std::net::{SocketAddr, ToSocketAddrs};
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Result, ensure};
use buckler::Judging;

use super::Status;
use super::audit::AuditOptions;
use super::fallback::FallbackOptions;
use super::setup::{JudgeOptions, TokenOption, front_runtime, read_file};
use crate::server::{Access, Gateway, Listener, Server, Upstream, tls_acceptor};
use crate::terminal;

const DEFAULT_ADDRESS: &str = "127.0.0.1:8477";

/// Keep the model loaded, and judge calls over HTTP. With --upstream, also guard a language model's API
#[derive(clap::Args)]
pub struct Serve {
    /// Listen here; beyond loopback that needs a token [default: 127.0.0.1:8477, unless only --socket is given]
    #[arg(long, value_name = "ADDR", value_parser = address)]
    listen: Option<SocketAddr>,
    /// Listen on this Unix socket, which only you can use
    #[arg(long, value_name = "PATH")]
    socket: Option<PathBuf>,
    #[command(flatten)]
    token: TokenOption,
    /// Accept this name, without a port, in the Host header. Repeat it for several
    #[arg(long, value_name = "NAME")]
    allow_host: Vec<String>,
    /// Speak TLS with this PEM certificate chain
    #[arg(long, value_name = "FILE", requires = "tls_key")]
    tls_cert: Option<PathBuf>,
    /// The certificate's PEM private key
    #[arg(long, value_name = "FILE", requires = "tls_cert")]
    tls_key: Option<PathBuf>,
    /// Refuse calls while this many are being judged
    #[arg(long, value_name = "N", default_value_t = 64, value_parser = clap::value_parser!(u16).range(1..=256))]
    max_calls: u16,
    #[command(flatten)]
    judge: JudgeOptions,
    #[command(flatten)]
    gateway: GatewayOptions,
    #[command(flatten)]
    audit: AuditOptions,
    #[command(flatten)]
    fallback: FallbackOptions,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Gateway")]
struct GatewayOptions {
    /// Pass Chat Completions, Responses and Messages on to this server, and judge the calls that come back
    #[arg(long, value_name = "URL")]
    upstream: Option<String>,
    /// Trust this PEM certificate authority, and no other, for the upstream
    #[arg(long, value_name = "FILE", requires = "upstream")]
    upstream_ca: Option<PathBuf>,
    /// Reach the upstream through this proxy. The environment's proxy settings are ignored
    #[arg(long, value_name = "URL", requires = "upstream")]
    upstream_proxy: Option<String>,
    /// Give up on an upstream that is silent for this long
    #[arg(long, value_name = "SECONDS", default_value_t = 300, requires = "upstream", value_parser = clap::value_parser!(u32).range(1..))]
    upstream_timeout: u32,
    /// How many times the model may run in one request, as it goes on after blocks
    #[arg(long, value_name = "N", default_value_t = 4, requires = "upstream", value_parser = clap::value_parser!(u8).range(1..=30))]
    max_rounds: u8,
}

impl GatewayOptions {
    fn build(&self) -> Result<Option<Gateway>> {
        let Some(url) = &self.upstream else { return Ok(None) };
        let authority = self.upstream_ca.as_deref().map(read_file).transpose()?;
        let patience = Duration::from_secs(self.upstream_timeout.into());
        let upstream = Upstream::new(url, authority.as_deref(), self.upstream_proxy.as_deref(), patience)?;
        Ok(Some(Gateway::new(upstream, self.max_rounds.into())))
    }
}

fn address(text: &str) -> Result<SocketAddr, String> {
    let found = text.to_socket_addrs().ok().and_then(Iterator::min);
    found.ok_or_else(|| format!("expected an address and a port, such as {DEFAULT_ADDRESS}"))
}

impl Serve {
    pub fn run(self) -> Result<Status> {
        let token = self.token.read()?;
        let tls = self.tls_cert.zip(self.tls_key).map(|(chain, key)| tls_acceptor(&chain, &key)).transpose()?;
        let tcp = self.listen.or((self.socket.is_none() || tls.is_some()).then_some(DEFAULT_ADDRESS.parse()?));
        if let Some(open) = tcp.filter(|address| !address.ip().is_loopback()) {
            ensure!(
                token.is_some(),
                "other machines can reach {open}, so it needs a token: set BUCKLER_TOKEN or --token-file"
            );
            if token.as_ref().is_some_and(|token| token.len() < 16) {
                terminal::note("so short a token can be guessed; `openssl rand -hex 32` makes a good one");
            }
            if tls.is_none() {
                terminal::note("without --tls-cert, calls and the token cross the network in the clear");
            }
        }
        let (gateway, recorder) = (self.gateway.build()?, self.audit.open()?);
        front_runtime()?.block_on(async {
            let mut listeners = Vec::from_iter(self.socket.map(Listener::socket).transpose()?);
            if let Some(address) = tcp {
                listeners.push(Listener::tcp(address, tls).await?);
            }
            let (access, policies) = (Access::new(token.as_deref(), self.allow_host), self.judge.policies.watch());
            let judge = self.fallback.apply(self.judge.builder()?, Judging::Auto)?.build()?;
            terminal::note_device(&judge);
            Server { listeners, access, policies, max_calls: self.max_calls.into(), gateway, recorder }.run(judge).await
        })?;
        Ok(Status::Clean)
    }
}
