//! Who may use the server. A web page in the user's browser can reach loopback too, and must be turned away.

use std::net::IpAddr;

use axum::http::uri::Authority;
use axum::http::{HeaderMap, StatusCode, header};
use sha2::{Digest, Sha256};

use super::refusal::Refusal;

/// Not `Authorization`, which an agent's client fills with its model provider's key.
pub const TOKEN_HEADER: &str = "x-buckler-token";

/// How a request reached the server.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Reach {
    /// The Unix socket, from its owner.
    Owner,
    Loopback,
    Network,
}

pub struct Access {
    /// Digests are compared, so timing tells nothing about the token.
    token: Option<[u8; 32]>,
    hosts: Vec<String>,
}

impl Access {
    pub fn new(token: Option<&str>, hosts: Vec<String>) -> Self {
        Self { token: token.map(|token| Sha256::digest(token).into()), hosts }
    }

    pub(super) fn check_origin(&self, headers: &HeaderMap, reach: Reach) -> Result<(), Refusal> {
        let forbidden = |message| Err(Refusal::new(StatusCode::FORBIDDEN, message));
        let host = match headers.get_all(header::HOST).iter().collect::<Vec<_>>()[..] {
            [host] => host.to_str().unwrap_or_default(),
            _ => "",
        };
        if reach != Reach::Owner && !self.knows(host, reach) {
            return forbidden("the Host header does not name this server; `--allow-host` adds a name");
        }
        let own = |origin: &str| ["http", "https"].iter().any(|scheme| origin == format!("{scheme}://{host}"));
        match headers.get_all(header::ORIGIN).iter().all(|origin| origin.to_str().is_ok_and(own)) {
            true => Ok(()),
            false => forbidden("requests from web pages are refused"),
        }
    }

    /// Anyone can point a name of their own at this machine, but not an address.
    fn knows(&self, host: &str, reach: Reach) -> bool {
        let Some(authority) = host.parse::<Authority>().ok().filter(|_| !host.contains('@')) else { return false };
        let name = authority.host();
        let address = name.trim_matches(['[', ']']).parse::<IpAddr>();
        address.is_ok_and(|address| reach == Reach::Network || address.is_loopback())
            || self.hosts.iter().map(String::as_str).chain(["localhost"]).any(|known| known.eq_ignore_ascii_case(name))
    }

    pub(super) fn check_token(&self, headers: &HeaderMap, reach: Reach) -> Result<(), Refusal> {
        let given = headers.get(TOKEN_HEADER).map(|token| <[u8; 32]>::from(Sha256::digest(token)));
        match reach == Reach::Owner || self.token.is_none() || given == self.token {
            true => Ok(()),
            false => Err(Refusal::new(StatusCode::UNAUTHORIZED, "the X-Buckler-Token header is missing or wrong")),
        }
    }
}
