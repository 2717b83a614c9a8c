//! The verdict through API trouble, with the real cluster behind a proxy that injects it.

use serde_json::json;

use crate::support::{
    Running, Sandbox, at_the_deadline,
    objects::*,
    proxy::{Fault, Proxy, Request, behind_proxy},
    wait_until,
};

#[test]
#[ignore = "needs a cluster"]
fn every_passing_fault_is_retried_in_sight_of_the_user() {
    let (sandbox, proxy) = behind_proxy();
    // The first attempt at each distinct request fails, in one way after another.
    let mut seen = std::collections::HashSet::new();
    proxy.inject(move |request| {
        match seen.insert(request.line.split("resourceVersion").next().map(String::from)).then_some(seen.len() % 6) {
            Some(0) => Fault::Cut,
            Some(1) => Fault::LoseAnswer,
            Some(index) => Fault::Status([429, 500, 502, 503][index - 2]),
            None => Fault::None,
        }
    });
    let outcome =
        sandbox.deploy(&[deployment("web", server("true")), service("web"), config_map("settings")], "--run-id a");
    outcome.exits(0).says("Trouble with the API server, retrying").says("deployment/web created").never_says("Warning");
    sandbox.run("status --run-id a").exits(0);
}

/// A run lists everything at its deadline, which would make up for a watch that never recovers. The harness gives up
/// long before this one.
const NO_LAST_LOOK: &str = "--deadline 1h";

fn is_for_pods(request: &Request) -> bool {
    request.line.split('?').next().is_some_and(|path| path.ends_with("/pods"))
}

/// Waits until pods have been watched three times, and checks that they were listed between each watch and the next.
#[track_caller]
fn each_watch_is_followed_by_a_list(proxy: &Proxy) {
    wait_until("pods have been watched again", || {
        proxy.count(|request| is_for_pods(request) && request.is_watch()) >= 3
    });
    let requests: Vec<_> = proxy.requests().into_iter().filter(is_for_pods).collect();
    for pair in requests.windows(2) {
        assert!(!(pair[0].is_watch() && pair[1].is_watch()), "no list between {} and {}", pair[0].line, pair[1].line);
    }
}

#[test]
#[ignore = "needs a cluster"]
fn an_expired_watch_is_followed_by_a_list() {
    for in_stream in [true, false] {
        let (sandbox, proxy) = behind_proxy();
        let expired =
            json!({"type": "ERROR", "object": {"kind": "Status", "metadata": {}, "code": 410}}).to_string() + "\n";
        proxy.inject(move |request| match request.is_watch() {
            true if in_stream => Fault::Body(expired.clone()),
            true => Fault::Status(410),
            false => Fault::None,
        });
        let deploy = sandbox.start_deploy(&[deployment("web", gated())], NO_LAST_LOOK);
        each_watch_is_followed_by_a_list(&proxy);
        sandbox.open_gate("deploy/web");
        deploy.finish().exits(0).says("deployment/web is ready");
    }
}

