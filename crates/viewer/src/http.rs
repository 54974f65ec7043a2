//! Listens on loopback, and lets in only requests that know the token.
//!
//! Any user of a login node can reach the port, and any page in the user's browser can aim requests at it.

use std::convert::Infallible;
use std::io;
use std::net::{Ipv4Addr, TcpListener};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use http_body_util::{BodyExt, Full, Limited};
use hyper::body::{Bytes, Incoming};
use hyper::server::conn::http1;
use hyper::{Method, Request, Response, StatusCode, header};
use hyper_util::rt::{TokioIo, TokioTimer};
use timeline::Trace;

use crate::loader::Loader;
use crate::routes::{self, Reply};
use crate::{Cache, Run, assets};

const LARGEST_REQUEST: usize = 16 << 20;
const TRACE_POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; \
                            base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'";
const PAGE_POLICY: &str =
    "default-src 'none'; style-src 'unsafe-inline'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'";
const SAFETY_HEADERS: [(&str, &str); 4] = [
    ("referrer-policy", "no-referrer"),
    ("x-content-type-options", "nosniff"),
    ("cross-origin-resource-policy", "same-origin"),
    ("cache-control", "no-store"),
];

pub struct Server {
    listener: TcpListener,
    pub port: u16,
    token: String,
}

impl Server {
    /// Port 0 stands for any that is free.
    pub fn bind(port: u16) -> io::Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port))?;
        let mut secret = [0; 16];
        getrandom::fill(&mut secret).map_err(|error| io::Error::other(error.to_string()))?;
        let token = format!("{:032x}", u128::from_le_bytes(secret));
        Ok(Self { port: listener.local_addr()?.port(), listener, token })
    }

    /// Whoever has it can read the trace.
    pub fn url(&self) -> String {
        format!("http://127.0.0.1:{}/{}/", self.port, self.token)
    }

    /// Returns only if it cannot start. `unaligned` is what the run gave when it was first opened.
    pub fn serve(self, run: impl Run, unaligned: Trace, cache: Cache) -> io::Result<Infallible> {
        self.serve_content(Content::Trace(Loader::start(Box::new(run), unaligned, cache)))
    }

    /// Serves one page without scripts, which is made anew for each request.
    pub fn serve_page(self, page: impl Fn() -> Option<String> + Send + Sync + 'static) -> io::Result<Infallible> {
        self.serve_content(Content::Page(Arc::new(page)))
    }

    fn serve_content(self, content: Content) -> io::Result<Infallible> {
        self.listener.set_nonblocking(true)?;
        tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(async {
            let listener = tokio::net::TcpListener::from_std(self.listener)?;
            let site = Arc::new(Site { token: self.token, content });
            loop {
                let Ok((stream, _)) = listener.accept().await else {
                    // Out of descriptors, until idle connections time out.
                    tokio::time::sleep(Duration::from_millis(100)).await;
                    continue;
                };
                let _ = stream.set_nodelay(true);
                let site = site.clone();
                let service = hyper::service::service_fn(move |request| respond(site.clone(), request));
                let mut protocol = http1::Builder::new();
                tokio::spawn(protocol.timer(TokioTimer::new()).serve_connection(TokioIo::new(stream), service));
            }
        })
    }
}

struct Site {
    token: String,
    content: Content,
}

enum Content {
    Trace(Arc<Loader>),
    Page(Arc<dyn Fn() -> Option<String> + Send + Sync>),
}

/// Tells a query that its page has hung up.
struct CancelOnDrop(Arc<AtomicBool>);

impl Drop for CancelOnDrop {
    fn drop(&mut self) {
        self.0.store(true, Ordering::Relaxed);
    }
}

async fn respond(site: Arc<Site>, request: Request<Incoming>) -> hyper::http::Result<Response<Full<Bytes>>> {
    let policy = if matches!(site.content, Content::Page(_)) { PAGE_POLICY } else { TRACE_POLICY };
    let Reply { status, media_type, body } = reply(site, request).await;
    let response = Response::builder()
        .status(status)
        .header(header::CONTENT_TYPE, media_type)
        .header(header::CONTENT_SECURITY_POLICY, policy);
    SAFETY_HEADERS.iter().fold(response, |response, &(name, value)| response.header(name, value)).body(body.into())
}

async fn reply(site: Arc<Site>, request: Request<Incoming>) -> Reply {
    let (head, body) = request.into_parts();
    if !head.headers.get(header::HOST).and_then(|host| host.to_str().ok()).is_some_and(is_loopback) {
        return Reply::refusal(StatusCode::FORBIDDEN, "This page is served only as 127.0.0.1 or localhost.");
    }
    let path = head.uri.path().strip_prefix('/').and_then(|path| path.split_once('/'));
    let Some((_, name)) = path.filter(|(token, _)| is_same_secret(token, &site.token)) else {
        return Reply::refusal(StatusCode::FORBIDDEN, "Open the whole address that `mpiscope view` has printed.");
    };
    let failure = || Reply::refusal(StatusCode::INTERNAL_SERVER_ERROR, "mpiscope has failed; see its terminal.");
    let loader = match &site.content {
        Content::Trace(loader) => loader.clone(),
        Content::Page(_) if !name.is_empty() => return Reply::not_found(),
        Content::Page(page) => {
            let page = page.clone();
            let Ok(Some(text)) = tokio::task::spawn_blocking(move || page()).await else { return failure() };
            return Reply { status: StatusCode::OK, media_type: "text/html; charset=utf-8", body: text.into() };
        }
    };
    if head.method != Method::POST {
        let Some((media_type, text)) = assets::find(name) else { return Reply::not_found() };
        return Reply { status: StatusCode::OK, media_type, body: text.into() };
    }
    let Ok(body) = Limited::new(body, LARGEST_REQUEST).collect().await else {
        return Reply::refusal(StatusCode::PAYLOAD_TOO_LARGE, "The request is too large.");
    };
    let (name, guard) = (name.to_owned(), CancelOnDrop(Arc::default()));
    let is_cancelled = guard.0.clone();
    let answer = move || routes::answer(&loader, &name, &body.to_bytes(), &is_cancelled);
    tokio::task::spawn_blocking(answer).await.unwrap_or_else(|_| failure())
}

/// Any other name could be a stranger's, made to resolve to this machine. A tunnel may change the port.
fn is_loopback(host: &str) -> bool {
    let authority = host.parse::<hyper::http::uri::Authority>();
    authority.is_ok_and(|authority| ["127.0.0.1", "localhost", "[::1]"].contains(&authority.host()))
}

/// Takes as long wherever they differ.
fn is_same_secret(given: &str, secret: &str) -> bool {
    let difference = given.bytes().zip(secret.bytes()).fold(0, |all, (a, b)| std::hint::black_box(all | a ^ b));
    given.len() == secret.len() && difference == 0
}
