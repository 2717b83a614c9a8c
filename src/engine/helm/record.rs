//! Keeps the run record of a run that has releases. What Helm will apply is not known before it has, so the record says
//! that more is to come.

use indexmap::IndexSet;

use crate::{
    engine::{
        recorder::{self, Recorder, Recording},
        roster::Roster,
        run::Engine,
    },
    history::{self, Entry, Record, ReleaseKey, RunNotes, Underway},
    model::{ObjectId, RunId},
};

pub struct HelmRecord {
    namespace: String,
    run: RunId,
    /// Absent until the first save, since Helm may create the namespace.
    recorder: Option<Recorder>,
    objects: IndexSet<ObjectId>,
    is_complete: bool,
}

impl Engine {
    /// For a run that has releases. From now on, one gate serves all its waits.
    pub fn expect_releases(&mut self, record_in: Option<(&str, &RunId)>) {
        self.keep_gate();
        self.helm_record = record_in.map(|(namespace, run)| HelmRecord {
            namespace: namespace.into(),
            run: run.clone(),
            recorder: None,
            objects: IndexSet::new(),
            is_complete: false,
        });
    }

    pub(super) fn add_to_record(&mut self, id: ObjectId) {
        if let Some(record) = &mut self.helm_record {
            record.objects.insert(id);
        }
    }

    /// Says that all has been applied.
    pub async fn complete_record(&mut self, roster: &Roster, unjudged: Vec<ReleaseKey>) {
        self.save_with(roster, RunNotes { unjudged, ..RunNotes::default() }).await;
        let Some(record) = &mut self.helm_record else { return };
        record.is_complete = true;
        let records = history::list_records(&self.cluster, &record.namespace).await;
        history::remove_old_records(&self.cluster, &record.namespace, &records, &record.run).await;
    }

    /// Says that no more will be applied, unless all has been.
    pub(in crate::engine) async fn abandon_record(&mut self, roster: &Roster) {
        let has_begun = self.record_namespace().is_some();
        if has_begun && self.helm_record.as_ref().is_some_and(|record| !record.is_complete) {
            self.save_releases(roster, Underway::Stopped).await;
        }
    }

    pub(super) async fn save_releases(&mut self, roster: &Roster, underway: Underway) {
        self.save_with(roster, RunNotes { underway: Some(underway), ..RunNotes::default() }).await;
    }

    async fn save_with(&mut self, roster: &Roster, notes: RunNotes) {
        let cluster = recorder::with_time_to_save(&self.cluster);
        let Some(HelmRecord { namespace, run, recorder, objects, .. }) = &mut self.helm_record else { return };
        let recorder = match recorder {
            Some(recorder) => recorder,
            None => {
                let record = Record::read(&cluster, namespace, run).await;
                recorder.insert(Recorder::new(&cluster, Recording { record, notes: RunNotes::default() }))
            }
        };
        let entries: Vec<_> =
            objects.iter().map(|id| Entry::new(id.clone(), roster.applied_with_outcome(id))).collect();
        recorder.note(&cluster, &entries, notes).await;
        if recorder.is_written() {
            let (namespace, run) = (namespace.clone(), run.clone());
            self.record_in(&namespace, &run);
        }
    }
}
