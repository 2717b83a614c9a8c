//! Has the server dry-run each change, to find what is wrong before anything is changed.

use futures::{StreamExt, TryStreamExt, stream};
use kube::api::Patch;
use serde_json::json;

use super::{
    error::EngineError,
    writer::{Writer, apply_request},
};
use crate::{
    cluster::{CONCURRENCY, Cluster, Error, Mode, Reply, Request},
    model::{Concern, Finding, Kind, Packed, Pods, Reason, Rejection, RunId},
    plan::{
        Before, Change, Operation, Plan, Rehearsal, before_defaulting,
        rejections::{self, Meaning},
        schema,
    },
};

/// Requests for one object that others keep writing to.
const MOST_CATCH_UPS: usize = 8;

/// The rehearsals with their positions, in order.
///
/// A deploy spares the server those that only get a new run id, and those that Helm applies in its own way. A preview
/// does not, since admission sees the new id too, and may have changed since the last.
pub async fn all(cluster: &Cluster, plan: &Plan) -> Result<Vec<(usize, Rehearsal)>, EngineError> {
    let rehearse = async |(position, change): (usize, &Change)| {
        let found = Rehearsal { replace: change.operation == Operation::Replace, ..Rehearsal::default() };
        let mut trial = Trial { writer: Writer { cluster, plan }, change, found };
        match trial.run().await {
            Err(cause) if plan.options.goes_back() && cause.rejection().is_some() => {
                trial.found.faults.push(cause.to_string())
            }
            result => result.map_err(|cause| EngineError::Rehearse { id: change.id.clone().into(), cause })?,
        }
        Ok::<_, EngineError>((position, trial.found))
    };
    let changing = plan.changes.iter().enumerate().filter(|(_, change)| {
        !change.is_invalid && (change.may_change() && !change.applied_by_helm || plan.options.preview)
    });
    let mut rehearsals: Vec<_> =
        stream::iter(changing).map(rehearse).buffer_unordered(CONCURRENCY).try_collect().await?;
    rehearsals.sort_by_key(|(position, _)| *position);
    Ok(rehearsals)
}

/// The dry runs of one change.
struct Trial<'a> {
    writer: Writer<'a>,
    change: &'a Change,
    found: Rehearsal,
}

