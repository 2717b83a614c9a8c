//! Writes to stdout and stderr from a thread of its own, so that a slow reader never holds up a deploy.

use std::{
    io::{self, IsTerminal, Write},
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering},
        mpsc,
    },
};

#[derive(Clone, Copy)]
pub enum Stream {
    Out,
    Err,
}

impl Stream {
    pub fn is_terminal(self) -> bool {
        let attached = match self {
            Self::Out => io::stdout().is_terminal(),
            Self::Err => io::stderr().is_terminal(),
        };
        attached && std::env::var_os("TERM").is_none_or(|term| term != "dumb")
    }

    fn write(self, text: &str) -> io::Result<()> {
        match self {
            Self::Out => io::stdout().write_all(text.as_bytes()).and_then(|()| io::stdout().flush()),
            Self::Err => io::stderr().write_all(text.as_bytes()),
        }
    }
}

struct Piece {
    stream: Stream,
    text: String,
    /// Gets the outcome, if anyone waits for it.
    done: Option<mpsc::Sender<io::Result<()>>>,
}

/// One queue serves both streams, which keeps their lines in order.
pub struct Printer {
    queue: mpsc::Sender<Piece>,
    queued: Arc<AtomicUsize>,
}

impl Printer {
    pub fn start() -> Self {
        let (queue, pieces) = mpsc::channel::<Piece>();
        let queued = Arc::new(AtomicUsize::new(0));
        let left = queued.clone();
        std::thread::spawn(move || {
            for Piece { stream, text, done } in pieces {
                let outcome = stream.write(&text);
                left.fetch_sub(text.len(), Ordering::Relaxed);
                done.map(|done| done.send(outcome));
            }
        });
        Self { queue, queued }
    }

    /// Returns at once. A closed pipe changes nothing: the exit code still carries the verdict.
    pub fn print(&self, stream: Stream, text: String) {
        self.enqueue(Piece { stream, text, done: None });
    }

    /// Returns once this, and so all before it, has been written.
    pub fn print_and_wait(&self, stream: Stream, text: String) -> io::Result<()> {
        let (done, outcome) = mpsc::channel();
        self.enqueue(Piece { stream, text, done: Some(done) });
        outcome.recv().map_err(io::Error::other)?
    }

    pub fn flush(&self) {
        let _ = self.print_and_wait(Stream::Err, String::new());
    }

    /// How many bytes the reader has yet to take.
    pub fn backlog(&self) -> usize {
        self.queued.load(Ordering::Relaxed)
    }

    fn enqueue(&self, piece: Piece) {
        self.queued.fetch_add(piece.text.len(), Ordering::Relaxed);
        // The thread ends only when the printer is dropped.
        let _ = self.queue.send(piece);
    }
}