#[test]
#[ignore = "needs a cluster"]
fn a_watch_that_is_cut_midway_is_followed_by_a_list() {
    let (sandbox, proxy) = behind_proxy();
    proxy.inject(
        |request| if request.is_watch() { Fault::Body(r#"{"type": "MODIFIED", "obj"#.into()) } else { Fault::None },
    );
    let web = deployment("web", server(&format!("{GATE}; {CRASH}")));
    let deploy = sandbox.start_deploy(&[web], &format!("--max-restarts 0 {NO_LAST_LOOK}"));
    each_watch_is_followed_by_a_list(&proxy);
    sandbox.open_gate("deploy/web");
    deploy.finish().exits(1).says("with code 7");
}

#[test]
#[ignore = "needs a cluster"]
fn a_silently_stalled_watch_is_noticed() {
    let (sandbox, proxy) = behind_proxy();
    let mut deploy =
        sandbox.start_deploy(&[deployment("web", gated())], NO_LAST_LOOK).until_it_says("readiness probe says");
    let lists = || proxy.count(|request| is_for_pods(request) && !request.is_watch());
    let lists_before = lists();
    // A single stall could fall between one watch and the next.
    wait_until("it notices the stall, and lists the pods again", || {
        let has_noticed = deploy.so_far().text().contains("A watch has stalled") && lists() > lists_before;
        if !has_noticed {
            proxy.stall_open_connections();
        }
        has_noticed
    });
    sandbox.open_gate("deploy/web");
    deploy.finish().exits(0).says("deployment/web is ready");
}

#[test]
#[ignore = "needs a cluster"]
fn a_stale_view_never_passes() {
    let sandbox = Sandbox::new();
    let edge = service("edge").with("/spec/type", "LoadBalancer").with("/spec/loadBalancerClass", "example.com/none");
    sandbox.deploy(&[deployment("web", server("true"))], "").exits(0);
    let proxy = Proxy::new(&sandbox);
    proxy.inject(
        |request| if request.is_watch() && !request.line.contains("/services") { Fault::Hang } else { Fault::None },
    );
    let deploy =
        sandbox.start_deploy(&[deployment("web", server("true")), edge], "").until_it_says("deployment/web is ready");

    // No watch reports that web breaks, so when the load balancer gets its address, all seems to be ready.
    sandbox.exec("deploy/web", "rm /tmp/index.html");
    sandbox.kubectl("wait pod -l app=web --for=condition=Ready=false --timeout=60s");
    sandbox.set_status("service/edge", json!({"loadBalancer": {"ingress": [{"hostname": "edge.example.com"}]}}));
    let deploy =
        deploy.until_it_says(" - deployment/web: ").until_it_says("service/edge is ready. [1/2 still pending]");
    sandbox.exec("deploy/web", "touch /tmp/index.html");
    deploy.finish().exits(0);
}

#[test]
#[ignore = "needs a cluster"]
fn a_cluster_that_is_unobservable_at_the_deadline_is_exit_4() {
    const WAITING: &str = "Waiting for";
    for fault in [|| Fault::Hang, || Fault::Status(503)] {
        let (sandbox, proxy) = behind_proxy();
        let signs = [WAITING, "The state of the rollout is unknown"];
        let outcome = at_the_deadline(6, &signs, |deadline| {
            proxy.inject(|_| Fault::None);
            let mut deploy = sandbox.start_deploy(&[deployment("web", gated())], &format!("{deadline} -o json"));
            deploy.wait_for_words_or_exit(WAITING);
            proxy.inject(move |_| fault());
            proxy.stall_open_connections();
            deploy.finish()
        });
        assert_eq!(outcome.exits(4).report()["verdict"], "clusterError");
    }
}

#[test]
#[ignore = "needs a cluster"]
fn a_token_that_expires_midway_is_renewed_from_its_plugin_or_file() {
    let (sandbox, proxy) = behind_proxy();
    let plugin = sandbox.script("plugin", r#"echo run >>runs; printf '{"status": {"token": "%s"}}' "$(cat token)""#);
    for (name, user) in [
        ("a", json!({"exec": {"apiVersion": "client.authentication.k8s.io/v1", "command": plugin}})),
        ("b", json!({"tokenFile": "token"})),
    ] {
        sandbox.write("token", "first-token\n");
        proxy.inject(|request| if request.token == "first-token" { Fault::None } else { Fault::Status(401) });
        proxy.log_in_as(&sandbox, user);
        let deploy = sandbox.start_deploy(&[deployment(name, gated())], "-v").until_it_says("readiness probe says");
        sandbox.write("token", "second-token\n");
        proxy.inject(|request| if request.token == "second-token" { Fault::None } else { Fault::Status(401) });
        let renewed = || proxy.count(|request| request.token == "second-token");
        let before = renewed();
        let deploy = deploy.until_it_says("401 Unauthorized");
        wait_until("the new token is used", || renewed() > before);
        sandbox.open_gate(&format!("deploy/{name}"));
        deploy.finish().exits(0).never_says("-token");
    }
    assert_eq!(sandbox.read("runs"), "run\nrun\n");
}

#[test]
#[ignore = "needs a cluster"]
fn a_run_that_fails_midway_lists_what_is_applied_is_never_stable_and_converges() {
    let (sandbox, proxy) = behind_proxy();
    let is_the_real_apply =
        |line: &str| line.starts_with("PATCH") && line.contains("/services/") && !line.contains("dryRun");
    proxy.inject(move |request| if is_the_real_apply(&request.line) { Fault::Status(403) } else { Fault::None });
    let objects = [object("v1", "ServiceAccount", "web"), service("web"), idle_deployment("web")];
    let outcome = sandbox.deploy(&objects, "--run-id half");
    outcome
        .exits(4)
        .says("Applied: serviceaccount/web\n")
        .says("Not applied: service/web, deployment/web\n")
        .says("cannot apply service/web (all.yaml:4)");
    sandbox.run("status --run-id half").exits(4).says("Not applied: service/web, deployment/web");

    proxy.inject(|_| Fault::None);
    sandbox.deploy(&objects, "--run-id half").exits(0).says("serviceaccount/web unchanged");
    sandbox.run("status --run-id half").exits(0);
}

#[test]
#[ignore = "needs a cluster"]
fn an_unrelated_api_group_that_is_down_does_no_harm() {
    let (sandbox, proxy) = behind_proxy();
    let version = json!({"groupVersion": "metrics.example.com/v1", "version": "v1"});
    let groups = json!({"groups": [{"name": "metrics.example.com", "versions": [version]}, {"name": "apps", "versions": [{"groupVersion": "apps/v1", "version": "v1"}]}]});
    proxy.inject(move |request| match &*request.line {
        "GET /apis" => Fault::Body(groups.to_string()),
        line if line.contains("metrics.example.com") => Fault::Status(503),
        _ => Fault::None,
    });
    sandbox.deploy(&[idle_deployment("web")], "--label a=b").exits(0).never_says("Warning");
    sandbox
        .run("status -l a=b")
        .exits(0)
        .says("deployment/web is ready")
        .says("metrics.example.com/v1 is not answering");
}

#[test]
#[ignore = "needs a cluster"]
fn many_workloads_share_watches_and_a_quiet_wait_only_renews_them() {
    let (sandbox, proxy) = behind_proxy();
    let stuck = |index| deployment(&format!("web-{index}"), server("true").with("/resources/requests/cpu", "999"));
    let _deploy = sandbox.start_deploy(&(0..12).map(stuck).collect::<Vec<_>>(), "").until_it_says("Insufficient cpu");
    let watches_of =
        |plural: &str| proxy.count(|request| request.is_watch() && request.line.contains(&format!("/{plural}?")));
    wait_until("every watch has been renewed", || watches_of("events") >= 2);
    let others = proxy.count(|request| !request.is_watch());
    wait_until("they have been renewed again", || watches_of("events") >= 3);
    assert_eq!(proxy.count(|request| !request.is_watch()), others);
    assert!(["deployments", "replicasets", "pods"].into_iter().all(|plural| watches_of(plural) <= 4));
}

#[test]
#[ignore = "needs a cluster"]
fn unchanged_objects_are_read_in_one_list_and_not_dry_run() {
    let (sandbox, proxy) = behind_proxy();
    let objects: Vec<_> = (0..10)
        .flat_map(|index| [idle_deployment(&format!("web-{index}")), service(&format!("web-{index}"))])
        .collect();
    sandbox.deploy(&objects, "").exits(0);
    let dry_runs = || proxy.count(|request| request.line.contains("dryRun"));
    assert_eq!(dry_runs(), 20);
    sandbox.deploy(&objects, "").exits(0);
    assert_eq!(
        (dry_runs(), proxy.count(|request| request.line.starts_with("GET") && request.line.contains("/web-"))),
        (20, 0)
    );
}

#[test]
#[ignore = "needs a cluster"]
fn run_records_are_not_read_with_the_config_maps_unless_one_is_among_the_manifests() {
    let (sandbox, proxy) = behind_proxy();
    let config_map = |name: String| json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}});
    let mut objects: Vec<_> = (0..8).map(|index| config_map(format!("settings-{index}"))).collect();
    sandbox.deploy(&objects, "").exits(0);
    assert_eq!(proxy.count(|request| request.line.contains("labelSelector=%21rollcheck.dev%2Frecord")), 1);

    let record = "rollcheck-run-0123";
    objects.push(
        config_map(format!("staging-{record}")).with("/metadata/labels", json!({"rollcheck.dev/record": record})),
    );
    sandbox.deploy(&objects, "").exits(0);
    sandbox.deploy(&objects, "").exits(0).never_says("created");
}

