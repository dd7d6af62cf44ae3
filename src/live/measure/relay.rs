//! Passes any protocol on to the real dependency, and holds its answers back.
//!
//! An attempt lasts from when the caller connects or sends until it gets an answer or closes the connection.

use std::{io, net::SocketAddr, sync::Mutex};

use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::{TcpListener, TcpStream},
};

use super::log::Log;

const CHUNK: usize = 16 * 1024;

pub(super) async fn serve(listener: TcpListener, real: SocketAddr, log: Log) {
    loop {
        match listener.accept().await {
            Ok((stream, _)) => drop(tokio::spawn(connection(stream, real, log.clone()))),
            Err(_) => tokio::task::yield_now().await,
        }
    }
}

async fn connection(mut caller: TcpStream, real: SocketAddr, log: Log) -> io::Result<()> {
    let mut real = TcpStream::connect(real).await?;
    caller.set_nodelay(true)?;
    real.set_nodelay(true)?;
    let open = Mutex::new(log.arrive("", false));
    let (mut from_caller, mut to_caller) = caller.split();
    let (mut from_real, mut to_real) = real.split();
    let questions = async {
        let mut chunk = vec![0; CHUNK];
        while let length @ 1.. = from_caller.read(&mut chunk).await? {
            if let Ok(mut open) = open.lock() {
                *open = open.take().or_else(|| log.arrive("", false));
            }
            to_real.write_all(&chunk[..length]).await?;
        }
        Ok(())
    };
    let answers = async {
        let mut chunk = vec![0; CHUNK];
        loop {
            let length = from_real.read(&mut chunk).await?;
            // Its closing is held back too, or that would pass for the caller's timeout.
            log.fault().await;
            if length == 0 {
                return Ok(());
            }
            if let Ok(mut open) = open.lock() {
                *open = None;
            }
            to_caller.write_all(&chunk[..length]).await?;
        }
    };
    tokio::select! {
        ended = questions => ended,
        ended = answers => ended,
    }
}
