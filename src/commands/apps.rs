//! What the commands that act on an app share.

use super::{input::Input, session::Session, stop::Stop};
use crate::{
    cluster::Cluster,
    history::AppStore,
    manifests::Settings,
    model::app::{AppId, AppName, Revision},
};

/// An app, and the flags that say where it is.
pub struct Target {
    pub name: AppName,
    pub input: Input,
}

pub async fn open(session: &mut Session, Target { name, input }: &Target) -> Result<(Cluster, AppStore), Stop> {
    let (cluster, namespaces) = input.connect(session, &Settings::default()).await?;
    let id = session.app.insert(AppId { namespace: namespaces.default, name: name.clone() });
    let store = AppStore::read(&cluster, id).await?;
    Ok((cluster, store))
}

pub fn current(store: &AppStore) -> Result<&Revision, Stop> {
    let unknown = || match store.exists() {
        true => Stop::bad_input(format!(
            "{} has been deleted; `{} --dry-run` lists what was kept",
            store.id,
            store.id.command("delete")
        )),
        false => Stop::bad_input(format!("there is no {}; check --app, --namespace and --context", store.id)),
    };
    store.app.current().ok_or_else(unknown)
}
