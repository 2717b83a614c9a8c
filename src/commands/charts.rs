//! Renders the charts of `manifests.helm`: for the cluster, or for `render` without one.

use std::collections::HashSet;

use super::{
    input::{Input, read},
    session::Session,
    stop::Stop,
};
use crate::{
    cluster::{Cluster, Error},
    engine,
    manifests::{
        Gathered,
        helm::{Audience, Chart, Helm, HelmTarget, Rendered},
    },
    model::{
        self, InputError, Manifest, Skipped, text,
        timing::{Occasion, Timing},
    },
    plan::Namespaces,
};

pub async fn add_to(gathered: &mut Gathered, session: &Session, input: &Input) -> Result<(), Stop> {
    let is_offline = input.sources.command == "render";
    let mut charts = std::mem::take(&mut gathered.extras.charts);
    if is_offline {
        charts.extend(gathered.extras.releases.drain(..).filter_map(|release| release.chart));
        charts.sort_by_key(|chart| chart.position);
    }
    for chart in charts.clone() {
        read(&session.budget, move || Ok(chart.prepare())).await?.unwrap_or_else(|error| gathered.add_error(error));
    }
    if charts.is_empty() || gathered.has_errors() {
        return Ok(());
    }
    if is_offline {
        add_offline(gathered, session, input, &charts).await
    } else {
        add_for_cluster(gathered, session, input, &charts).await
    }
}

async fn add_offline(gathered: &mut Gathered, session: &Session, input: &Input, charts: &[Chart]) -> Result<(), Stop> {
    let target = HelmTarget {
        context: input.connection.context.clone().or(gathered.extras.settings.kube_context.clone()),
        kubeconfig: input.connection.kubeconfig.clone(),
        follows_variables: true,
        ..HelmTarget::default()
    };
    for chart in charts {
        gathered.add(chart, render(session, chart, Audience::Offline(target.clone())).await?);
    }
    Ok(())
}

async fn add_for_cluster(
    gathered: &mut Gathered,
    session: &Session,
    input: &Input,
    charts: &[Chart],
) -> Result<(), Stop> {
    let (cluster, namespaces) = input.connect(session, &gathered.extras.settings).await?;
    let helm = find_helm(session, input, &cluster).await?.in_namespace(&namespaces.default);
    for chart in charts {
        let mut rendered = for_cluster(session, &cluster, &helm, chart).await?;
        if input.sources.already_applied {
            rendered.definitions.clear();
        }
        gathered.add(chart, rendered);
    }
    Ok(())
}

/// A Helm that works on this cluster, and as the same user.
pub async fn find_helm(session: &Session, input: &Input, cluster: &Cluster) -> Result<Helm, Stop> {
    let target = HelmTarget {
        namespace: None,
        context: cluster.context().map(Into::into),
        kubeconfig: input.connection.kubeconfig.clone(),
        user: input.connection.impersonate.clone(),
        follows_variables: input.sources.helm.is_some(),
    };
    read(&session.budget, move || Helm::find(target).map_err(|fault| vec![InputError::general(fault)])).await
}

/// It is an upgrade if any of the chart's objects exists. A chart may generate a password only on an install.
pub async fn for_cluster(session: &Session, cluster: &Cluster, helm: &Helm, chart: &Chart) -> Result<Rendered, Stop> {
    let mut rendered = render(session, chart, Audience::Cluster(helm.clone(), Occasion::Install)).await?;
    let namespace = helm.target.namespace.as_deref().unwrap_or(cluster.context_namespace());
    if does_any_exist(cluster, rendered.objects(), namespace).await? {
        let of_install = rendered;
        rendered = render(session, chart, Audience::Cluster(helm.clone(), Occasion::Upgrade)).await?;
        rendered.skipped = hooks_only_of_install(of_install.objects(), rendered.objects());
    }
    for manifest in std::mem::take(&mut rendered.definitions) {
        if is_served(cluster, &manifest).await? {
            rendered.skipped.push(Skipped { manifest, reason: "a definition under crds/ that the cluster has".into() });
        } else {
            rendered.definitions.push(manifest);
        }
    }
    Ok(rendered)
}

/// Helm never deletes a hook for having left the chart. These count as skipped, so that they are not pruned either.
fn hooks_only_of_install(of_install: &[Manifest], of_upgrade: &[Manifest]) -> Vec<Skipped> {
    let titles: HashSet<_> = of_upgrade.iter().map(Manifest::title).collect();
    let is_lost_hook =
        |manifest: &&Manifest| Timing::of(&manifest.object).is_some() && !titles.contains(&manifest.title());
    let reason = "a hook that the chart has only on an install";
    of_install
        .iter()
        .filter(is_lost_hook)
        .map(|hook| Skipped { manifest: hook.clone(), reason: reason.into() })
        .collect()
}

async fn render(session: &Session, chart: &Chart, audience: Audience) -> Result<Rendered, Stop> {
    let chart = chart.clone();
    read(&session.budget, move || Ok(chart.render(&audience))).await
}

/// It goes by discovery, which any account may use.
pub async fn is_served(cluster: &Cluster, definition: &Manifest) -> Result<bool, Error> {
    let (group, kind) = (text(&definition.object, "/spec/group"), text(&definition.object, "/spec/names/kind"));
    Ok(cluster.kind_in_group(group, kind).await?.is_some())
}

/// Hooks do not count, since they can be left from an install that has failed.
async fn does_any_exist(cluster: &Cluster, objects: &[Manifest], namespace: &str) -> Result<bool, Error> {
    let is_lasting = |manifest: &&Manifest| manifest.name().is_some() && Timing::of(&manifest.object).is_none();
    let is_built_in = |manifest: &&Manifest| model::is_built_in(manifest.group());
    let mut lasting: Vec<_> = objects.iter().filter(is_lasting).cloned().collect();
    // Looking for a custom kind that is yet to be defined takes a while.
    if lasting.iter().any(|manifest| is_built_in(&manifest) && manifest.known_kind().facts().namespaced) {
        lasting.retain(|manifest| is_built_in(&manifest));
    }
    let (placed, _) = engine::place(cluster, lasting, &Namespaces::defaulting_to(namespace)).await?;
    let namespaced = placed.iter().filter(|object| object.kind.namespaced);
    let wanted: Vec<_> = namespaced.map(|object| (&object.kind, &object.id)).collect();
    let mut exists = false;
    cluster.read_each(&wanted, |_, _| exists = true).await?;
    Ok(exists)
}
