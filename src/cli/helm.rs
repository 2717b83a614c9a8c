//! Turns `rollcheck helm` into a deploy of one release, on the cluster that Helm's own flags and variables choose.

use std::env;

use clap::ArgMatches;

use super::{
    args::HelmArgs,
    settings::{self, is_typed, non_empty},
};
use crate::{
    cluster::{Connection, Overrides},
    commands::{Deploy, Input},
    manifests::{Sources, helm::CommandLine},
    model::{RunId, Strictness},
    plan::PlanOptions,
    report::{Format, OutputSettings},
};

pub fn output(args: &HelmArgs) -> OutputSettings {
    let has_document = CommandLine::parse(&args.words).is_ok_and(|line| line.document_format().is_some());
    OutputSettings { has_document, ..settings::output(&args.output) }
}

pub fn deploy(args: HelmArgs, matches: &ArgMatches) -> Result<Deploy, String> {
    let line = CommandLine::parse(&args.words)?;
    if line.document_format().is_some() && settings::output(&args.output).format == Format::Json {
        return Err("only one of rollcheck's --output and Helm's can have stdout".into());
    }
    if args.status_check == Some(false) && !line.wait_flags(false).is_empty() {
        return Err("Helm's --wait asks for a verdict, so it does not go with --status-check=false".into());
    }
    let shared = SharedFlags { line: &line, matches };
    let place = args.connection.place;
    let namespace = shared.of(("namespace", place.namespace), "namespace", Some("HELM_NAMESPACE"))?;
    let connection = Connection {
        kubeconfig: shared.of(("kubeconfig", place.kubeconfig), "kubeconfig", None)?.map(Into::into),
        context: shared.of(("context", place.context), "kube-context", Some("HELM_KUBECONTEXT"))?,
        impersonate: shared.of(
            ("impersonate", args.connection.impersonate),
            "kube-as-user",
            Some("HELM_KUBEASUSER"),
        )?,
        overrides: overrides(&line),
    };
    if let Some(name) = &namespace {
        super::values::namespace(name).map_err(|fault| format!("the namespace {fault}"))?;
    }

    let mut waiting = settings::waiting(args.waiting);
    if !is_typed(matches, "deadline") {
        waiting.deadline = line.timeout()?.or(waiting.deadline);
    }
    let rollback_on_failure = args.rollback_on_failure.unwrap_or(false) || line.rolls_back();
    let is_run_id_given = args.run_id.is_some();
    let options = PlanOptions {
        restart_on_config_change: args.care.restart_on_config_change.unwrap_or(false),
        wait: args.status_check,
        preview: args.dry_run.unwrap_or(false) || line.is_set("dry-run"),
        strictness: Strictness { allowed: args.care.allow, strict: args.care.strict.unwrap_or(false) },
        ..PlanOptions::new(args.run_id.unwrap_or_else(RunId::random))
    };
    let sources = Sources { helm: Some(line), namespace, command: "deploy", ..Sources::default() };
    let input = Input { sources, connection };
    Ok(Deploy {
        input,
        waiting,
        options,
        is_run_id_given,
        app: None,
        prune: false,
        rollback_on_failure,
        create_namespace: false,
    })
}

/// Settles what both programs have a flag for.
struct SharedFlags<'a> {
    line: &'a CommandLine,
    matches: &'a ArgMatches,
}

impl SharedFlags<'_> {
    /// `id` and `ours` are rollcheck's flag and its value, and `flag` is Helm's. Flags come before variables, and
    /// Helm's variable before rollcheck's.
    fn of(
        &self,
        (id, ours): (&str, Option<String>),
        flag: &str,
        helms_variable: Option<&str>,
    ) -> Result<Option<String>, String> {
        let ours = non_empty(ours);
        match (self.line.value(flag), ours.as_deref().filter(|_| is_typed(self.matches, id))) {
            (Some(helms), Some(typed)) if helms != typed => {
                Err(format!("Helm's --{flag} says {helms}, and rollcheck's own flag {typed}; give only one"))
            }
            (Some(typed), _) | (None, Some(typed)) => Ok(Some(typed.into())),
            (None, None) => Ok(helms_variable.and_then(variable).or(ours)),
        }
    }
}

fn variable(name: &str) -> Option<String> {
    non_empty(env::var(name).ok())
}

fn overrides(line: &CommandLine) -> Overrides {
    let setting = |flag, name| line.value(flag).map(String::from).or_else(|| variable(name));
    let of_variable = variable("HELM_KUBEASGROUPS").unwrap_or_default();
    let groups = match line.value("kube-as-group") {
        Some(_) => line.values("kube-as-group").map(String::from).collect(),
        None => of_variable.split(',').filter(|group| !group.is_empty()).map(String::from).collect(),
    };
    let is_insecure = variable("HELM_KUBEINSECURE_SKIP_TLS_VERIFY")
        .is_some_and(|value| ["1", "t", "true"].contains(&&*value.to_lowercase()));
    Overrides {
        server: setting("kube-apiserver", "HELM_KUBEAPISERVER"),
        token: setting("kube-token", "HELM_KUBETOKEN").map(Into::into),
        authority: setting("kube-ca-file", "HELM_KUBECAFILE"),
        server_name: setting("kube-tls-server-name", "HELM_KUBETLS_SERVER_NAME"),
        is_insecure: is_insecure || line.is_set("kube-insecure-skip-tls-verify"),
        groups,
    }
}
