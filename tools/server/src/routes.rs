//! From a request to its response.

use std::sync::{Arc, mpsc};
use std::time::Instant;

use bytes::Bytes;
use http_body_util::{BodyExt, Full, LengthLimitError, Limited};
use hyper::body::{Body, Incoming};
use hyper::header::{ALLOW, CONTENT_TYPE, HeaderValue, WWW_AUTHENTICATE, X_CONTENT_TYPE_OPTIONS};
use hyper::{Method, Request, Response, StatusCode};
use pairnet::Data;
use pairnet::text::quoted;
use serde_json::json;
use tokio::sync::{OwnedSemaphorePermit, Semaphore, oneshot};

use crate::Limits;
use crate::access::{Access, check_host_count};
use crate::json::Query;
use crate::refusal::{Answer, Refusal};
use crate::updates::{LearnRequest, Shared};

/// A larger body takes long enough that its thread should first hand its other connections on.
const LARGE_BODY: usize = 128 << 10;
/// So many large bodies are held at a time, which bounds what stalled uploads can take. Others wait
/// unread, and small ones never wait.
pub const LARGE_BODIES: usize = 16;

#[derive(Clone, Copy, PartialEq)]
pub enum Route {
    Predict,
    Explain,
    Learn,
    Health,
    Model,
    Metrics,
    Unknown,
}

impl Route {
    pub const ALL: [Self; 7] = [
        Self::Predict,
        Self::Explain,
        Self::Learn,
        Self::Health,
        Self::Model,
        Self::Metrics,
        Self::Unknown,
    ];

    pub fn path(self) -> &'static str {
        match self {
            Self::Predict => "/predict",
            Self::Explain => "/explain",
            Self::Learn => "/learn",
            Self::Health => "/health",
            Self::Model => "/model",
            Self::Metrics => "/metrics",
            Self::Unknown => "other",
        }
    }

    fn method(self) -> &'static str {
        if matches!(self, Self::Predict | Self::Explain | Self::Learn) { "POST" } else { "GET" }
    }
}

pub struct Routes {
    pub access: Access,
    pub limits: Limits,
    pub shared: Arc<Shared>,
    /// Typical rows, whose average `/explain` measures from.
    pub baseline: Option<Data>,
    /// A permit for each large body that may be held.
    pub large_bodies: Arc<Semaphore>,
    /// The way to the thread that learns, if the server does.
    pub to_learn: Option<mpsc::Sender<LearnRequest>>,
}

impl Routes {
    pub async fn respond(
        &self,
        request: Request<Incoming>,
        on_loopback: bool,
    ) -> Response<Full<Bytes>> {
        let start = Instant::now();
        let path = request.uri().path();
        let route = Route::ALL.into_iter().find(|route| route.path() == path);
        let route = route.unwrap_or(Route::Unknown);
        let (status, body) = match self.answer(route, request, on_loopback).await {
            Ok(body) => (StatusCode::OK, body),
            Err(Refusal { status, message }) => (status, line(&json!({ "error": message }))),
        };
        let mut response = Response::new(Full::from(body));
        *response.status_mut() = status;
        let mut add =
            |name, value| response.headers_mut().insert(name, HeaderValue::from_static(value));
        let is_text = (route, status) == (Route::Metrics, StatusCode::OK);
        add(
            CONTENT_TYPE,
            if is_text { "text/plain; version=0.0.4; charset=utf-8" } else { "application/json" },
        );
        add(X_CONTENT_TYPE_OPTIONS, "nosniff");
        match status {
            StatusCode::METHOD_NOT_ALLOWED => add(ALLOW, route.method()),
            StatusCode::UNAUTHORIZED => add(WWW_AUTHENTICATE, "Bearer"),
            _ => None,
        };
        self.shared.metrics.count_request(route, status, start.elapsed());
        response
    }

