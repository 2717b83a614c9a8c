use std::collections::HashSet;

use jiff::Timestamp;
use serde_json::json;

use super::{Judged::*, *};
use crate::model::{Identity, ObjectId};

/// Its digest is the word that stands for its manifests.
fn revision(app: &App, manifests: &str, verdict: Judged) -> Revision {
    let count = app.current().map_or(0, |current| current.number);
    let release = StoredRelease { digest: manifests.into(), parts: vec![format!("part-{}", count + 1)] };
    Revision {
        verdict,
        is_applying: false,
        ..Revision::new("run".into(), Timestamp::from_second(count as i64).unwrap(), release)
    }
}

fn history(deploys: &[(&str, Judged)]) -> App {
    let mut app = App::default();
    for (manifests, verdict) in deploys {
        app.add(&revision(&app, manifests, *verdict));
    }
    app
}

/// Returns the number that it went back to.
fn roll_back(app: &mut App, asked: Option<u64>, verdict: Judged) -> Result<u64, NoTarget> {
    let (rollback, holder) = app.next_rollback(asked)?;
    let to = rollback.to;
    app.add(&Revision { rollback: Some(rollback), release: holder.release.clone(), ..revision(app, "", verdict) });
    Ok(to)
}

fn addition(name: &str, exists: bool) -> Addition {
    let identity = Identity { group: String::new(), kind: "ConfigMap".into(), namespace: None, name: name.into() };
    Addition { identity, keep: false, found: if exists { Found::TheApps } else { Found::Nothing } }
}

#[test]
fn a_rollback_passes_over_failed_unjudged_and_identical_revisions() {
    let mut app =
        history(&[("a", Stable), ("b", Stable), ("c", Failed), ("d", Unjudged), ("e", Stable), ("e", Stable)]);
    assert_eq!(roll_back(&mut app, None, Stable), Ok(2));
    assert_eq!(history(&[("a", Failed), ("b", Stable)]).next_rollback(None).err(), Some(NoTarget::NoneStable));
    assert_eq!(app.next_rollback(Some(9)).err(), Some(NoTarget::NoSuchRevision(9)));
}

#[test]
fn a_second_rollback_repeats_the_first_and_only_to_goes_further() {
    let mut app = history(&[("a", Stable), ("b", Stable), ("c", Stable)]);
    assert_eq!([None, None, Some(1), None].map(|asked| roll_back(&mut app, asked, Stable).unwrap()), [2, 2, 1, 1]);
}

#[test]
fn a_release_that_was_rolled_back_from_is_never_returned_to_however_often_it_was_deployed() {
    let mut app = history(&[("a", Stable), ("b", Stable), ("b", Stable)]);
    roll_back(&mut app, None, Failed).unwrap();
    app.add(&revision(&app, "c", Failed));
    assert_eq!(roll_back(&mut app, None, Stable), Ok(1));
}

#[test]
fn an_automatic_rollback_to_a_failed_revision_is_not_repeated() {
    let mut app = history(&[("a", Stable), ("b", Failed), ("c", Failed)]);
    let rollback = Rollback { to: 2, since: Timestamp::UNIX_EPOCH, is_automatic: true, bad_configs: Vec::new() };
    app.add(&Revision { rollback: Some(rollback), ..revision(&app, "b", Failed) });
    assert_eq!(roll_back(&mut app, None, Stable), Ok(1));
}

#[test]
fn falling_back_on_a_failed_revision_does_not_rule_out_a_release_that_was_stable() {
    let mut app = history(&[("a", Stable), ("b", Failed), ("a", Failed)]);
    let failed = app.current().unwrap().clone();
    let rollback = Rollback { to: 2, since: failed.at, is_automatic: true, bad_configs: Vec::new() };
    app.add(&Revision { rollback: Some(rollback), ..revision(&app, "b", Failed) });
    assert_eq!([&failed, &app.revisions[1]].map(|undone| app.current().unwrap().undoes(undone)), [true, false]);
    assert_eq!(roll_back(&mut app, None, Stable), Ok(1));
}

