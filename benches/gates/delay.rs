//! A relay on loopback that makes the cluster seem far away.

use std::{io, net::SocketAddr, time::Duration};

use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::{
        TcpListener, TcpStream,
        tcp::{OwnedReadHalf, OwnedWriteHalf},
    },
    sync::mpsc,
    time::{Instant, sleep, sleep_until},
};

pub const ROUND_TRIP: Duration = Duration::from_millis(50);

#[derive(Clone, Copy, PartialEq)]
pub enum Distance {
    Near,
    /// One `ROUND_TRIP` away.
    Far,
}

pub async fn relay(upstream: String) -> SocketAddr {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = listener.local_addr().unwrap();
    tokio::spawn(async move {
        while let Ok((client, _)) = listener.accept().await {
            tokio::spawn(serve(client, upstream.clone(), ROUND_TRIP));
        }
    });
    address
}

async fn serve(client: TcpStream, upstream: String, round_trip: Duration) -> io::Result<()> {
    // TCP's own handshake would take a round trip too.
    sleep(round_trip).await;
    let server = TcpStream::connect(upstream).await?;
    client.set_nodelay(true)?;
    server.set_nodelay(true)?;
    let ((from_client, to_client), (from_server, to_server)) = (client.into_split(), server.into_split());
    tokio::try_join!(pass(from_client, to_server, round_trip / 2), pass(from_server, to_client, round_trip / 2))
        .map(drop)
}

async fn pass(mut from: OwnedReadHalf, mut to: OwnedWriteHalf, delay: Duration) -> io::Result<()> {
    let (sender, mut in_flight) = mpsc::unbounded_channel();
    let read = async move {
        let mut buffer = [0; 16384];
        while let length @ 1.. = from.read(&mut buffer).await? {
            sender.send((Instant::now() + delay, buffer[..length].to_vec())).map_err(io::Error::other)?;
        }
        Ok(())
    };
    let write = async move {
        while let Some((due, bytes)) = in_flight.recv().await {
            sleep_until(due).await;
            to.write_all(&bytes).await?;
        }
        Ok(())
    };
    tokio::try_join!(read, write).map(drop)
}