    async fn answer(
        &self,
        route: Route,
        request: Request<Incoming>,
        on_loopback: bool,
    ) -> Answer<Vec<u8>> {
        check_host_count(request.headers(), request.version())?;
        self.access.admit(request.headers(), on_loopback)?;
        let method =
            if request.method() == Method::HEAD { "GET" } else { request.method().as_str() };
        match route {
            Route::Unknown => {
                let message = format!(
                    "there is no {}; POST to /predict, /explain or /learn, or GET /health, /model or /metrics",
                    quoted(request.uri().path())
                );
                Err(Refusal::new(StatusCode::NOT_FOUND, message))
            }
            _ if method != route.method() => {
                let message = format!("{} takes {}", route.path(), route.method());
                Err(Refusal::new(StatusCode::METHOD_NOT_ALLOWED, message))
            }
            Route::Predict => match self.read(request.into_body()).await? {
                body if body.len() <= LARGE_BODY => self.predict(&body),
                body => tokio::task::block_in_place(|| self.predict(&body)),
            },
            Route::Explain => {
                let body = self.read(request.into_body()).await?;
                tokio::task::block_in_place(|| {
                    let query = Query::parse(&body, self.limits)?;
                    self.shared.served().explain(&query, self.baseline.as_ref())
                })
            }
            Route::Learn => self.learn(request).await.map(|rows| line(&json!({ "learned": rows }))),
            Route::Health => Ok(b"{\"status\":\"ok\"}\n".to_vec()),
            Route::Model => Ok(line(&self.shared.served().describe()?)),
            Route::Metrics => Ok(self.shared.metrics.render(&self.shared.served())),
        }
    }

    fn predict(&self, body: &[u8]) -> Answer<Vec<u8>> {
        let query = Query::parse(body, self.limits)?;
        let answer = self.shared.served().predict(&query)?;
        self.shared.metrics.predicted_rows.inc_by(query.len() as u64);
        Ok(answer)
    }

    async fn learn(&self, request: Request<Incoming>) -> Answer<usize> {
        let off = || {
            Refusal::new(StatusCode::FORBIDDEN, "learning is off; start the server with --learn")
        };
        let to_learn = self.to_learn.as_ref().ok_or_else(off)?;
        self.access.admit_to_learn(request.headers())?;
        let body = self.read(request.into_body()).await?;
        let (reply, outcome) = oneshot::channel();
        // If that thread has gone, the request is dropped, and its reply with it.
        _ = to_learn.send(LearnRequest { body, reply });
        outcome.await.map_err(|_| {
            Refusal::new(
                StatusCode::SERVICE_UNAVAILABLE,
                "the server is stopping, and has not learned these rows",
            )
        })?
    }

    async fn read(&self, body: Incoming) -> Answer<Bytes> {
        let Limits { body: most, timeout, .. } = self.limits;
        let too_large = || {
            Refusal::too_large(format!(
                "the body has more than {most} bytes; send fewer rows, or raise --max-body"
            ))
        };
        if body.size_hint().lower() > most.get() as u64 {
            return Err(too_large());
        }
        let whole = gather(Limited::new(body, most.get()), &self.large_bodies);
        match tokio::time::timeout(timeout, whole).await {
            Ok(Ok(body)) => Ok(body),
            Ok(Err(error)) if error.is::<LengthLimitError>() => Err(too_large()),
            Ok(Err(error)) => Err(Refusal::bad(format!("the body is broken off: {error}"))),
            Err(_elapsed) if self.large_bodies.available_permits() == 0 => {
                let message = format!(
                    "the body was not read within {timeout:?}, while {LARGE_BODIES} other large ones were under way"
                );
                Err(Refusal::new(StatusCode::REQUEST_TIMEOUT, message))
            }
            Err(_elapsed) => {
                let message = format!("the body did not arrive within {timeout:?}; see --timeout");
                Err(Refusal::new(StatusCode::REQUEST_TIMEOUT, message))
            }
        }
    }
}

/// All of a body. One that has arrived in one piece is neither copied nor waited for, and so starts
/// no timer.
async fn gather<B: Body<Data = Bytes> + Unpin>(
    mut body: B,
    large_bodies: &Arc<Semaphore>,
) -> Result<Bytes, B::Error> {
    let mut gathered = Gathered { bytes: Vec::new(), permit: None };
    while let Some(frame) = body.frame().await {
        let Ok(part) = frame?.into_data() else { continue };
        if gathered.bytes.is_empty() && body.is_end_stream() {
            return Ok(part);
        }
        if gathered.permit.is_none() && gathered.bytes.len() + part.len() > LARGE_BODY {
            gathered.permit = large_bodies.clone().acquire_owned().await.ok();
        }
        gathered.bytes.extend_from_slice(&part);
    }
    Ok(Bytes::from_owner(gathered))
}

/// A body that came in pieces. A large one keeps its permit until it is dropped.
struct Gathered {
    bytes: Vec<u8>,
    permit: Option<OwnedSemaphorePermit>,
}

impl AsRef<[u8]> for Gathered {
    fn as_ref(&self) -> &[u8] {
        &self.bytes
    }
}

fn line(value: &serde_json::Value) -> Vec<u8> {
    format!("{value}\n").into_bytes()
}
