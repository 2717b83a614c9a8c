//! An object that may be deleted, and what it alone says against that.

use std::{collections::HashSet, sync::Arc};

use serde_json::Value;

use super::{holders, markers, stay::Stay};
use crate::model::{
    ApiKind, Concern, Kind, ObjectId, Packed, allowed_by,
    app::{AppId, Listed},
    fields, is_terminating, pod, run_id, text, timing,
};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Purpose {
    Prune,
    GoBack,
    Delete,
}

/// What a command deletes for, and what it may do.
#[derive(Clone)]
pub struct Terms {
    pub purpose: Purpose,
    /// Only objects with its mark go. Without one, only those that are no app's do.
    pub app: Option<AppId>,
    pub allowed: Vec<Concern>,
    /// Whether `--allow` has a say, which it has not when a failed run is undone.
    pub takes_allowances: bool,
    /// The objects of the run, and their UIDs.
    pub of_run: Vec<ObjectId>,
    pub uids_of_run: HashSet<String>,
}

#[derive(Clone)]
pub struct Candidate {
    pub id: ObjectId,
    pub kind: Arc<ApiKind>,
    pub uid: String,
    pub live: Packed,
    /// The UID under which it is listed, if that is known.
    listed_uid: Option<String>,
    is_kept_by_manifest: bool,
    is_given_back: bool,
    /// The latest revision that had it, if it is listed.
    pub last_revision: Option<u64>,
    /// The server's words, if the account may not delete it.
    pub forbidden: Option<String>,
}

impl Terms {
    pub fn new(purpose: Purpose, app: Option<AppId>, allowed: &[Concern]) -> Self {
        let (of_run, uids_of_run) = Default::default();
        Self { purpose, app, allowed: allowed.to_vec(), takes_allowances: true, of_run, uids_of_run }
    }

    pub fn is_app_namespace(&self, id: &ObjectId) -> bool {
        id.is(Kind::Namespace) && self.app.as_ref().is_some_and(|app| app.namespace == id.name)
    }

    /// The annotation of an object that a bad release brought does not count against going back.
    pub fn allows(&self, concern: Concern, live: &Value) -> bool {
        let by_annotation = || allowed_by(live).is_ok_and(|allowed| allowed.contains(&concern));
        self.allowed.contains(&concern) || self.purpose != Purpose::GoBack && by_annotation()
    }
}

impl Candidate {
    /// `listed` is its entry in an inventory.
    pub fn new(kind: Arc<ApiKind>, live: &Value, listed: Option<&Listed>) -> Self {
        Self {
            id: ObjectId::of(live),
            kind,
            uid: text(live, "/metadata/uid").into(),
            live: Packed::new(live),
            listed_uid: listed.and_then(|listed| listed.uid.clone()),
            is_kept_by_manifest: listed.is_some_and(|listed| listed.keep),
            is_given_back: listed.is_some_and(|listed| listed.given_back),
            last_revision: listed.map(|listed| listed.last),
            forbidden: None,
        }
    }

    /// The first reason to keep it that rests on no other object.
    pub fn own_reason_to_stay(&self, terms: &Terms) -> Option<Stay> {
        let live = self.live.unpack();
        if let Some(stay) = self.reason_of_ownership(&live, terms) {
            return Some(stay);
        }
        // Nothing can be saved by now, and what comes after it has to wait until it has gone.
        if is_terminating(&live) {
            return None;
        }
        self.reason_of_marker(&live)
            .or_else(|| self.reason_of_purpose(&live, terms))
            .or_else(|| holders::protection(&self.id, &live).filter(|_| !terms.allows(Concern::DataLoss, &live)))
            .or_else(|| self.forbidden.clone().map(Stay::Forbidden))
    }

    /// The same for a later state of the object than the one that was judged.
    pub fn reason_to_stay_now(&self, newer: &Value, terms: &Terms) -> Option<Stay> {
        let judged = self.live.unpack();
        let last_run =
            |object: &Value| (object["metadata"]["labels"][run_id::LABEL].clone(), fields::applied_at(object));
        let listed_uid = Some(self.uid.clone());
        let now = Self { live: Packed::new(newer), listed_uid, ..self.clone() };
        now.own_reason_to_stay(terms).or_else(|| (last_run(newer) != last_run(&judged)).then_some(Stay::Reapplied))
    }

    fn reason_of_ownership(&self, live: &Value, terms: &Terms) -> Option<Stay> {
        let uid = text(live, "/metadata/uid");
        if terms.uids_of_run.contains(uid) {
            return Some(Stay::InRun);
        }
        if self.listed_uid.as_ref().is_some_and(|listed| listed != uid) {
            return Some(Stay::CreatedAnew);
        }
        let is_named_by_user = terms.app.is_none() && terms.purpose == Purpose::Delete;
        if is_named_by_user && terms.allowed.contains(&Concern::OtherApp) {
            return None;
        }
        let applier = || markers::later_applier(live).filter(|_| !is_named_by_user);
        let tool = markers::other_owner(live).or_else(applier).map(Stay::OtherTool);
        match (AppId::of(live).or_else(|| AppId::that_created(live)), &terms.app) {
            (Some(owner), Some(own)) if owner != *own => Some(Stay::OtherApp(owner)),
            (Some(owner), None) => tool.or(Some(Stay::OtherApp(owner))),
            (None, Some(_)) => Some(Stay::Unmarked),
            _ if self.is_given_back => Some(Stay::GivenBack),
            _ => tool,
        }
    }

    fn reason_of_marker(&self, live: &Value) -> Option<Stay> {
        let marker = markers::keep_marker(live).or(self.is_kept_by_manifest.then_some("its manifest"));
        marker.map(|marker| Stay::Marked(marker.into()))
    }

    fn reason_of_purpose(&self, live: &Value, terms: &Terms) -> Option<Stay> {
        let is_task = timing::runs_once(live);
        match terms.purpose {
            Purpose::Delete => None,
            _ if terms.is_app_namespace(&self.id) => Some(Stay::Home),
            Purpose::GoBack if is_task => Some(Stay::NotUndone("Job".into())),
            Purpose::GoBack if self.id.is(Kind::CustomResourceDefinition) => {
                Some(Stay::NotUndone(self.id.kind.clone()))
            }
            Purpose::Prune if is_task && is_at_work(live) => Some(Stay::Running),
            Purpose::GoBack | Purpose::Prune => None,
        }
    }
}

/// For a Job, or a Pod that is meant to finish.
fn is_at_work(task: &Value) -> bool {
    !pod::has_ended(task) && !pod::is_suspended(task)
}
