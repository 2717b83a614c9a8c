//! Runs a command until it ends, a signal comes, or it overstays its deadline.

use std::time::Duration;

use tokio::{
    signal::unix::{SignalKind, signal},
    time::sleep,
};

use crate::{
    commands::{Session, Stop},
    programs,
    report::Verdict,
};

/// Every step keeps to the deadline by itself. These two limits are for one that cannot.
const ABANDON_AFTER: Duration = Duration::from_secs(6);
const EXIT_AFTER: Duration = Duration::from_secs(9);
const CHECK_INTERVAL: Duration = Duration::from_millis(250);
const SIGINT: u8 = 2;
const SIGTERM: u8 = 15;

pub enum Ending {
    Finished(Stop),
    Signalled(u8),
}

impl Ending {
    fn verdict(&self) -> Verdict {
        match self {
            Self::Finished(stop) => stop.verdict,
            Self::Signalled(_) => Verdict::Interrupted,
        }
    }
}

/// `stuck_code` is the exit code if the thread itself is blocked, say on a pipe that nobody reads.
pub fn supervise(
    session: &mut Session,
    command: impl AsyncFnOnce(&mut Session) -> Result<Verdict, Stop>,
    stuck_code: u8,
) -> Ending {
    let budget = session.budget.clone();
    std::thread::spawn(move || {
        while budget.overdue() < EXIT_AFTER {
            std::thread::sleep(CHECK_INTERVAL);
        }
        programs::end_all();
        std::process::exit(stuck_code.into());
    });
    let ending = tokio::runtime::Builder::new_current_thread().enable_all().build().and_then(|runtime| {
        let ending = runtime.block_on(run(session, command));
        programs::end_all();
        // A thread may still be reading stdin.
        runtime.shutdown_background();
        ending
    });
    ending.unwrap_or_else(|error| Ending::Finished(Stop::cluster_error(format!("cannot start: {error}"))))
}

async fn run(
    session: &mut Session,
    command: impl AsyncFnOnce(&mut Session) -> Result<Verdict, Stop>,
) -> std::io::Result<Ending> {
    let (mut interrupt, mut terminate) = (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
    let mut next_signal = async || tokio::select! { _ = interrupt.recv() => SIGINT, _ = terminate.recv() => SIGTERM };
    let (budget, console) = (session.budget.clone(), session.console.clone());
    let overstayed = async {
        while budget.overdue() < ABANDON_AFTER {
            console.keep_alive(budget.left());
            sleep(CHECK_INTERVAL).await;
        }
    };
    let checked_command = async {
        console.check_files().map_err(Stop::bad_input)?;
        command(session).await
    };
    let ending = tokio::select! {
        biased;
        signal = next_signal() => Ending::Signalled(signal),
        result = checked_command => Ending::Finished(result.map_or_else(|stop| stop, Into::into)),
        () = overstayed => Ending::Finished(Stop::cluster_error("the cluster had not answered by the deadline")),
    };
    // No signal cuts this short, since a revision that is left pending blocks the next deploy.
    session.settle_releases(ending.verdict()).await;
    // A signal now, first or second, skips the logs.
    Ok(tokio::select! {
        () = session.wrap_up() => ending,
        signal = next_signal() => Ending::Signalled(signal),
    })
}
