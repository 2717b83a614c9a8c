//! Why objects are not ready, and what that means for their users.

use anstyle::Style;

use super::{
    cause::Cause,
    log_quote::{last_word, quote_log},
    outcome::{ObjectReport, Verdict},
    serving,
    style::{Palette, group, paint, plural, some_of},
};
use crate::{model::State, verdict::Problem};

const MOST_PROBLEMS: usize = 3;
const MOST_AWAITED: usize = 5;
/// With the next step and the summary below them, they make the last ten lines.
const LAST_LINES: usize = 8;
const FEWEST_LOG_LINES: usize = 3;
const MOST_LOG_LINES: usize = 5;
/// The full diagnoses together, so that the end of the report fits a screen. The others get a line each.
const ALL_LINES: usize = 24;

/// Everything that is known about why one object is not ready, without colour.
pub fn of_one(object: &ObjectReport, log_lines: usize) -> String {
    Diagnosis { objects: vec![object] }.text(log_lines, Palette::default())
}

/// The diagnoses of the objects that are not ready, the gravest last. Objects with the same cause share one.
pub fn of_all(objects: &[ObjectReport], verdict: Verdict, palette: Palette) -> String {
    let mut troubled: Vec<_> = objects.iter().filter(|object| is_worth_showing(object, verdict)).collect();
    troubled.sort_by_key(|object| (object.state == State::Pending, !object.has_cause()));
    let by_cause = group(troubled.into_iter().map(|object| (Cause::of(object, MOST_LOG_LINES), object)));
    let diagnoses: Vec<_> = by_cause.into_iter().map(|(_, objects)| Diagnosis { objects }).collect();

    let (mut blocks, mut lines) = (Vec::new(), 0);
    for diagnosis in &diagnoses {
        let log_lines = if diagnoses.len() > 2 { FEWEST_LOG_LINES } else { diagnosis.room_for_log() };
        let block = format!("\n{}", diagnosis.text(log_lines, palette));
        lines += block.lines().count();
        if lines > ALL_LINES && !blocks.is_empty() {
            break;
        }
        blocks.push(block);
    }
    let left_out = &diagnoses[blocks.len()..];
    if !left_out.is_empty() {
        let lines: String = left_out.iter().rev().map(|diagnosis| diagnosis.in_brief(palette)).collect();
        blocks.push(format!("\nIn brief, with more in -o json:\n{lines}"));
    }
    blocks.into_iter().rev().collect()
}

/// Once another object has ended the run, one that was only starting is no news, unless its users have lost it.
fn is_worth_showing(object: &ObjectReport, verdict: Verdict) -> bool {
    let was_cut_short = matches!(verdict, Verdict::Failed | Verdict::Superseded);
    let has_lost_its_pods = object.old_replicas == Some(0) && serving::is_down(object);
    match object.state {
        State::Pending if !object.withheld => !was_cut_short || object.has_cause() || has_lost_its_pods,
        _ => object.is_to_blame(verdict),
    }
}

/// Objects with the same cause, of which there is at least one. The first speaks for all.
struct Diagnosis<'a> {
    objects: Vec<&'a ObjectReport>,
}

impl Diagnosis<'_> {
    fn text(&self, log_lines: usize, palette: Palette) -> String {
        let first = self.objects[0];
        let style = if first.state == State::Pending { palette.warning } else { palette.bad };
        let headline = |message: &str| paint(style, &format!("{}: {message}", ObjectReport::titles(&self.objects)));
        let mut text = String::new();
        if first.problems.is_empty() {
            text += &format!("{}\n", headline(&first.message));
        }
        for problem in self.problems() {
            text += &format!("{}{}\n", headline(&problem.message), self.extent(problem));
            text += &quote_log(&problem.logs, log_lines);
            for line in problem.hint.lines() {
                let style = if line.starts_with("More:") { palette.faint } else { Style::new() };
                text += &format!("    {}\n", paint(style, line));
            }
        }
        text + &self.remarks(palette)
    }

    /// One line, with the cause and the most telling line of the log.
    fn in_brief(&self, palette: Palette) -> String {
        let first = self.objects[0];
        let (style, state) =
            if first.state == State::Pending { (palette.warning, " (pending)") } else { (palette.bad, "") };
        let outage = serving::outage(&self.objects).map(|clause| format!("; {clause}")).unwrap_or_default();
        let (titles, cause) = (ObjectReport::titles(&self.objects), first.cause().trim_end_matches('.'));
        let logged = Problem::most_telling(&first.problems).and_then(|problem| last_word(&problem.logs));
        let logged = logged.map(|line| format!(" > {line}")).unwrap_or_default();
        paint(style, &format!("{titles}{state}: {cause}{outage}")) + &logged + "\n"
    }

    /// The gravest comes last, nearest the summary, unless it only says that the others have had their effect.
    fn problems(&self) -> Vec<&Problem> {
        let Some((gravest, others)) = self.objects[0].problems.split_first() else { return Vec::new() };
        let others = others.iter().filter(|problem| !problem.is_routine());
        let mut shown: Vec<_> = [gravest].into_iter().chain(others).take(MOST_PROBLEMS).collect();
        shown.reverse();
        shown.sort_by_key(|problem| !problem.is_effect());
        shown
    }

    /// ` (3 pods, 2 restarts)`. The pods are left out if the line on what serves counts them.
    fn extent(&self, problem: &Problem) -> String {
        let first = self.objects[0];
        let is_counted = first.pods.is_some_and(|pods| pods.troubled == problem.pods.len());
        let pods = (problem.pods.len() > 1 && !is_counted).then(|| plural(problem.pods.len(), "pod"));
        let restarts = (problem.restarts > 0).then(|| plural(problem.restarts as usize, "restart"));
        let parts: Vec<_> = pods.into_iter().chain(restarts).collect();
        if parts.is_empty() { String::new() } else { format!(" ({})", parts.join(", ")) }
    }

    /// The lines below the problems.
    fn remarks(&self, palette: Palette) -> String {
        let stall = match &self.objects[0].may_await[..] {
            [] => String::new(),
            awaited => format!(
                "    It may be waiting for {}, which a later step creates. If so, give that an earlier phase or wave.\n",
                some_of(awaited, MOST_AWAITED)
            ),
        };
        stall + &serving_line(&self.objects, palette)
    }

    /// How many lines of log leave the cause among the last ten lines.
    fn room_for_log(&self) -> usize {
        let hint = self.problems().last().map_or(0, |problem| problem.hint.lines().count());
        let taken = 1 + hint + self.remarks(Palette::default()).lines().count();
        LAST_LINES.saturating_sub(taken).clamp(FEWEST_LOG_LINES, MOST_LOG_LINES)
    }
}

fn serving_line(objects: &[&ObjectReport], palette: Palette) -> String {
    let style = if objects.iter().any(|object| serving::is_down(object)) { palette.bad } else { palette.warning };
    serving::sentence(objects).map(|sentence| format!("    {}\n", paint(style, &sentence))).unwrap_or_default()
}
