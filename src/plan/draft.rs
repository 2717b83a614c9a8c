//! The plan: drafted from the manifests and a snapshot, then completed with what the server says to dry runs.

use std::collections::HashSet;

use serde_json::Value;

use super::{
    apps,
    autoscalers::Autoscalers,
    before::{self, Notes},
    change::{Change, Operation, Serves},
    compare,
    duty::FollowUp,
    forecast,
    links::Reader,
    options::{Direction, PlanOptions},
    order::{self, Step},
    placement::Placed,
    snapshot::Snapshot,
};
use crate::model::{
    CleanUp, Event, Finding, InputError, OWED_RESTARTS, ObjectId, Packed, Pods, Skipped, Unrestored,
    annotations::EARLY, run_id, timing::Phase, uses,
};

pub struct Plan {
    pub options: PlanOptions,
    /// In the order of the manifests. Everything else refers to a change by its position here.
    pub changes: Vec<Change>,
    pub steps: Vec<Step>,
    pub findings: Vec<Finding>,
    /// What makes a manifest invalid. No flag allows these.
    pub errors: Vec<InputError>,
    /// The running workloads whose configuration changes, also those outside the run.
    pub readers: Vec<Reader>,
    pub follow_ups: Vec<FollowUp>,
    /// The Services whose check waits for a later step.
    pub(super) checks_put_off: HashSet<ObjectId>,
    /// The objects that are for an install alone or an upgrade alone, and not for this run.
    pub skipped: Vec<Skipped>,
    /// Whether it is an install, and that makes a difference to some object.
    pub is_install: bool,
    /// The manifests for the app's next revision.
    pub release: Vec<Packed>,
    /// What a plan that goes back has to leave as it is.
    pub unrestored: Vec<Unrestored>,
}

/// What dry runs found out about one change.
#[derive(Default)]
pub struct Rehearsal {
    pub faults: Vec<String>,
    pub findings: Vec<Finding>,
    pub force: bool,
    pub replace: bool,
    pub deferred: bool,
    pub after: Option<Packed>,
    /// The live object that `after` was made from, if someone has written to it since the snapshot.
    pub newer_before: Option<Packed>,
}

impl Plan {
    pub fn draft(placed: &[Placed], snapshot: &mut Snapshot, options: &PlanOptions) -> Self {
        let autoscalers = Autoscalers::new(snapshot, placed);
        let mut plan = Self {
            options: options.clone(),
            changes: Vec::new(),
            steps: Vec::new(),
            findings: Vec::new(),
            errors: Vec::new(),
            readers: Vec::new(),
            follow_ups: Vec::new(),
            checks_put_off: HashSet::new(),
            skipped: Vec::new(),
            is_install: false,
            release: if options.app.is_some() && !options.goes_back() { apps::release_of(placed) } else { Vec::new() },
            unrestored: Vec::new(),
        };
        for object in placed {
            plan.add(object, snapshot.objects.remove(&object.id), &autoscalers);
        }
        plan.steps = order::steps(&mut plan.changes, plan.options.wait.unwrap_or(true));
        plan.settle_hooks();
        plan.find_stalls();
        plan
    }

    pub fn complete(&mut self, position: usize, rehearsal: Rehearsal) {
        if self.options.goes_back() && !rehearsal.faults.is_empty() {
            return self.leave(position, rehearsal.faults.join("; "));
        }
        let change = &mut self.changes[position];
        self.errors.extend(rehearsal.faults.iter().map(|fault| change.error(fault)));
        self.findings
            .extend(rehearsal.findings.into_iter().map(|found| self.options.strictness.weigh(change.own(found))));
        change.is_invalid = !rehearsal.faults.is_empty();
        change.force = rehearsal.force;
        change.deferred = rehearsal.deferred;
        change.after = rehearsal.after;
        if let (Some(before), Some(newer)) = (&mut change.before, rehearsal.newer_before) {
            before.object = newer;
        }
        if rehearsal.replace {
            change.operation = Operation::Replace;
        }
        // A deploy applies the object either way, and learns from the answer whether it changed.
        if self.options.preview && !change.is_invalid {
            change.operation = as_it_turns_out(change);
        }
    }

