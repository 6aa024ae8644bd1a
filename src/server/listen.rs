//! Sockets and connections, from binding to draining.

use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;
use std::{fmt, io};

use anyhow::{Context, Result};
use axum::{Extension, Router};
use futures_util::FutureExt;
use futures_util::future::{BoxFuture, select_all};
use hyper::server::conn::http1;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::server::graceful::GracefulShutdown;
use hyper_util::service::TowerToHyperService;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpListener;
use tokio::sync::Semaphore;
use tokio::time::{sleep, timeout};
use tokio_rustls::TlsAcceptor;
use tokio_rustls::rustls::ServerConfig;
use tokio_rustls::rustls::crypto::aws_lc_rs;
use tokio_rustls::rustls::pki_types::pem::PemObject;
use tokio_rustls::rustls::pki_types::{CertificateDer, PrivateKeyDer};

use super::access::Reach;
#[cfg(unix)]
use crate::socket::OwnerSocket;
use crate::terminal;

/// Under the usual limit of 1,024 open files. Further connections wait in the system's queue.
const MAX_CONNECTIONS: usize = 900;
/// For a handshake or a request's headers, and so also for an idle connection.
const QUIET_TIME: Duration = Duration::from_secs(30);
const DRAIN_TIME: Duration = Duration::from_secs(60);

trait Stream: AsyncRead + AsyncWrite + Unpin + Send {}
impl<T: AsyncRead + AsyncWrite + Unpin + Send> Stream for T {}

/// A connection whose handshake, if any, is still to come.
type Arrival = BoxFuture<'static, io::Result<Box<dyn Stream>>>;

pub enum Listener {
    Tcp(TcpListener, SocketAddr, Option<TlsAcceptor>),
    #[cfg(unix)]
    Socket(OwnerSocket),
}

impl Listener {
    pub async fn tcp(address: SocketAddr, tls: Option<TlsAcceptor>) -> Result<Self> {
        let listener = TcpListener::bind(address).await.with_context(|| format!("cannot listen on {address}"))?;
        let bound = listener.local_addr()?;
        Ok(Self::Tcp(listener, bound, tls))
    }

    pub fn socket(path: PathBuf) -> Result<Self> {
        let place = format!("cannot listen on {}", path.display());
        #[cfg(unix)]
        return OwnerSocket::bind(path).map(Self::Socket).context(place);
        #[cfg(not(unix))]
        anyhow::bail!("{place}: this system has no Unix sockets");
    }

    async fn accept(&self) -> io::Result<(Arrival, Reach)> {
        let boxed = |stream: Box<dyn Stream>| std::future::ready(Ok(stream)).boxed();
        match self {
            Self::Tcp(listener, address, tls) => {
                let (stream, _) = listener.accept().await?;
                stream.set_nodelay(true).ok();
                let arrival = match tls {
                    Some(tls) => tls.accept(stream).map(|shaken| Ok(Box::new(shaken?) as Box<dyn Stream>)).boxed(),
                    None => boxed(Box::new(stream)),
                };
                Ok((arrival, if address.ip().is_loopback() { Reach::Loopback } else { Reach::Network }))
            }
            #[cfg(unix)]
            Self::Socket(socket) => Ok((boxed(Box::new(socket.accept().await?)), Reach::Owner)),
        }
    }
}

impl fmt::Display for Listener {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Tcp(_, address, tls) => {
                write!(formatter, "{}://{address}", if tls.is_some() { "https" } else { "http" })
            }
            #[cfg(unix)]
            Self::Socket(socket) => write!(formatter, "unix:{}", socket.path.display()),
        }
    }
}

pub fn tls_acceptor(certificates: &Path, key: &Path) -> Result<TlsAcceptor> {
    let chain = CertificateDer::pem_file_iter(certificates).and_then(Iterator::collect);
    let chain = chain.with_context(|| certificates.display().to_string())?;
    let secret = PrivateKeyDer::from_pem_file(key).with_context(|| key.display().to_string())?;
    let versions = ServerConfig::builder_with_provider(aws_lc_rs::default_provider().into())
        .with_safe_default_protocol_versions()?;
    let config = versions.with_no_client_auth().with_single_cert(chain, secret);
    Ok(Arc::new(config.with_context(|| format!("{} with {}", certificates.display(), key.display()))?).into())
}

/// Signals are caught from this call on, not only once the future is awaited.
pub(super) fn stop_signal() -> io::Result<BoxFuture<'static, ()>> {
    #[cfg(unix)]
    {
        use tokio::signal::unix::{SignalKind, signal};
        let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
        Ok(async move {
            tokio::select! { _ = terminate.recv() => (), _ = interrupt.recv() => () }
        }
        .boxed())
    }
    #[cfg(not(unix))]
    Ok(tokio::signal::ctrl_c().map(drop).boxed())
}

pub(super) async fn serve(listeners: Vec<Listener>, router: Router, mut stop: BoxFuture<'static, ()>) {
    let (connections, places) = (GracefulShutdown::new(), Arc::new(Semaphore::new(MAX_CONNECTIONS)));
    loop {
        let next = async {
            let place = places.clone().acquire_owned().await;
            (place, select_all(listeners.iter().map(|listener| listener.accept().boxed())).await.0)
        };
        let (place, accepted) = tokio::select! { next = next => next, () = &mut stop => break };
        let Ok((arrival, reach)) = accepted else {
            // Most likely out of files, until some connection ends.
            sleep(Duration::from_millis(50)).await;
            continue;
        };
        // Idle connections must not use up the places.
        let keep_alive = places.available_permits() > MAX_CONNECTIONS / 3;
        let (router, watcher) = (router.clone(), connections.watcher());
        tokio::spawn(async move {
            let Ok(Ok(stream)) = timeout(QUIET_TIME, arrival).await else { return };
            let service = TowerToHyperService::new(tower_layer::Layer::layer(&Extension(reach), router));
            let mut http = http1::Builder::new();
            http.keep_alive(keep_alive).timer(TokioTimer::new()).header_read_timeout(QUIET_TIME).max_buf_size(64 << 10);
            // A client that hangs up is its own affair. Its request is dropped, and with it its place in the queue.
            watcher.watch(http.serve_connection(TokioIo::new(stream), service)).await.ok();
            drop(place);
        });
    }
    drop(listeners);
    terminal::note("stopping once the requests under way are answered");
    timeout(DRAIN_TIME, connections.shutdown()).await.ok();
}