#[test]
#[ignore = "needs a cluster"]
fn a_log_that_the_kubelet_is_just_replacing_is_asked_for_again() {
    let (sandbox, proxy) = behind_proxy();
    let mut excuses = vec!["unable to retrieve container logs for x", "failed to try resolving symlinks in path y"];
    proxy.inject(move |request| match excuses.pop_if(|_| request.line.contains("/log?")) {
        Some(excuse) => Fault::Body(excuse.into()),
        None => Fault::None,
    });
    let outcome = sandbox.deploy(&[pod("once", container(CRASH)).with("/spec/restartPolicy", "Never")], "");
    outcome.exits(1).says("> fatal: no such table orders").never_says("symlinks");
}

#[test]
#[ignore = "needs a cluster"]
fn a_huge_log_line_does_not_hide_the_last() {
    let (sandbox, proxy) = behind_proxy();
    let once = |name| {
        pod(name, container(&format!("head -c 3000000 /dev/zero | tr '\\0' x; echo; {CRASH}")))
            .with("/spec/restartPolicy", "Never")
    };
    sandbox.deploy(&[once("a")], "").exits(1).says("> fatal: no such table orders");
    // Here the runtime stores a long line as many. One that does not would fill the whole answer with it.
    proxy.inject(
        |request| if request.line.contains("tailLines=100") { Fault::Body("x".repeat(2_000_000)) } else { Fault::None },
    );
    sandbox.deploy(&[once("b")], "").exits(1).says("> fatal: no such table orders");
}