    /// Nothing if it is the only step.
    pub fn heading_of(&self, step: usize) -> Option<Event> {
        (self.steps.len() > 1).then(|| Event::Step {
            number: step + 1,
            of: self.steps.len(),
            title: self.steps[step].title(),
        })
    }

    /// The step after which an install is finished. Tests are no part of it.
    pub fn last_step_of_release(&self) -> usize {
        self.steps.iter().rposition(|step| step.phase < Phase::Verify).unwrap_or(0)
    }

    /// Whether `other` is in the cluster by the end of the step of `change`.
    pub fn comes_in_time(&self, other: &Change, change: &Change) -> bool {
        other.step <= change.step || self.is_applied_early(other)
    }

    /// Whether some or all of it is applied before its step.
    pub fn is_applied_early(&self, change: &Change) -> bool {
        self.steps.iter().flat_map(|step| &step.early).any(|early| self.changes[early.position].id == change.id)
    }

    /// Whether the run's lasting workloads have this image, and each of them has it in the cluster too.
    pub fn runs_already(&self, image: &str) -> bool {
        let has_it = |pod: Value| uses::containers(&pod).any(|container| container["image"] == image);
        let is_user =
            |change: &&Change| change.id.known_kind().facts().pods == Pods::Rolled && has_it(change.pod_spec());
        let mut users = self.changes.iter().filter(is_user).peekable();
        users.peek().is_some() && users.all(|change| has_it(change.live_pod_spec()))
    }

    /// The change that defines this one's kind, if the run has it.
    pub fn definition_of(&self, change: &Change) -> Option<&Change> {
        change.definition.map(|position| &self.changes[position])
    }

    fn add(&mut self, placed: &Placed, live: Option<Packed>, autoscalers: &Autoscalers) {
        let mut manifest = placed.manifest.unpack();
        let applied_by_helm = self.options.of_helm.contains(&placed.origin);
        manifest["metadata"]["labels"][run_id::LABEL] = self.options.run.as_str().into();
        // A manifest that was saved from a cluster may have these, which are only the plan's to write.
        if let Some(Value::Object(annotations)) = manifest["metadata"].get_mut("annotations") {
            annotations.remove(OWED_RESTARTS);
            annotations.remove(EARLY);
        }
        if self.options.direction != Direction::Undo {
            apps::mark(&mut manifest, placed, self.options.app.as_ref());
        }
        let mut notes = Notes::default();
        let before = live.map(|live| match applied_by_helm {
            true => before::for_helm(live, &manifest),
            false => before::fit(live, &mut manifest, autoscalers, &self.options, &mut notes),
        });
        for finding in notes.findings {
            self.findings.push(self.options.strictness.weigh(finding.at(&placed.origin).about(&manifest)));
        }
        let operation = match &before {
            None => Operation::Create,
            // It is waited for until it has gone.
            Some(before) if before.terminating => Operation::Create,
            Some(before) if before.is_up_to_date => Operation::Keep,
            Some(_) => Operation::Update,
        };
        self.changes.push(Change {
            id: placed.id.clone(),
            kind: placed.kind.clone(),
            origin: placed.origin.clone(),
            generate_name: placed.generate_name.clone(),
            definition: placed.definition,
            slot: placed.slot,
            step: 0,
            clean_up: CleanUp::default(),
            serves: Serves::default(),
            held_ttl: None,
            may_await: Vec::new(),
            manifest: Packed::new(&manifest),
            operation,
            before,
            after: None,
            force: false,
            deferred: false,
            applied_by_helm,
            is_invalid: false,
            remarks: notes.remarks,
        });
    }
}

/// The server may spell a value as it was already, or admission change an object that the manifest does not.
fn as_it_turns_out(change: &Change) -> Operation {
    let (Operation::Update | Operation::Keep, Some(before)) = (change.operation, &change.before) else {
        return change.operation;
    };
    let is_the_same = compare::essence(before.object.unpack()) == compare::essence(forecast::expected(change));
    if is_the_same { Operation::Keep } else { Operation::Update }
}
