//! Raises the doubts about objects that Helm or `kubectl create` has made.

use futures::{StreamExt, TryStreamExt, stream};
use indexmap::IndexMap;
use kube::api::Patch;
use serde_json::Value;

use crate::{
    cluster::{CONCURRENCY, Cluster, Error, Mode, Request},
    history::helm::ReleaseHistory,
    model::{Concern, Finding, ReleaseId, fields},
    plan::{
        Change, Plan, before_defaulting,
        left_over::{self, FieldPath},
    },
};

pub async fn doubts(cluster: &Cluster, plan: &Plan) -> Result<Vec<Finding>, Error> {
    let mut doubts = of_live_releases(cluster, plan).await;
    let suspected = own_changes(plan).map(|change| (change, left_over::suspects(change)));
    let confirm = async |(change, mut paths): (&Change, Vec<FieldPath>)| {
        if plan.options.validate {
            drop_defaults(cluster, change, &mut paths).await?;
        }
        Ok::<_, Error>((!paths.is_empty()).then(|| change.own(left_over::doubt(&paths))))
    };
    let confirming = stream::iter(suspected.filter(|(_, paths)| !paths.is_empty())).map(confirm).buffered(CONCURRENCY);
    doubts.extend(confirming.try_collect::<Vec<_>>().await?.into_iter().flatten());
    Ok(doubts.into_iter().map(|doubt| plan.options.strictness.weigh(doubt)).collect())
}

fn own_changes(plan: &Plan) -> impl Iterator<Item = &Change> {
    plan.changes.iter().filter(|change| !change.applied_by_helm && !change.is_invalid)
}

async fn of_live_releases(cluster: &Cluster, plan: &Plan) -> Vec<Finding> {
    let mut by_release: IndexMap<&ReleaseId, Vec<&Change>> = IndexMap::new();
    for change in own_changes(plan) {
        if let Some(release) = change.before.as_ref().and_then(|before| before.release.as_deref()) {
            by_release.entry(release).or_default().push(change);
        }
    }
    let mut doubts = Vec::new();
    for (release, changes) in by_release {
        if !ReleaseHistory::may_be_live(cluster, release).await {
            continue;
        }
        if plan.options.adopt {
            cluster.events().warn(format!(
                "Helm still has {release}, and `helm uninstall` would delete what is adopted. To make Helm forget it: {}",
                ReleaseHistory::command_to_forget(release)
            ));
            continue;
        }
        let message =
            format!("it belongs to Helm's {release}, whose next upgrade may conflict with this deploy or undo it");
        let next_step = "deploy the chart with `rollcheck helm`, or leave Helm with --adopt";
        doubts
            .extend(changes.iter().map(|change| change.own(Finding::doubt(Concern::HelmRelease, &message, next_step))));
    }
    doubts
}

/// Only the server knows all its defaults: they are the values that it puts back. If it will not say, the paths stay.
async fn drop_defaults(cluster: &Cluster, change: &Change, paths: &mut Vec<FieldPath>) -> Result<(), Error> {
    let Some(before) = &change.before else { return Ok(()) };
    let (live, mut stripped) = (before.object.unpack(), before_defaulting(change, before));
    paths.iter().for_each(|path| drop(fields::remove(&mut stripped, &left_over::steps(path))));
    let request =
        Request::patch(&change.kind, &change.id, &Patch::Json(json_patch::diff(&live, &stripped)), Mode::DryRun)?;
    let refilled: Value = match cluster.send_expecting(request, |error| error.rejection().is_some()).await {
        Err(error) if error.rejection().is_some() => return Ok(()),
        reply => reply?.json()?,
    };
    // A default may follow from another field, as a pull policy does from the image, so its value does not count.
    paths.retain(|path| fields::at(&refilled, &left_over::steps(path)).is_none());
    Ok(())
}