impl Trial<'_> {
    async fn run(&mut self) -> Result<(), Error> {
        let (plan, change) = (self.writer.plan, self.change);
        let new_definition = plan.definition_of(change).filter(|_| !self.writer.cluster.serves(&change.kind));
        if !plan.options.validate {
            self.check_without_validation().await?;
        } else if let Some(definition) = new_definition {
            self.check_against(definition);
        } else {
            self.validate().await?;
        }
        if let Some(before) = change.before.as_ref().filter(|_| plan.options.preview && self.found.faults.is_empty()) {
            self.complete_preview(before).await?;
        }
        Ok(())
    }

    async fn validate(&mut self) -> Result<(), Error> {
        let rejection = match &self.change.before {
            None => self.dry_run().await?,
            Some(_) if self.found.replace => self.dry_run_as_new().await?,
            Some(before) => {
                let as_it_is = self.dry_run().await?;
                self.reconsider_update(before, as_it_is).await?
            }
        };
        match rejection {
            Some(rejection) => self.act_on(rejection).await,
            None => Ok(()),
        }
    }

    /// A deletion cannot be taken back, so what is to replace a Job is checked even now, though not by admission.
    async fn check_without_validation(&mut self) -> Result<(), Error> {
        // A preview still needs the server's answer. A rejection would show only as the object is applied.
        let rejection = if self.writer.plan.options.preview { self.dry_run().await? } else { None };
        if rejection.is_some_and(|rejection| rejection.is_only_immutable()) && self.may_replace() {
            self.found.replace = true;
        } else if self.change.drops_from_job_template() {
            self.found_changed_job_template();
        }
        if self.found.replace
            && let Some(rejection) = self.dry_run_as_new().await?
            && rejection.is_invalid_by_itself()
        {
            self.blame(&rejection);
        }
        Ok(())
    }

    fn may_replace(&self) -> bool {
        // A hook that is not being replaced is one that the account may not delete.
        self.writer.plan.options.replace_jobs && self.change.id.is(Kind::Job) && !self.change.slot.is_hook
    }

    fn check_against(&mut self, definition: &Change) {
        self.found.faults.extend(schema::check(&definition.manifest.unpack(), &self.change.manifest.unpack()));
    }

    fn blame(&mut self, rejection: &Rejection) {
        self.found.faults.extend(rejections::explain(rejection, self.change));
    }

    fn found_changed_job_template(&mut self) {
        if self.found.replace || self.may_replace() {
            self.found.replace = true;
        } else {
            self.found.faults.push(rejections::unchangeable(self.change, "spec.template"));
        }
    }

    /// Returns the server's rejection, if there is one once field conflicts have been dealt with.
    async fn dry_run(&mut self) -> Result<Option<Rejection>, Error> {
        let mut conflict = None;
        loop {
            let request = apply_request(self.change, self.found.force, Mode::DryRun)?;
            let request =
                if self.wants_whole_answer() || conflict.is_some() { request } else { request.metadata_only() };
            let result = self.writer.send(self.change, request).await;
            if let Some(conflict) = conflict.take() {
                self.note_takeovers(conflict, result.as_ref().ok())?;
            }
            match result {
                Ok(reply) => return self.take_reply(&reply).map(|()| None),
                // Whether the kind is still served is found out when the object is applied.
                Err(error) if self.writer.awaits_definition(self.change, &error) => return Ok(None),
                Err(Error::Rejected(rejection)) if rejection.reason == Reason::FieldConflict && !self.found.force => {
                    conflict = Some(*rejection);
                    self.found.force = true;
                }
                Err(Error::Rejected(rejection)) => return Ok(Some(*rejection)),
                Err(error) => return Err(error),
            }
        }
    }

    /// `forced` is the answer to the dry run that took the fields, unless that failed.
    fn note_takeovers(&mut self, mut conflict: Rejection, forced: Option<&Reply>) -> Result<(), Error> {
        if let Some(reply) = forced {
            self.change.drop_harmless_conflicts(&mut conflict, &reply.json()?);
        }
        let force_conflicts = self.writer.plan.options.force_conflicts;
        self.found.findings.extend(rejections::takeovers(&conflict, self.change, force_conflicts));
        Ok(())
    }

    fn take_reply(&mut self, reply: &Reply) -> Result<(), Error> {
        self.note_warnings(&reply.warnings);
        if self.wants_whole_answer() {
            self.found.after = Some(Packed::new(&reply.json()?));
        }
        Ok(())
    }

    /// Links rest on whether a pod template changes, which only the server knows for certain: it has its own spellings.
    /// Its answer does not show what a takeover removes.
    fn wants_whole_answer(&self) -> bool {
        let may_roll = self.change.id.known_kind().facts().pods == Pods::Rolled || self.change.id.is_custom();
        let is_plain_update = self.change.before.as_ref().is_some_and(|before| !before.needs_preparation);
        self.writer.plan.options.preview || may_roll && is_plain_update
    }

    fn note_warnings(&mut self, warnings: &[String]) {
        // Where a deploy makes no dry run, it hears them only as it applies, when they can refuse nothing.
        if !self.writer.plan.options.validate || !self.change.may_change() {
            return;
        }
        let doubts = warnings.iter().map(|text| Finding::doubt(Concern::ServerWarning, text, ""));
        for doubt in doubts {
            if !self.found.findings.contains(&doubt) {
                self.found.findings.push(doubt);
            }
        }
    }

    /// The dry run saw the object as it is, not as it will be when its turn comes. Returns the rejection that stands.
    async fn reconsider_update(
        &mut self,
        before: &Before,
        rejection: Option<Rejection>,
    ) -> Result<Option<Rejection>, Error> {
        let rejection = match rejection {
            None => self.dry_run_removals().await?,
            rejection => rejection,
        };
        if rejection.as_ref().is_some_and(|rejection| rejection.reason == Reason::Immutable) {
            self.found.replace = self.may_replace();
        } else if self.change.drops_from_job_template() {
            self.found_changed_job_template();
        } else if let Some(invalid) = rejection.as_ref().filter(|rejection| may_be_a_clash(rejection)) {
            return self.reconsider_clash(before, invalid).await;
        }
        if self.found.replace { self.dry_run_as_new().await } else { Ok(rejection) }
    }

    /// The manifest may be invalid only together with fields that the live object has.
    async fn reconsider_clash(&mut self, before: &Before, invalid: &Rejection) -> Result<Option<Rejection>, Error> {
        if before.needs_preparation {
            // The takeover removes such fields.
            return self.dry_run_as_new().await;
        }
        let writers = before.other_writers();
        if writers.is_empty() || self.dry_run_as_new().await?.is_some() {
            return Ok(Some(invalid.clone()));
        }
        self.found.faults.push(format!(
            "{}. The manifest is valid by itself, and clashes with a field that {} set; remove that with: {}",
            rejections::explain(invalid, self.change).join("; "),
            writers.join(" or "),
            self.change.id.kubectl("edit")
        ));
        Ok(None)
    }

    async fn act_on(&mut self, rejection: Rejection) -> Result<(), Error> {
        match rejections::weigh(&rejection, self.change, self.writer.plan) {
            Meaning::OldSchema(definition) => self.check_against(definition),
            Meaning::NamespaceToCome => self.dry_run_in_another_namespace().await?,
            Meaning::Passing => {}
            Meaning::Deferred(finding) => {
                self.found.findings.push(finding);
                self.found.deferred = true;
            }
            Meaning::Invalid(faults) => self.found.faults.extend(faults),
            Meaning::NotTheManifest => return Err(rejection.into()),
        }
        Ok(())
    }

    /// The server checks that the namespace exists before it validates, so another has to stand in. Its webhooks and
    /// policies, and whether they are up, say nothing about the new one.
    async fn dry_run_in_another_namespace(&mut self) -> Result<(), Error> {
        let request = self.creation(Some("default"))?;
        match self.writer.cluster.send_expecting(request, |error| error.is(Reason::WebhookDown)).await {
            Err(Error::Rejected(rejection)) if rejection.is_invalid_by_itself() => self.blame(&rejection),
            Err(Error::Rejected(_)) => {}
            Ok(mut reply) => {
                reply
                    .warnings
                    .retain(|warning| !["PodSecurity", "AdmissionPolicy"].iter().any(|by| warning.contains(by)));
                self.note_warnings(&reply.warnings);
            }
            Err(error) => return Err(error),
        }
        Ok(())
    }

    /// Tries what the takeover will remove. Only a field that cannot change counts, since the removals need not be
    /// valid without the manifest's additions.
    async fn dry_run_removals(&self) -> Result<Option<Rejection>, Error> {
        let Some(removals) = self.change.removals_from_spec() else { return Ok(None) };
        let patch = Patch::Merge(json!({"spec": removals}));
        let request = Request::patch(&self.change.kind, &self.change.id, &patch, Mode::DryRun)?;
        Ok(self.rejection_of(request.metadata_only()).await?.filter(|rejection| rejection.reason == Reason::Immutable))
    }

    /// Dry-runs creating the object. That its name is taken is found out last, so that answer means it is valid.
    async fn dry_run_as_new(&mut self) -> Result<Option<Rejection>, Error> {
        let rejection = self.rejection_of(self.creation(self.change.id.namespace.as_deref())?).await?;
        rejection.iter().for_each(|rejection| self.note_warnings(&rejection.warnings));
        // The live object holds the name, the ports and the share of the quota.
        let is_for_existing = |rejection: &Rejection| {
            rejection.code == 409 || matches!(rejection.reason, Reason::PortTaken | Reason::QuotaFull)
        };
        Ok(rejection.filter(|rejection| !is_for_existing(rejection)))
    }

    fn creation(&self, namespace: Option<&str>) -> Result<Request, Error> {
        let mut manifest = self.change.manifest.unpack();
        manifest["metadata"]["namespace"] = namespace.into();
        Ok(Request::create(&self.change.kind, namespace, &manifest, Mode::DryRun)?.metadata_only())
    }

    async fn rejection_of(&self, request: Request) -> Result<Option<Rejection>, Error> {
        match self.writer.send(self.change, request).await {
            Ok(_) => Ok(None),
            Err(Error::Rejected(rejection)) => Ok(Some(*rejection)),
            Err(error) => Err(error),
        }
    }

    /// Asks the server what the object will be, where the dry run of the apply does not show that.
    async fn complete_preview(&mut self, before: &Before) -> Result<(), Error> {
        let (kind, id) = (&self.change.kind, &self.change.id);
        let request = if self.change.operation == Operation::Create {
            // It is being deleted, so nothing of it lasts.
            None
        } else if self.found.replace {
            let mut twin = self.change.manifest.unpack();
            twin["metadata"]["name"] = format!("preview-{}", RunId::random()).into();
            Some(Request::create(kind, id.namespace.as_deref(), &twin, Mode::DryRun)?)
        } else if before.needs_preparation {
            let patch = json_patch::diff(&before.object.unpack(), &before_defaulting(self.change, before));
            Some(Request::patch(kind, id, &Patch::Json(patch), Mode::DryRun)?)
        } else {
            return self.catch_up(before).await;
        };
        self.found.after = None;
        if let Some(request) = request {
            match self.writer.send(self.change, request).await {
                Ok(reply) => self.found.after = Some(Packed::new(&reply.json()?)),
                Err(Error::Rejected(_)) => {}
                Err(error) => return Err(error),
            }
        }
        Ok(())
    }

    /// If someone wrote to the object between the snapshot and the dry run, their change would show as the deploy's.
    async fn catch_up(&mut self, before: &Before) -> Result<(), Error> {
        let version_of = |object: &Packed| object.unpack()["metadata"]["resourceVersion"].take();
        for round in 0..MOST_CATCH_UPS {
            let known = version_of(self.found.newer_before.as_ref().unwrap_or(&before.object));
            if self.found.after.as_ref().is_none_or(|after| version_of(after) == known) {
                break;
            }
            // Whichever of the two is the older is made again.
            if round % 2 == 1 {
                self.dry_run().await?;
            } else if let Some(live) = self.writer.cluster.get(&self.change.kind, &self.change.id).await? {
                self.writer.cluster.events().saw(&live);
                self.found.newer_before = Some(Packed::new(&live));
            }
        }
        Ok(())
    }
}

fn may_be_a_clash(rejection: &Rejection) -> bool {
    rejection.code == 422 && rejection.reason != Reason::Denied
}
