//! Nothing is deleted that the rule spares, and nothing that an app has made is ever missing from its inventory.

use std::collections::{HashMap, HashSet};

use jiff::Timestamp;
use proptest::{
    collection::vec,
    prelude::*,
    sample::{select, subsequence},
};
use serde_json::{Value, json};

use super::world::{NAMES, Stored, World, holds_data, manifest};
use crate::{
    model::{
        Concern, Identity,
        app::{App, AppId, Judged, Listed, Revision, StoredRelease},
        digest_of_our_fields,
    },
    plan::{
        Change, Past, Plan,
        removal::{Candidate, Purpose, Removal, Terms},
        tests::{draft_with, owned, with},
        way_back::{self, Deed, Undo},
    },
};

const APPS: [&str; 2] = ["shop", "blog"];

#[derive(Clone, Copy, Debug)]
enum Ending {
    Stable,
    Pruned,
    Failed,
    Undone,
}

#[derive(Clone, Debug)]
enum Happening {
    /// It is killed after `writes` writes, if it makes that many.
    Deploy {
        app: &'static str,
        names: Vec<&'static str>,
        ending: Ending,
        allow: Vec<Concern>,
        writes: usize,
    },
    Delete {
        app: &'static str,
        allow: Vec<Concern>,
        writes: usize,
    },
    ByHand(Edit, &'static str),
}

#[derive(Clone, Copy, Debug)]
enum Edit {
    MarkToKeep,
    Delete,
    /// Without any of the old one's metadata.
    CreateAnew,
    /// As an operator does: with the labels and annotations of `web`.
    CreateWithCopiedMark,
    HandToHelm,
    Use,
}

fn happening() -> impl Strategy<Value = Happening> {
    let (app, writes) = (|| select(&APPS[..]), || prop_oneof![0..12usize, Just(usize::MAX), Just(usize::MAX)]);
    let allow = || subsequence(vec![Concern::OtherApp, Concern::DataLoss], 0..=2);
    let ending = select(vec![Ending::Stable, Ending::Pruned, Ending::Pruned, Ending::Failed, Ending::Undone]);
    let edits =
        vec![Edit::MarkToKeep, Edit::Delete, Edit::CreateAnew, Edit::CreateWithCopiedMark, Edit::HandToHelm, Edit::Use];
    prop_oneof![
        5 => (app(), subsequence(NAMES.to_vec(), 1..6), ending, allow(), writes())
            .prop_map(|(app, names, ending, allow, writes)| Happening::Deploy { app, names, ending, allow, writes }),
        1 => (app(), allow(), writes()).prop_map(|(app, allow, writes)| Happening::Delete { app, allow, writes }),
        3 => (select(edits), select(&NAMES[..])).prop_map(|(edit, name)| Happening::ByHand(edit, name)),
    ]
}

fn app_id(name: &str) -> AppId {
    AppId { namespace: "shop".into(), name: name.parse().unwrap() }
}

#[derive(Default)]
struct Play {
    world: World,
    apps: HashMap<&'static str, App>,
    runs: i64,
    writes_left: usize,
    deleted: usize,
}

impl Play {
    /// Nothing once the run has been killed.
    fn write(&mut self) -> Option<()> {
        self.writes_left = self.writes_left.checked_sub(1)?;
        Some(())
    }

    fn app(&mut self, name: &'static str) -> &mut App {
        self.apps.entry(name).or_default()
    }

    fn play(&mut self, happening: Happening) {
        match happening {
            Happening::Deploy { app, names, ending, allow, writes } => {
                self.writes_left = writes;
                self.deploy(app, &names, ending, allow);
            }
            Happening::Delete { app, allow, writes } => {
                self.writes_left = writes;
                self.delete(app, &allow);
            }
            Happening::ByHand(edit, name) => self.edit(edit, name),
        }
        for (name, Stored { owner, .. }) in &self.world.objects {
            let lists_it = |app: &str| self.apps[app].inventory.iter().any(|listed| listed.identity.name == *name);
            assert!(owner.is_none_or(lists_it), "{name} is orphaned");
        }
    }

