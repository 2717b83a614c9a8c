//! The objects of a command, and all that is known about each. It outlives the engine, so that an interrupted
//! command still has a report.

use std::{
    collections::{BTreeSet, HashMap},
    sync::Arc,
};

use serde_json::Value;

use super::{
    logs::Logs,
    quotes::{self, Quotes},
    removal::Deletions,
    secrets::SecretReader,
    streams::{Shown, Streams},
};
use crate::{
    cluster::Cluster,
    model::{Action, Activity, ApiKind, Applied, Event, ObjectId, Origin, Pods, Unrestored, text},
    plan::{FollowUp, Plan},
    verdict::{Problem, Run, Tracker},
};

#[derive(Clone, Copy, PartialEq)]
pub enum Handling {
    /// A plan that is only shown expects this of it. If `deferred`, admission may yet deny it.
    Previewed { action: Action, deferred: bool },
    /// A plan that is only shown has an error about it.
    Invalid,
    /// A plan that goes back cannot restore it.
    Left,
    /// Its step has not begun.
    Withheld,
    /// The run means to apply it, and has not.
    Unapplied,
    /// `replay_from` is the resource version from which no change to it may be missed.
    Applied { action: Action, has_new_body: bool, replay_from: Option<u64> },
    /// This command did not apply it.
    Found,
}

impl Handling {
    pub fn is_unapplied(self) -> bool {
        matches!(self, Self::Withheld | Self::Unapplied)
    }
}

pub struct Member {
    pub id: ObjectId,
    pub kind: Arc<ApiKind>,
    pub origin: Option<Origin>,
    pub handling: Handling,
    /// The UID that it had when this command applied it.
    pub uid: Option<String>,
    /// The resource version that it had then.
    pub version: Option<u64>,
    /// Whether a wait has begun for it.
    pub is_awaited: bool,
    /// The objects of later steps that it may be waiting for.
    pub may_await: Vec<ObjectId>,
    /// Its index in the run, once it is being judged.
    tracker: Option<usize>,
}

impl Member {
    pub fn new(id: ObjectId, kind: Arc<ApiKind>, origin: Option<Origin>, handling: Handling) -> Self {
        Self {
            id,
            kind,
            origin,
            handling,
            uid: None,
            version: None,
            is_awaited: false,
            may_await: Vec::new(),
            tracker: None,
        }
    }
}

/// What a run's record says is missing, besides the members that have not been applied.
#[derive(Default, PartialEq)]
pub enum Remainder {
    #[default]
    Nothing,
    /// The run was to have further objects, which are not known. Its deploy has stopped, or was waited for in vain.
    Unknown,
    /// Its deploy has not been waited for, and has yet to apply this, such as `step 2`.
    Coming(String),
}

impl Remainder {
    pub fn coming(&self) -> Option<&str> {
        match self {
            Self::Coming(next) => Some(next),
            Self::Nothing | Self::Unknown => None,
        }
    }
}

#[derive(Default)]
pub struct Roster {
    pub activity: Activity,
    /// Judges the members that are tracked.
    pub run: Run,
    pub(super) secrets: Arc<SecretReader>,
    pub(super) quotes: Quotes,
    pub(super) logs: Logs,
    pub(super) streams: Streams,
    /// Whether the release exists already, and no step has begun that would change it.
    pub is_old_version_untouched: bool,
    pub remainder: Remainder,
    pub deletions: Deletions,
    /// What going back has left as it is.
    pub unrestored: Vec<Unrestored>,
    /// What would undo each restart that the run has made.
    pub(super) restarts: Vec<FollowUp>,
    members: Vec<Member>,
    positions: HashMap<ObjectId, usize>,
}

impl Roster {
    pub fn new(run: Run) -> Self {
        Self { run, ..Self::default() }
    }

    /// For a run that has been judged already. `origin_of` takes a tracker's index.
    pub fn of_judged(run: Run, origin_of: impl Fn(usize) -> Origin) -> Self {
        let ids: Vec<_> = run.trackers().iter().map(|tracker| tracker.id.clone()).collect();
        let secrets = Arc::new(SecretReader::of_dump());
        let mut roster = Self { activity: Activity::Explaining, secrets, ..Self::new(run) };
        for (index, id) in ids.into_iter().enumerate() {
            let member = Member::new(id, Arc::default(), Some(origin_of(index)), Handling::Found);
            roster.enlist(Member { tracker: Some(index), ..member });
        }
        roster
    }

    pub fn enlist(&mut self, member: Member) {
        self.positions.insert(member.id.clone(), self.members.len());
        self.members.push(member);
    }

    pub fn enlist_plan(&mut self, plan: &Plan) {
        self.activity = if plan.options.preview { Activity::DryRun } else { Activity::Applying };
        self.unrestored.extend_from_slice(&plan.unrestored);
        for change in &plan.changes {
            let handling = match plan.options.preview {
                _ if change.is_invalid && plan.options.goes_back() => Handling::Left,
                true if change.is_invalid => Handling::Invalid,
                true => Handling::Previewed { action: change.operation.expected_action(), deferred: change.deferred },
                false if change.step > 0 => Handling::Withheld,
                false => Handling::Unapplied,
            };
            let member = Member::new(change.id.clone(), change.kind.clone(), Some(change.origin.clone()), handling);
            self.enlist(Member { may_await: change.may_await.clone(), ..member });
        }
    }

    /// Enlists the plan's objects, and says that they are about to be applied.
    pub fn announce(&mut self, cluster: &Cluster, plan: &Plan) {
        plan.changes.iter().flat_map(|change| &change.remarks).for_each(|remark| cluster.events().progress(remark));
        self.enlist_plan(plan);
        let namespaces = BTreeSet::from_iter(plan.changes.iter().filter_map(|change| change.id.namespace.clone()));
        cluster.events().send(Event::Applying {
            run: plan.options.run.clone(),
            objects: plan.changes.len(),
            namespaces: namespaces.into_iter().collect(),
            context: cluster.context().map(Into::into),
            dry_run: plan.options.preview,
        });
    }

