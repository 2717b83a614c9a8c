//! `rollcheck history`: an app's revisions.

use std::collections::BTreeSet;

use serde_json::Value;

use super::{
    apps::{self, Target},
    session::Session,
    stop::Stop,
};
use crate::{
    history::AppError,
    model::{ObjectId, text, uses},
    report::{RevisionReport, Verdict},
};

pub async fn run(session: &mut Session, target: Target) -> Result<Verdict, Stop> {
    let (cluster, store) = apps::open(session, &target).await?;
    apps::current(&store)?;
    let (mut revisions, mut earlier_images) = (Vec::new(), BTreeSet::new());
    for revision in &store.app.revisions {
        let mut report = RevisionReport::new(revision);
        match store.read_release(&cluster, revision).await {
            Ok(objects) => {
                session.console.hide_secrets_in(objects.iter());
                let images: BTreeSet<_> = objects.iter().flat_map(images_of).collect();
                let changed: BTreeSet<_> = images.difference(&earlier_images).map(|(_, image)| image.clone()).collect();
                (report.changed_images, earlier_images) = (changed.into_iter().collect(), images);
            }
            Err(error @ AppError::Access { .. }) => return Err(error.into()),
            Err(damage) => report.damage = Some(damage.to_string()),
        }
        revisions.push(report);
    }
    session.history = Some(revisions);
    Ok(Verdict::Stable)
}

/// Each with its workload, since one may move to an image that another has had all along.
fn images_of(object: &Value) -> Vec<(ObjectId, String)> {
    let id = ObjectId::of(object);
    let pod = format!("{}/spec", id.known_kind().facts().template.unwrap_or("/spec/template"));
    let containers = object.pointer(&pod).into_iter().flat_map(uses::containers);
    containers.map(|container| (id.clone(), text(container, "/image").into())).collect()
}
