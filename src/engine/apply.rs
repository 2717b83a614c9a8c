//! Applies one change.

use std::time::Duration;

use jiff::Timestamp;
use serde_json::Value;

use super::{
    error::ApplyError,
    jobs::{self, OldJob},
    prepare::prepare,
    restore,
    writer::{Writer, apply_request},
};
use crate::{
    cluster::{Error, Mode, Reply},
    model::{Action, Applied, Concern, Finding, Kind, ObjectId, Reason, Rejection, Template, fields, new_probes},
    plan::{self, Before, Change, Operation, rejections},
};

pub struct Done {
    pub action: Action,
    /// Whether it was created, or more than its metadata changed.
    pub has_new_body: bool,
    pub applied: Applied,
    /// The object as the server stored it.
    pub stored: Value,
}

impl Done {
    pub fn of(id: &ObjectId, manifest: &Value, before: Option<Value>, stored: Value, at: Timestamp) -> Self {
        let before = before.filter(|before| is_same_object(before, &stored));
        let old_template = before.as_ref().map(|before| Template::of(id, before)).unwrap_or_default();
        let action = match before.as_ref().map(|before| plan::was_changed(before, &stored)) {
            None => Action::Created,
            Some(false) => Action::Unchanged,
            Some(true) => Action::Configured,
        };
        let mut applied = Applied::new(manifest, &old_template, &stored, at, action != Action::Unchanged);
        applied.awaits.probes = new_probes(id, before.as_ref(), &stored);
        let has_new_body = before.is_none_or(|before| plan::has_new_body(&before, &stored));
        Self { action, has_new_body, applied, stored }
    }
}

pub async fn apply(writer: Writer<'_>, change: &Change) -> Result<Done, ApplyError> {
    let options = &writer.plan.options;
    if let Some(before) =
        change.before.as_ref().filter(|_| options.goes_back() && change.operation == Operation::Update)
    {
        return Ok(outcome(change, &restore::apply(writer, change, before).await?)?);
    }
    // Keys that were patched in early have to be taken over like those of an earlier manifest.
    let needs_preparation = |before: &&Before| before.needs_preparation || writer.plan.is_applied_early(change);
    if change.operation == Operation::Replace && !change.slot.is_hook {
        // It has been waited for, but what has been applied since may have let it start.
        jobs::delete(writer, change, &OldJob::of(change), Duration::ZERO).await?;
    } else if let Some(before) = change.before.as_ref().filter(needs_preparation) {
        prepare(writer, change, before).await?;
    }
    let reply = if options.validate {
        send(writer, change, change.force || options.force_conflicts).await?
    } else {
        apply_unvalidated(writer, change).await?
    };
    pass_on_new_warnings(writer, &reply);
    let mut done = outcome(change, &reply)?;
    done.applied.awaits.check_is_put_off = writer.plan.puts_off_check_of(&change.id);
    Ok(done)
}

async fn send(writer: Writer<'_>, change: &Change, force: bool) -> Result<Reply, Error> {
    writer.send(change, apply_request(change, force, Mode::Real)?).await
}

/// Those of the dry runs are doubts already.
fn pass_on_new_warnings(writer: Writer<'_>, reply: &Reply) {
    for warning in &reply.warnings {
        let is_it = |finding: &Finding| finding.concern == Concern::ServerWarning && finding.message == *warning;
        if !writer.plan.findings.iter().any(is_it) {
            writer.cluster.events().warn(warning);
        }
    }
}

fn outcome(change: &Change, reply: &Reply) -> Result<Done, Error> {
    let (stored, before): (Value, _) = (reply.json()?, change.before.as_ref().map(|before| before.object.unpack()));
    // A gateway may put its own time in the Date header, so a new stamp on the object is preferred.
    let old_stamp = before.as_ref().filter(|before| is_same_object(before, &stored)).and_then(fields::applied_at);
    let at = fields::applied_at(&stored).filter(|stamp| Some(*stamp) != old_stamp).unwrap_or(reply.date);
    let mut done = Done::of(&change.id, &change.manifest.unpack(), before, stored, at);
    (done.applied.hook, done.applied.clean_up) = (change.slot.is_hook, change.clean_up);
    Ok(done)
}

fn is_same_object(before: &Value, stored: &Value) -> bool {
    before["metadata"]["uid"] == stored["metadata"]["uid"]
}

/// Learns from the server's rejections what a dry run would have shown: the fields to take, and a Job to replace.
async fn apply_unvalidated(writer: Writer<'_>, change: &Change) -> Result<Reply, ApplyError> {
    let mut result = send(writer, change, false).await;
    if let Err(Error::Rejected(rejection)) = &result
        && rejection.reason == Reason::FieldConflict
    {
        agree_to_take_over(writer, change, rejection)?;
        result = send(writer, change, true).await;
    }
    let may_replace = writer.plan.options.replace_jobs && change.id.is(Kind::Job);
    if let Err(Error::Rejected(rejection)) = &result
        && rejection.is_only_immutable()
        && may_replace
    {
        jobs::delete(writer, change, &OldJob::of(change), jobs::IDLE_FOR).await?;
        result = send(writer, change, true).await;
    }
    Ok(result?)
}

fn agree_to_take_over(writer: Writer<'_>, change: &Change, conflict: &Rejection) -> Result<(), ApplyError> {
    let options = &writer.plan.options;
    let findings = rejections::takeovers(conflict, change, options.force_conflicts);
    let weighed = findings.into_iter().map(|finding| options.strictness.weigh(change.own(finding)));
    let (refusals, doubts): (Vec<_>, Vec<_>) = weighed.partition(Finding::is_refusal);
    if !refusals.is_empty() {
        return Err(ApplyError::Rejected(refusals.iter().map(Finding::words).collect()));
    }
    doubts.iter().for_each(|doubt| writer.cluster.events().warn(doubt.to_string()));
    Ok(())
}
