//! Going back restores exactly the fields that the run changed.

use std::collections::BTreeMap;

use proptest::{collection::btree_map, option, prelude::*, sample::select};
use serde_json::{Value, json};

use super::world::applied;
use crate::{
    model::digest_of_our_fields,
    plan::{
        Direction, Past, Plan, compare,
        tests::{deployment, draft, draft_with, owned, with, written_by},
        way_back::{self, Deed, Undo},
    },
};

type Settings = BTreeMap<&'static str, &'static str>;

fn settings() -> impl Strategy<Value = Settings> {
    btree_map(select(vec!["a", "b", "c"]), select(vec!["1", "2"]), 0..3)
}

/// It has maps, keyed lists within keyed lists, and lists that are owned whole, each of which may be absent.
fn web() -> impl Strategy<Value = Value> {
    let or_null = |is_empty: bool, value: Value| if is_empty { Value::Null } else { value };
    let container = move |name: &'static str| {
        (select(vec!["web:1", "web:2"]), settings(), option::of(select(vec![vec!["-v"], vec!["-q", "-v"]]))).prop_map(
            move |(image, env, args)| {
                let variables = env.iter().map(|(name, value)| json!({"name": name, "value": value})).collect();
                with(
                    json!({}),
                    json!({"name": name, "image": image, "env": or_null(env.is_empty(), variables), "args": args}),
                )
            },
        )
    };
    (container("app"), option::of(container("proxy")), settings(), settings(), 1..3).prop_map(
        move |(app, proxy, labels, nodes, replicas)| {
            let containers: Vec<_> = [app].into_iter().chain(proxy).collect();
            let pod = with(json!({}), json!({"containers": containers, "nodeSelector": or_null(nodes.is_empty(), json!(nodes))}));
            with(deployment(pod), json!({"metadata": {"labels": or_null(labels.is_empty(), json!(labels))}, "spec": {"replicas": replicas}}))
        },
    )
}

/// What another client adds, in places that no manifest has.
fn addition() -> impl Strategy<Value = Option<Value>> {
    option::of(select(vec![
        json!({"metadata": {"annotations": {"note": "mine"}}}),
        json!({"metadata": {"labels": {"team": "mine"}}}),
        json!({"spec": {"minReadySeconds": 3}}),
        json!({"spec": {"template": {"spec": {"nodeSelector": {"zone": "mine"}}}}}),
    ]))
}

fn add(live: Value, manager: &str, addition: &Option<Value>) -> Value {
    addition.iter().fold(live, |live, part| owned(with(live, part.clone()), manager, part))
}

fn undo(run: &Plan, as_applied: &Value, live: &Value) -> Undo {
    let (change, deed) = (&run.changes[0], Deed::Applied { uid: "", digest: &digest_of_our_fields(as_applied) });
    change.undo_unseen(deed).unwrap_or_else(|| way_back::undo(change, deed, Some(live), &run.options.run))
}

proptest! {
    #![proptest_config(super::config())]

    #[test]
    fn the_object_is_as_it_was_but_for_what_others_have_added(
        (old, new) in (web(), web()),
        applier in select(vec!["rollcheck", "kubectl-client-side-apply"]),
        (added_before, added_since) in (addition(), addition()),
    ) {
        let before = add(written_by(applier, &old), "operator", &added_before);
        let run = draft(&[new], std::slice::from_ref(&before));
        let as_applied = applied(&run.changes[0]);
        let live = add(as_applied.clone(), "kubectl-patch", &added_since);

        let restored = match undo(&run, &as_applied, &live) {
            Undo::AsItWas => live,
            Undo::Restore(manifest) => {
                applied(&draft_with(&[manifest], &[live], &Past::Installed, |options| options.direction = Direction::Undo).changes[0])
            }
            _ => panic!("it is not restored"),
        };
        prop_assert_eq!(compare::essence(restored), compare::essence(add(before, "kubectl-patch", &added_since)));
    }

    #[test]
    fn an_object_that_someone_has_changed_since_is_left(
        (old, new) in (web(), web()),
        (pointer, value) in select(vec![
            ("/spec/template/spec/containers/0/image", "web:hotfix"),
            ("/metadata/labels/rollcheck.dev~1run-id", "later"),
        ]),
    ) {
        let run = draft(&[with(new, json!({"spec": {"paused": false}}))], &[written_by("rollcheck", &old)]);
        let as_applied = applied(&run.changes[0]);
        let mut live = as_applied.clone();
        *live.pointer_mut(pointer).unwrap() = value.into();
        prop_assert!(matches!(undo(&run, &as_applied, &live), Undo::Leave(_)));
    }
}
