//! Accepting connections, keeping slow clients within bounds, and ending in good order.

use std::convert::Infallible;
use std::future::poll_fn;
use std::pin::{Pin, pin};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use hyper::header::{CONNECTION, HeaderValue};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};
use tokio::net::{TcpListener, TcpStream};
use tokio::runtime::Handle;
use tokio::sync::{OwnedSemaphorePermit, Semaphore, watch};
use tokio::time::{sleep, timeout};
use tokio_io_timeout::TimeoutWriter;

use crate::access::is_loopback;
use crate::routes::Routes;

/// How soon a wish to stop is noticed, and accepting is tried again after a failure.
const PAUSE: Duration = Duration::from_millis(50);
/// What requests under way get at the end. Supervisors often kill after ten seconds, and the last
/// checkpoint is yet to come.
const DRAIN: Duration = Duration::from_secs(3);
/// How long a client may go on sending once its connection is done with.
const LINGER: Duration = Duration::from_secs(2);
const MAX_HEAD: usize = 64 << 10;
/// One place in this many is not for keeping alive, so that idle clients cannot shut out new ones.
const RESERVE: usize = 8;

/// Answers on `listener` until `stop` is set and the requests under way are done. Each connection
/// goes to whichever of `threads` has the fewest.
pub async fn serve(
    listener: TcpListener,
    routes: Routes,
    threads: Vec<Handle>,
    stop: Arc<AtomicBool>,
) {
    let places = routes.limits.connections.get().min(Semaphore::MAX_PERMITS);
    let places = Arc::new(Semaphore::new(places));
    let routes = Arc::new(routes);
    let shutdown = watch::Sender::new(());
    while !stop.load(Relaxed) {
        let next = async { (places.clone().acquire_owned().await, listener.accept().await) };
        match timeout(PAUSE, next).await {
            Ok((Ok(place), Ok((stream, _)))) => {
                let idlest = threads.iter().min_by_key(|thread| thread.metrics().num_alive_tasks());
                let conversation =
                    converse(stream.into_std(), routes.clone(), shutdown.subscribe(), place);
                idlest.expect("there is a thread").spawn(conversation);
            }
            // Out of file descriptors, most likely, until some connection ends.
            Ok(_) => sleep(PAUSE).await,
            Err(_elapsed) => {}
        }
    }
    drop(listener);
    shutdown.send_replace(());
    _ = timeout(DRAIN, shutdown.closed()).await;
}

/// Answers one connection. Its failures concern nobody but its client.
async fn converse(
    stream: std::io::Result<std::net::TcpStream>,
    routes: Arc<Routes>,
    mut shutdown: watch::Receiver<()>,
    place: OwnedSemaphorePermit,
) {
    let Ok(mut stream) = stream.and_then(TcpStream::from_std) else { return };
    _ = stream.set_nodelay(true);
    let on_loopback = stream.local_addr().map_or(true, |address| is_loopback(address.ip()));
    let routes = &*routes;
    let places = place.semaphore();
    let service = service_fn(|request| async move {
        let mut response = routes.respond(request, on_loopback).await;
        if places.available_permits() < routes.limits.connections.get() / RESERVE {
            response.headers_mut().insert(CONNECTION, HeaderValue::from_static("close"));
        }
        Ok::<_, Infallible>(response)
    });
    let mut guarded = TimeoutWriter::new(&mut stream);
    guarded.set_timeout(Some(routes.limits.timeout));
    let mut connection = http1::Builder::new()
        .timer(TokioTimer::new())
        .header_read_timeout(routes.limits.timeout)
        .max_header_size(MAX_HEAD)
        .max_buf_size(2 * MAX_HEAD)
        .half_close(true)
        .serve_connection(TokioIo::new(Box::pin(guarded)), service);
    let ended = {
        let mut stopping = pin!(shutdown.changed());
        let mut has_stopped = false;
        poll_fn(|context| {
            if !has_stopped && stopping.as_mut().poll(context).is_ready() {
                has_stopped = true;
                Pin::new(&mut connection).graceful_shutdown();
            }
            Pin::new(&mut connection).poll(context)
        })
        .await
    };
    drop((connection, shutdown));
    if ended.err().is_none_or(|error| error.is_parse()) {
        // Closing on unread bytes resets the connection, and a client that is still sending a
        // refused body would never see why.
        _ = timeout(LINGER, tokio::io::copy(&mut stream, &mut tokio::io::sink())).await;
    }
}
