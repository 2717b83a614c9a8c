//! Which failures are held, by what the workloads depend on. Each capture has a Service `db`.

use serde_json::json;

use super::{
    replay::Sequence,
    sequences::{FAILED, PENDING, STABLE, lasting},
};
use crate::verdict::{Answer, Code::CrashLoop};

fn with_service(name: &str) -> Sequence {
    let mut sequence = lasting(name);
    let namespace =
        &sequence.steps.iter().find(|step| step.r#type == "APPLIED").unwrap().object["metadata"]["namespace"];
    let service = json!({
        "apiVersion": "v1",
        "kind": "Service",
        "metadata": {"name": "db", "namespace": namespace},
        "spec": {"selector": {"app": "db"}},
    });
    sequence.answer = Answer::Objects(vec![service]);
    sequence
}

#[test]
fn a_client_does_not_hold_the_failure_of_its_database() {
    with_service("database-crashes").play().is(FAILED).because(CrashLoop, "code 7").between(0.0, 35.0);
    let unrelated = with_service("database-crashes").replacing("DB_SERVICE_HOST", "CACHE_SERVICE_HOST");
    unrelated.play().is(PENDING).said("deployment/db: waiting for deployment/web");
}

#[test]
fn two_that_depend_on_each_other_hold_each_other() {
    let mutual = with_service("database-crashes").replacing("echo broken", "wget http://web/");
    let Answer::Objects(services) = &mutual.answer else { unreachable!() };
    let web = serde_json::from_str(&services[0].to_string().replace("\"db\"", "\"web\"")).unwrap();
    let both = Answer::Objects(vec![services[0].clone(), web]);
    mutual.with(|sequence| sequence.answer = both).play().is(PENDING).said("deployment/db: waiting for deployment/web");
}

#[test]
fn a_database_outside_the_run_holds_its_client_while_it_starts() {
    with_service("database-outside-the-run").play().is(STABLE).said("deployment/web: waiting for service/db");
    lasting("database-outside-the-run").play().is(FAILED);
}

#[test]
fn a_database_without_a_probe_is_taken_to_be_starting() {
    with_service("database-without-probe").play().is(STABLE).said("deployment/db: has no readiness probe");
    lasting("database-without-probe").play().is(FAILED);
}

#[test]
fn a_replica_is_held_while_its_sibling_starts() {
    lasting("sibling-is-starting").play().is(STABLE).said("waiting for pod/db-0");
}

#[test]
fn a_migration_that_has_its_apps_settings_still_holds_the_app() {
    // The crashing app has the label of the Service here.
    let migration = || with_service("waits-for-a-job").replacing(r#""app":"web""#, r#""app":"db""#);
    let calls_the_app = || migration().replacing("sleep 30", "URL=http://db/ sleep 30");
    let held = "waiting for job/migrate";
    calls_the_app().replacing("echo broken", "URL=http://db/").play().said(held);
    assert!(!calls_the_app().play().said.iter().any(|line| line.contains(held)));
}
