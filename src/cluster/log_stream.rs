//! Reads a container's log line by line, in constant memory.

use std::{io, pin::Pin, time::Duration};

use futures::{AsyncBufRead, AsyncBufReadExt, AsyncReadExt, TryStreamExt};
use http_body_util::BodyExt;
use jiff::Timestamp;
use kube::api::LogParams;

use super::{
    api::Cluster,
    error::Error,
    logs::{LOG_LINE_BYTES, is_final},
    request::Request,
};
use crate::model::LogSource;

const OPENING_PATIENCE: Duration = Duration::from_secs(5);

/// Which part of a log to read.
#[derive(Clone, Copy)]
pub struct LogPart {
    pub follow: bool,
    /// The server takes only whole seconds, so some earlier lines may come too.
    pub since: Option<Timestamp>,
    pub last_lines: Option<i64>,
}

pub enum LogPiece {
    Line(Timestamp, String),
    /// So many bytes of the rest of an overlong line, or of the kubelet's own words.
    Other(usize),
}

pub struct LogStream {
    reader: Pin<Box<dyn AsyncBufRead + Send>>,
    is_within_line: bool,
}

impl Cluster {
    pub async fn open_log(&self, source: &LogSource, part: LogPart) -> Result<LogStream, Error> {
        let parameters = LogParams {
            follow: part.follow,
            previous: source.previous,
            since_time: part.since.and_then(|time| Timestamp::from_second(time.as_second()).ok()),
            tail_lines: part.last_lines,
            timestamps: true,
            ..LogParams::default()
        };
        let body = self.stream(Request::log(source, parameters)?.optional(OPENING_PATIENCE), is_final).await?;
        let reader = body.into_data_stream().map_err(io::Error::other).into_async_read();
        Ok(LogStream { reader: Box::pin(reader), is_within_line: false })
    }
}

impl LogStream {
    /// Returns once there is more, or the log has ended. Unlike `next`, it loses nothing if it is cancelled.
    pub async fn ready(&mut self) -> io::Result<()> {
        self.reader.fill_buf().await.map(drop)
    }

    /// Nothing at the end of the log.
    pub async fn next(&mut self) -> io::Result<Option<LogPiece>> {
        let mut bytes = Vec::new();
        if (&mut self.reader).take(LOG_LINE_BYTES as u64).read_until(b'\n', &mut bytes).await? == 0 {
            return Ok(None);
        }
        let is_rest = std::mem::replace(&mut self.is_within_line, !bytes.ends_with(b"\n"));
        let text = String::from_utf8_lossy(&bytes);
        let stamped = text.split_once(' ').filter(|_| !is_rest);
        let line = stamped.and_then(|(time, line)| Some(LogPiece::Line(time.parse().ok()?, line.trim_end().into())));
        Ok(Some(line.unwrap_or(LogPiece::Other(bytes.len()))))
    }
}