#[test]
fn failed_revisions_never_push_out_the_last_good_one_nor_an_irreversible_job() {
    let mut app = history(&[("a", Stable)]);
    app.add(&Revision { irreversible: vec!["job/drop".into()], ..revision(&app, "b", Failed) });
    for _ in 0..11 {
        app.add(&revision(&app, "c", Failed));
    }
    assert_eq!(
        Vec::from_iter(app.revisions.iter().map(|revision| revision.number)),
        [1, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13]
    );
    assert_eq!(app.discarded, ["part-2", "part-3"]);
    assert_eq!((app.irreversible_after(1), app.irreversible_after(4)), (Some((4, "job/drop")), None));
}

#[test]
fn deploying_the_same_manifests_again_and_again_never_pushes_out_those_before_them() {
    let mut app = history(&[&[("a", Stable), ("b", Stable)], &[("c", Stable); 12][..]].concat());
    assert_eq!(app.revisions.len(), 11);
    assert_eq!(roll_back(&mut app, None, Stable), Ok(2));
}

#[test]
fn a_part_that_a_rollback_shares_outlives_its_revision() {
    let mut app = history(&[("a", Stable), ("b", Stable)]);
    for _ in 0..12 {
        roll_back(&mut app, None, Stable).unwrap();
    }
    assert_eq!((app.revision(1), &app.discarded[..]), (None, &["part-2".to_owned()][..]));
}

#[test]
fn what_a_later_or_an_unfinished_run_has_listed_is_not_struck_off() {
    let mut app = history(&[("a", Stable)]);
    app.widen(&[addition("old", false), addition("wanted-again", false)], 1, None);
    let unfinished = app.add(&Revision { is_applying: true, ..revision(&app, "b", Unjudged) });
    app.widen(&[addition("to-come", false)], unfinished, None);
    let seen = app.revisions.clone();
    let later = app.add(&revision(&app, "c", Unjudged));
    app.widen(&[addition("wanted-again", true)], later, None);

    let all: HashSet<_> = app.inventory.iter().map(|listed| listed.identity.clone()).collect();
    app.narrow(&all, &seen);
    assert_eq!(Vec::from_iter(app.inventory.iter().map(|listed| &*listed.identity.name)), ["wanted-again", "to-come"]);
}

#[test]
fn an_overtaken_run_puts_back_what_it_has_applied_and_pins_no_uid() {
    let mut app = history(&[("a", Unjudged), ("b", Stable)]);
    app.widen(&[addition("shared", false)], 2, None);
    let overtaken = app.revisions[0].clone();
    app.pin(&overtaken, &[(addition("shared", false), "old".into()), (addition("own", false), "new".into())]);
    let listed = Vec::from_iter(app.inventory.iter().map(|listed| (&*listed.identity.name, listed.uid.is_some())));
    assert_eq!(listed, [("shared", false), ("own", false)]);
}

#[test]
fn a_mark_counts_on_its_own_object_in_any_api_version_and_on_no_other() {
    let app = AppId { namespace: "prod".into(), name: "shop".parse().unwrap() };
    let object = |api_version, kind, namespace, name| {
        let annotations = json!({"rollcheck.dev/app": "prod/shop:apps/Deployment/prod/web"});
        json!({"apiVersion": api_version, "kind": kind, "metadata": {"namespace": namespace, "name": name, "annotations": annotations}})
    };
    let web = object("apps/v1", "Deployment", "prod", "web");
    assert_eq!(web["metadata"]["annotations"]["rollcheck.dev/app"], app.mark_for(&ObjectId::of(&web)));
    assert_eq!(AppId::of(&object("apps/v2", "Deployment", "prod", "web")), Some(app));
    for copy in [
        object("apps/v1", "ReplicaSet", "prod", "web"),
        object("apps/v1", "Deployment", "test", "web"),
        object("apps/v1", "Deployment", "prod", "web-2"),
    ] {
        assert_eq!(AppId::of(&copy), None);
    }
}