    /// Says that its step has begun.
    pub(super) fn note_due(&mut self, id: &ObjectId) {
        self.members[self.positions[id]].handling = Handling::Unapplied;
        self.track(id, None);
    }

    pub(super) fn begin_waiting(&mut self) {
        self.activity = Activity::Waiting;
        self.members.iter_mut().for_each(|member| member.is_awaited = member.tracker.is_some());
        self.run.restart_hold();
    }

    pub(super) fn follow_logs(&mut self, cluster: &Cluster, judged: &BTreeSet<usize>, shown: Shown) {
        self.streams.follow(cluster, &self.run, judged, shown, &self.secrets);
    }

    /// Gives a member a tracker, in place of any that it has for the same object. Returns its index in the run.
    pub fn track(&mut self, id: &ObjectId, applied: Option<Applied>) -> usize {
        let member = &mut self.members[self.positions[id]];
        let tracker = Tracker::new(id.clone(), applied, member.kind.has_status);
        match member.tracker {
            Some(index) => {
                self.run.replace(index, tracker);
                index
            }
            None => *member.tracker.insert(self.run.add(tracker)),
        }
    }

    /// `reply` is the server's answer to the apply. Returns the tracker's index.
    pub(super) fn note_applied(&mut self, id: &ObjectId, handling: Handling, applied: Applied, reply: Value) -> usize {
        let member = &mut self.members[self.positions[id]];
        (member.handling, member.uid) = (handling, Some(text(&reply, "/metadata/uid").into()));
        member.version = text(&reply, "/metadata/resourceVersion").parse().ok();
        let index = self.track(id, Some(applied));
        self.run.observe(index, reply);
        index
    }

    /// For an object that Helm has applied, and that had gone before it could be read.
    pub(super) fn note_gone_unseen(&mut self, id: &ObjectId) {
        let applied = self.applied(id).cloned();
        let index = self.track(id, applied);
        self.run.observe_gone(index, false);
    }

    /// Whether it has applied nothing else.
    pub(super) fn has_only_hooks(&self) -> bool {
        self.run.trackers().iter().all(Tracker::is_hook)
    }

    /// For an object that going back could not restore after all.
    pub(super) fn note_left(&mut self, id: &ObjectId, reason: String) {
        self.members[self.positions[id]].handling = Handling::Left;
        self.unrestored.push(Unrestored::new(id.clone(), reason));
    }

    pub fn is_incomplete(&self) -> bool {
        self.remainder != Remainder::Nothing || self.members.iter().any(|member| member.handling.is_unapplied())
    }

    pub fn has_restarted_any(&self) -> bool {
        !self.restarts.is_empty()
    }

    /// Says that the pods of the run's workloads are about to go, so that no report points at their logs.
    pub fn expect_pods_to_go(&mut self) {
        let lasting = self.members.iter().filter(|member| member.id.known_kind().facts().pods == Pods::Rolled);
        self.logs.note_gone(lasting.map(|member| member.id.clone()).collect());
    }

    /// What the run has applied of an object.
    pub(super) fn applied(&self, id: &ObjectId) -> Option<&Applied> {
        self.tracker_of(&self.members[*self.positions.get(id)?])?.applied.as_ref()
    }

    /// The same, with how it has ended if it is a Job.
    pub(super) fn applied_with_outcome(&self, id: &ObjectId) -> Option<Applied> {
        let tracker = self.tracker_of(self.member(id))?;
        Some(Applied { outcome: tracker.outcome(), ..tracker.applied.clone()? })
    }

    /// Tracks an object anew, and enlists it if it is not one of the run's.
    pub(super) fn follow(&mut self, id: &ObjectId, kind: &Arc<ApiKind>, applied: Applied, live: Value) {
        if !self.positions.contains_key(id) {
            self.enlist(Member::new(id.clone(), kind.clone(), None, Handling::Found));
        }
        self.members[self.positions[id]].is_awaited = false;
        let index = self.track(id, Some(applied));
        self.run.observe(index, live);
    }

    pub fn members(&self) -> &[Member] {
        &self.members
    }

    pub fn member(&self, id: &ObjectId) -> &Member {
        &self.members[self.positions[id]]
    }

    pub fn find(&self, id: &ObjectId) -> Option<&Member> {
        Some(&self.members[*self.positions.get(id)?])
    }

    pub fn tracker_of(&self, member: &Member) -> Option<&Tracker> {
        member.tracker.map(|index| &self.run.trackers()[index])
    }

    /// The tracker's own message, as far as it may be shown now.
    pub fn message_of(&self, tracker: &Tracker) -> String {
        match tracker.problems().first() {
            Some(problem) => quotes::message(problem, &self.secrets),
            None => tracker.message().into(),
        }
    }

    /// With the log lines that have been fetched for them.
    pub fn problems_of(&self, member: &Member) -> Vec<Problem> {
        let Some(tracker) = self.tracker_of(member) else { return Vec::new() };
        let shown = tracker.problems().iter().map(|problem| quotes::fit_to_show(problem, &self.secrets));
        shown.map(|problem| self.logs.complete(&tracker.id, problem)).collect()
    }

    /// In order, and each once.
    pub fn namespaces(&self) -> Vec<String> {
        let mut namespaces: Vec<_> = self.members.iter().filter_map(|member| member.id.namespace.clone()).collect();
        namespaces.sort_unstable();
        namespaces.dedup();
        namespaces
    }
}