    fn deploy(&mut self, app: &'static str, names: &[&str], ending: Ending, allow: Vec<Concern>) -> Option<()> {
        self.runs += 1;
        let (run, manifests) = (format!("run-{}", self.runs), Vec::from_iter(names.iter().map(|name| manifest(name))));
        let plan = draft_with(&manifests, &self.world.live(), &Past::Installed, |options| {
            (options.run, options.app, options.strictness.allowed) = (run.parse().unwrap(), Some(app_id(app)), allow);
        });
        if plan.findings.iter().any(|finding| finding.is_refusal()) {
            return None;
        }
        let seen = self.app(app).clone();
        let release = StoredRelease { digest: names.concat(), parts: vec![run.clone()] };
        let mut revision = Revision::new(run, Timestamp::from_second(self.runs).unwrap(), release);
        self.write()?;
        revision.number = self.app(app).add(&revision);
        self.app(app).widen(&Vec::from_iter(plan.changes.iter().filter_map(Change::addition)), revision.number, None);

        let mut applied = Vec::new();
        for change in &plan.changes {
            self.write()?;
            applied.push((change.addition()?, self.world.apply(change, app)));
        }
        self.write()?;
        self.app(app).pin(&revision, &applied);
        let stored = self.app(app).find(&revision)?;
        stored.is_applying = false;
        stored.verdict =
            if matches!(ending, Ending::Stable | Ending::Pruned) { Judged::Stable } else { Judged::Failed };

        let struck = match ending {
            Ending::Stable | Ending::Failed => return None,
            Ending::Pruned => self.remove_listed(app, &plan.leftovers(&seen, &[]), plan.terms(Purpose::Prune))?,
            Ending::Undone => {
                let terms = Terms::new(Purpose::GoBack, Some(app_id(app)), &[]);
                self.remove(app, self.newcomers(&plan), terms)?
            }
        };
        self.write()?;
        self.app(app).narrow(&struck, &seen.revisions);
        Some(())
    }

    fn newcomers(&self, plan: &Plan) -> Vec<Candidate> {
        let is_newcomer = |change: &&Change| {
            let live = &self.world.objects[&change.id.name].live;
            let deed =
                Deed::Applied { uid: live["metadata"]["uid"].as_str().unwrap(), digest: &digest_of_our_fields(live) };
            let undo =
                change.undo_unseen(deed).unwrap_or_else(|| way_back::undo(change, deed, Some(live), &plan.options.run));
            assert!(!matches!(undo, Undo::Remove) || change.before.is_none(), "{} was there before the run", change.id);
            matches!(undo, Undo::Remove)
        };
        plan.changes
            .iter()
            .filter(is_newcomer)
            .filter_map(|change| self.world.candidate(&(&change.id).into(), None, false))
            .collect()
    }

    fn delete(&mut self, app: &'static str, allow: &[Concern]) -> Option<()> {
        let inventory = self.app(app).inventory.clone();
        let struck = self.remove_listed(
            app,
            &Vec::from_iter(&inventory),
            Terms::new(Purpose::Delete, Some(app_id(app)), allow),
        )?;
        self.write()?;
        self.app(app).close(&struck);
        Some(())
    }

    /// Returns what the inventory need no longer list.
    fn remove_listed(&mut self, app: &str, listed: &[&Listed], terms: Terms) -> Option<HashSet<Identity>> {
        let find = |listed: &&Listed| self.world.candidate(&listed.identity, listed.uid.clone(), listed.keep);
        let absent: Vec<_> =
            listed.iter().filter(|listed| find(listed).is_none()).map(|listed| listed.identity.clone()).collect();
        let mut struck = self.remove(app, listed.iter().filter_map(find).collect(), terms)?;
        struck.extend(absent);
        Some(struck)
    }

