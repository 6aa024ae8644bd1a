//! Connections to a server that the user named. What is sent goes there and nowhere else.

use reqwest::{Certificate, Client, ClientBuilder, Url, redirect};

use crate::error::{Error, Result};

/// Follows no redirect, and takes no proxy from the environment. With a PEM `authority`, it trusts no other.
pub fn direct_client(url: &Url, authority: Option<&[u8]>) -> Result<ClientBuilder> {
    let client = Client::builder().no_proxy().redirect(redirect::Policy::none());
    match authority.map(Certificate::from_pem_bundle) {
        Some(Ok(trusted)) if !trusted.is_empty() => Ok(client.tls_certs_only(trusted)),
        Some(_) => Err(Error::invalid("expected PEM certificates")),
        // An offline machine may have no certificates to load.
        None if url.scheme() == "http" => Ok(client.tls_certs_only([])),
        None => Ok(client),
    }
}

/// A language model server's address up to its `/v1`, however much of the path was given.
pub fn api_base(address: &str) -> Result<Url> {
    let parsed = Url::parse(address).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    let mut url = parsed.ok_or_else(|| Error::invalid("the address must start with http:// or https://"))?;
    let routes = ["/chat/completions", "/messages", "/responses"];
    let base = routes.iter().fold(url.path().trim_end_matches('/'), |path, route| path.trim_end_matches(route));
    url.set_path(&format!("{base}{}", if base.contains("/v1") { "" } else { "/v1" }));
    Ok(url)
}
