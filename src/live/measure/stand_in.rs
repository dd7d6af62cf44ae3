//! The dependency's stand-in for HTTP/1.1, and for gRPC and HTTP/2 without TLS.

use std::{convert::Infallible, io, sync::Arc};

use http_body_util::{BodyExt, Full, combinators::BoxBody};
use hyper::{
    HeaderMap, Request, Response, StatusCode,
    body::{Bytes, Incoming},
    header::{CONTENT_TYPE, HeaderValue, RETRY_AFTER},
    service::service_fn,
};
use hyper_util::{
    rt::{TokioExecutor, TokioIo},
    server::conn::auto,
};
use tokio::{
    net::{TcpListener, TcpStream},
    sync::Notify,
};

use super::log::{Fault, Log, RETRY_AFTER_SECONDS};

type Answer = Response<BoxBody<Bytes, Infallible>>;

pub(super) async fn serve(listener: TcpListener, good_body: Bytes, log: Log) {
    loop {
        match listener.accept().await {
            Ok((stream, _)) => drop(tokio::spawn(connection(stream, good_body.clone(), log.clone()))),
            Err(_) => tokio::task::yield_now().await,
        }
    }
}

async fn connection(stream: TcpStream, good_body: Bytes, log: Log) -> io::Result<()> {
    stream.set_nodelay(true)?;
    // The server keeps the stream, so a reset needs a second handle.
    let handle = stream.into_std()?;
    let stream = TcpStream::from_std(handle.try_clone()?)?;
    let reset = Arc::new(Notify::new());
    let service = service_fn(|request| answer(request, good_body.clone(), log.clone(), reset.clone()));
    let mut server = auto::Builder::new(TokioExecutor::new());
    // The limit on open calls is to be the caller's.
    server.http2().max_concurrent_streams(None);
    let is_reset = tokio::select! {
        _ = server.serve_connection(TokioIo::new(stream), service) => false,
        () = reset.notified() => true,
    };
    if is_reset {
        TcpStream::from_std(handle)?.set_zero_linger()?;
    }
    Ok(())
}

/// The server drops this future when the caller gives up, which ends the attempt.
async fn answer(
    request: Request<Incoming>,
    good_body: Bytes,
    log: Log,
    reset: Arc<Notify>,
) -> Result<Answer, Infallible> {
    let open = log.arrive(request.uri().path(), request.headers().contains_key("grpc-timeout"));
    let is_grpc =
        request.headers().get(CONTENT_TYPE).is_some_and(|kind| kind.as_bytes().starts_with(b"application/grpc"));
    let mut body = request.into_body();
    // Until the body is read, HTTP/1.1 does not show that its sender has left. A gRPC stream may never end.
    while !is_grpc && body.frame().await.is_some_and(|frame| frame.is_ok()) {}
    let fault = if open.is_some() { log.fault().await } else { None };
    if fault == Some(Fault::Reset) {
        drop(open);
        reset.notify_one();
        return std::future::pending().await;
    }
    Ok(if is_grpc { in_grpc(fault) } else { in_http(fault, good_body) })
}

fn in_http(fault: Option<Fault>, good_body: Bytes) -> Answer {
    let mut answer = Response::new(Full::new(if fault.is_none() { good_body } else { "{}".into() }).boxed());
    answer.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
    *answer.status_mut() = match fault {
        None => StatusCode::OK,
        Some(Fault::TooMany) => StatusCode::TOO_MANY_REQUESTS,
        Some(Fault::Error) => StatusCode::INTERNAL_SERVER_ERROR,
        Some(Fault::BadGateway) => StatusCode::BAD_GATEWAY,
        Some(Fault::GatewayTimeout) => StatusCode::GATEWAY_TIMEOUT,
        Some(_) => StatusCode::SERVICE_UNAVAILABLE,
    };
    if fault == Some(Fault::TooMany) {
        answer.headers_mut().insert(RETRY_AFTER, RETRY_AFTER_SECONDS.into());
    }
    answer
}

fn in_grpc(fault: Option<Fault>) -> Answer {
    const OK: u16 = 0;
    const RESOURCE_EXHAUSTED: u16 = 8;
    const INTERNAL: u16 = 13;
    const UNAVAILABLE: u16 = 14;
    /// Not compressed and of no length, which is a valid message of any type.
    const EMPTY_MESSAGE: Bytes = Bytes::from_static(&[0; 5]);

    let code = match fault {
        None => OK,
        Some(Fault::TooMany) => RESOURCE_EXHAUSTED,
        Some(Fault::Error) => INTERNAL,
        Some(_) => UNAVAILABLE,
    };
    let mut status = HeaderMap::new();
    status.insert("grpc-status", code.into());
    if fault == Some(Fault::TooMany) {
        status.insert("grpc-retry-pushback-ms", (1000 * RETRY_AFTER_SECONDS).into());
    }
    let mut answer = if fault.is_none() {
        Response::new(Full::new(EMPTY_MESSAGE).with_trailers(async { Some(Ok(status)) }).boxed())
    } else {
        // A call whose headers have come apart from its status is never retried.
        let mut answer = Response::new(Full::default().boxed());
        *answer.headers_mut() = status;
        answer
    };
    answer.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static("application/grpc"));
    answer
}
