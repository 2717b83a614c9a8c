//! `rollcheck render`: the objects that `deploy` would apply.

use super::{input::Input, session::Session, stop::Stop};
use crate::{
    manifests::Scopes,
    model::{Manifest, ObjectId, RunId, Strictness, run_id},
};

pub struct Render {
    pub input: Input,
    pub run: Option<RunId>,
}

pub async fn run(session: &mut Session, Render { input, run }: Render) -> Result<Vec<Manifest>, Stop> {
    let mut project = input.load(session, &Strictness::default()).await?;
    // The final report would put them on stdout, among the manifests.
    for skipped in std::mem::take(&mut session.skipped) {
        session.events().warn(skipped.to_string());
    }
    let namespaces = input.namespaces(&project.settings, "");
    let scopes = Scopes::of(&project.manifests);
    for manifest in &mut project.manifests {
        match namespaces.of(manifest).map(String::from) {
            _ if !scopes.is_namespaced(manifest) => {}
            Ok(namespace) if namespace.is_empty() => {}
            Ok(namespace) => manifest.object["metadata"]["namespace"] = namespace.into(),
            Err(fault) => {
                project.rejected.push(manifest.origin.error(format!("{}: {fault}", ObjectId::of(&manifest.object))))
            }
        }
        if let Some(run) = &run {
            manifest.object["metadata"]["labels"][run_id::LABEL] = run.as_str().into();
        }
    }
    if project.rejected.is_empty() { Ok(project.manifests) } else { Err(project.rejected.into()) }
}