#[test]
#[ignore = "needs a cluster"]
fn a_record_that_others_keep_changing_is_not_hammered() {
    let (sandbox, proxy) = behind_proxy();
    let writes_record = |request: &Request| request.line.starts_with("POST") && request.line.contains("/configmaps");
    proxy.inject(move |request| if writes_record(request) { Fault::Status(409) } else { Fault::None });
    sandbox
        .deploy(&[service("web")], "--grace 0")
        .exits(0)
        .says("the run record cannot be kept")
        .says("service/web created");
    assert!((2..30).contains(&proxy.count(writes_record)), "{} writes", proxy.count(writes_record));
}

#[test]
#[ignore = "needs a cluster"]
fn a_crash_that_the_status_does_not_show_yet_is_learned_from_the_node() {
    let (sandbox, proxy) = behind_proxy();
    let script = format!("touch /tmp/index.html; httpd -p 8080 -h /tmp; {GATE}; {CRASH}");
    let web = [deployment("web", server("true").with("/command/2", script))];
    sandbox.deploy(&web, "--stable-for 0").exits(0);
    // The API server is made to go on showing all as it is now, as it does when a kubelet is slow to report.
    let frozen =
        ["pods", "replicasets", "deployments"].map(|plural| (format!("/{plural}?"), sandbox.get(plural).to_string()));
    let applied = sandbox.get("deploy/web").to_string();
    proxy.inject(move |request| match frozen.iter().find(|(path, _)| request.line.contains(path)) {
        Some(_) if request.is_watch() => Fault::Hang,
        Some((_, list)) => Fault::Body(list.clone()),
        None if request.line.contains("/deployments/web") => Fault::Body(applied.clone()),
        None => Fault::None,
    });
    sandbox.open_gate("deploy/web");
    sandbox.kubectl("wait pod -l app=web --for=jsonpath={.status.containerStatuses[0].restartCount}=1 --timeout=60s");
    let mut status = Running::start(&mut sandbox.rollcheck("status deploy/web --stable-for 20s"));
    wait_until("the node has been asked", || proxy.count(|request| request.line.contains("/log?")) > 0);
    status = status.until_it_says("seems to have stopped");
    status.so_far().never_says("is ready");
}

#[test]
#[ignore = "needs a cluster"]
fn a_kubelet_that_cannot_follow_a_log_or_does_not_answer_fails_nothing() {
    let (sandbox, proxy) = behind_proxy();
    let answer_with = |option: &'static str, fault: fn() -> Fault| {
        proxy.inject(move |request| if request.line.contains(option) { fault() } else { Fault::None })
    };
    answer_with("follow=true", || Fault::Body("failed to create fsnotify watcher: too many open files".into()));
    sandbox.deploy(&[deployment("a", server("true"))], "").exits(0).never_says("stopped");
    answer_with("follow=true", || Fault::Hang);
    sandbox.deploy(&[deployment("c", server("true"))], "").exits(0).never_says("Warning");
    answer_with("/log?", || Fault::refusal(500, "x509: certificate signed by unknown authority"));
    sandbox.deploy(&[deployment("d", server("true"))], "").exits(0).says("does not answer");
    answer_with("/log?", || Fault::refusal(500, "http2: client connection lost"));
    let deploy = sandbox.start_deploy(&[deployment("e", server("true"))], "");
    let asked = || proxy.count(|request| request.line.contains("/pods/e-"));
    wait_until("it has been asked again", || asked() > 2);
    answer_with("/log?", || Fault::None);
    deploy.finish().exits(0).never_says("Warning");
    answer_with("/log?", || Fault::Hang);
    sandbox.deploy(&[deployment("b", server("true"))], "").exits(0).says("does not answer, so its status may be old");
}

#[test]
#[ignore = "needs a cluster"]
fn no_list_behind_a_verdict_may_come_from_a_cache() {
    let (sandbox, proxy) = behind_proxy();
    sandbox.deploy(&[deployment("web", server("true"))], "").exits(0);
    let is_list = |request: &Request| request.line.contains("/pods?") && !request.is_watch();
    assert!(proxy.count(is_list) >= 2);
    assert_eq!(proxy.count(|request| is_list(request) && request.line.contains("resourceVersion")), 0);
}