    fn remove(&mut self, app: &str, candidates: Vec<Candidate>, terms: Terms) -> Option<HashSet<Identity>> {
        let removal = Removal::plan(candidates, &self.world.surroundings(&terms), terms);
        let may_lose_data = removal.terms.allowed.contains(&Concern::DataLoss);
        let may_go = |world: &World, name: &str| {
            let stored = &world.objects[name];
            stored.owner == Some(app)
                && !stored.is_kept
                && !world.is_in_use(name)
                && (may_lose_data || !holds_data(name))
        };
        let mut struck = HashSet::new();
        for id in removal.groups.iter().flatten().map(|&position| &removal.departures[position].candidate.id) {
            assert!(may_go(&self.world, &id.name) && !removal.terms.of_run.contains(id), "{id} is deleted");
            self.write()?;
            self.world.objects.remove(&id.name);
            self.deleted += 1;
            struck.insert(id.into());
        }
        for (Candidate { id, .. }, stay) in removal.staying() {
            assert!(!may_go(&self.world, &id.name), "{id} stays for no reason: {stay}");
            struck.extend(stay.leaves_inventory().then(|| id.into()));
        }
        Some(struck)
    }

    fn edit(&mut self, edit: Edit, name: &'static str) {
        let annotate = |stored: &mut Stored, manager, key: &str, value: &str| {
            let part = json!({"metadata": {"annotations": {key: value}}});
            stored.live = owned(with(stored.live.take(), part.clone()), manager, &part);
        };
        match (edit, self.world.objects.get_mut(name)) {
            (Edit::MarkToKeep, Some(stored)) => {
                annotate(stored, "kubectl-annotate", "rollcheck.dev/keep", "true");
                stored.is_kept = true;
            }
            (Edit::HandToHelm, Some(stored)) => {
                annotate(stored, "helm", "meta.helm.sh/release-name", "other");
                stored.owner = None;
            }
            (Edit::MarkToKeep | Edit::HandToHelm, None) => {}
            (Edit::Delete, _) => drop(self.world.objects.remove(name)),
            (Edit::CreateAnew, _) => self.create(name, Value::Null),
            (Edit::CreateWithCopiedMark, _) => {
                let original = self.world.objects.get("web").filter(|_| name != "web");
                self.create(
                    name,
                    original
                        .map(|web| web.live["metadata"]["annotations"]["rollcheck.dev/app"].clone())
                        .unwrap_or_default(),
                );
            }
            (Edit::Use, _) => {
                self.world.used_by_strangers.extend(["settings", "plain", "login"].contains(&name).then_some(name))
            }
        }
    }

    fn create(&mut self, name: &str, mark: Value) {
        let metadata = json!({"uid": self.world.new_uid(), "annotations": {"rollcheck.dev/app": mark}});
        let live = with(manifest(name), json!({"metadata": metadata}));
        self.world.objects.insert(name.into(), Stored { live, owner: None, is_kept: false });
    }
}

proptest! {
    #![proptest_config(super::config())]

    #[test]
    fn exactly_what_no_rule_spares_is_deleted_and_nothing_is_orphaned(history in vec(happening(), 1..20)) {
        let mut play = Play::default();
        history.into_iter().for_each(|happening| play.play(happening));
    }

    #[test]
    fn whatever_came_before_a_prune_deletes_what_has_left_the_manifests(history in vec(happening(), 0..8)) {
        let mut play = Play::default();
        history.into_iter().for_each(|happening| play.play(happening));
        play.world.objects.remove("queue");
        let deleted = play.deleted;
        for names in [vec!["web", "queue"], vec!["web"]] {
            play.play(Happening::Deploy { app: "shop", names, ending: Ending::Pruned, allow: vec![Concern::OtherApp], writes: usize::MAX });
        }
        prop_assert!(!play.world.objects.contains_key("queue") && play.deleted > deleted);
    }
}
