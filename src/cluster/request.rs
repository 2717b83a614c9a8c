//! The requests that rollcheck makes, in a form that can be sent again. kube builds their paths and bodies.

use std::time::Duration;

use bytes::Bytes;
use http::{HeaderValue, Method, Uri, header};
use k8s_openapi::api::core::v1::{Pod, Service};
use kube::{
    Resource,
    api::{
        ApiResource, DeleteParams, DynamicObject, GetParams, ListParams, LogParams, Patch, PatchParams, PostParams,
        ValidationDirective, WatchParams,
    },
    client::Body,
};
use serde_json::{Value, json};

use super::{error::Error, query::Query};
use crate::model::{ApiKind, HttpTarget, LogSource, ObjectId, Packed, RESTARTED_AT, fields::MANAGER};

/// kube's own media types for metadata do not fall back to the whole object, which some aggregated APIs need.
const METADATA: &str = "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1,application/json";
const METADATA_LIST: &str = "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,application/json";
const JSON: &str = "application/json";
const ANYTHING: &str = "*/*";

#[derive(Clone, Copy, PartialEq)]
pub enum Mode {
    Real,
    DryRun,
}

#[derive(Clone)]
pub struct Request {
    pub(super) method: Method,
    pub(super) uri: Uri,
    accept: &'static str,
    content_type: Option<HeaderValue>,
    body: Bytes,
    pub(super) patience: Option<Duration>,
}

impl From<http::Request<Vec<u8>>> for Request {
    fn from(built: http::Request<Vec<u8>>) -> Self {
        let (mut head, body) = built.into_parts();
        let content_type = head.headers.remove(header::CONTENT_TYPE);
        Self { method: head.method, uri: head.uri, accept: JSON, content_type, body: body.into(), patience: None }
    }
}

fn collection(kind: &ApiKind, namespace: Option<&str>) -> kube::core::Request {
    let resource = ApiResource {
        group: kind.group().into(),
        version: kind.api_version.rsplit('/').next().unwrap_or_default().into(),
        api_version: kind.api_version.clone(),
        kind: kind.kind.clone(),
        plural: kind.plural.clone(),
    };
    kube::core::Request::new(DynamicObject::url_path(&resource, namespace.filter(|_| kind.namespaced)))
}

fn patch_parameters(mode: Mode) -> PatchParams {
    PatchParams { dry_run: mode == Mode::DryRun, field_manager: Some(MANAGER.into()), ..PatchParams::default() }
}

impl Request {
    /// For the discovery documents, which kube reads only through its own client.
    pub(super) fn path(path: &str) -> Result<Self, Error> {
        Ok(http::Request::get(path).body(Vec::new()).map_err(kube::core::request::Error::BuildRequest)?.into())
    }

    pub(super) fn get(kind: &ApiKind, id: &ObjectId) -> Result<Self, Error> {
        Ok(collection(kind, id.namespace.as_deref()).get(&id.name, &GetParams::default())?.into())
    }

    /// `part` says which part of the list, or of what age.
    pub(super) fn list(query: &Query, part: ListParams) -> Result<Self, Error> {
        let parameters =
            ListParams { label_selector: query.labels.clone(), field_selector: query.fields.clone(), ..part };
        let request = Self::from(collection(&query.kind, query.namespace.as_deref()).list(&parameters)?);
        let accept = if query.metadata_only { METADATA_LIST } else { JSON };
        Ok(Self { accept, patience: query.patience, ..request })
    }

    pub(super) fn watch(query: &Query, version: &str, seconds: u32) -> Result<Self, Error> {
        let parameters = WatchParams {
            label_selector: query.labels.clone(),
            field_selector: query.fields.clone(),
            ..WatchParams::default().timeout(seconds)
        };
        Ok(collection(&query.kind, query.namespace.as_deref()).watch(&parameters, version)?.into())
    }

    pub(super) fn log(source: &LogSource, part: LogParams) -> Result<Self, Error> {
        let parameters = LogParams { container: Some(source.container.clone()), ..part };
        let built = collection(&ApiKind::of::<Pod>(), Some(&source.namespace)).logs(&source.pod, &parameters)?;
        Ok(Self { accept: ANYTHING, ..built.into() })
    }

    pub(super) fn proxy(service: &ObjectId, HttpTarget { port, uses_tls, path }: &HttpTarget) -> Result<Self, Error> {
        let services = collection(&ApiKind::of::<Service>(), service.namespace.as_deref()).url_path;
        let scheme = if *uses_tls { "https" } else { "http" };
        Ok(Self {
            accept: ANYTHING,
            ..Self::path(&format!("{services}/{scheme}:{}:{port}/proxy{path}", service.name))?
        })
    }

    /// The manifest is sent as it is, under strict validation, so that no misspelt field is dropped on the way.
    pub fn apply(kind: &ApiKind, id: &ObjectId, manifest: &Packed, force: bool, mode: Mode) -> Result<Self, Error> {
        let parameters =
            PatchParams { force, field_validation: Some(ValidationDirective::Strict), ..patch_parameters(mode) };
        Ok(collection(kind, id.namespace.as_deref()).patch(&id.name, &parameters, &Patch::Apply(manifest))?.into())
    }

    pub fn create(kind: &ApiKind, namespace: Option<&str>, object: &Value, mode: Mode) -> Result<Self, Error> {
        let parameters = PostParams { dry_run: mode == Mode::DryRun, field_manager: Some(MANAGER.into()) };
        let built = collection(kind, namespace).create(&parameters, object.to_string().into())?;
        // kube has strict validation only for patches.
        let strict = Self::path(&format!("{}&fieldValidation=Strict", built.uri()))?;
        Ok(Self { uri: strict.uri, ..built.into() })
    }

    /// For another program's object, so it names no field manager.
    pub fn replace(kind: &ApiKind, id: &ObjectId, object: &Value) -> Result<Self, Error> {
        let shelf = collection(kind, id.namespace.as_deref());
        Ok(shelf.replace(&id.name, &PostParams::default(), object.to_string().into())?.into())
    }

    pub fn patch(kind: &ApiKind, id: &ObjectId, patch: &Patch<Value>, mode: Mode) -> Result<Self, Error> {
        Ok(collection(kind, id.namespace.as_deref()).patch(&id.name, &patch_parameters(mode), patch)?.into())
    }

    /// Does what `kubectl rollout restart` does. A manager of its own keeps the next apply from removing the mark.
    /// `at` is the time to put there, or null to remove it.
    pub fn restart(kind: &ApiKind, id: &ObjectId, at: Value, mode: Mode) -> Result<Self, Error> {
        let patch = Patch::Merge(json!({"spec": {"template": {"metadata": {"annotations": {RESTARTED_AT: at}}}}}));
        let parameters = PatchParams { field_manager: Some(format!("{MANAGER}-restart")), ..patch_parameters(mode) };
        Ok(collection(kind, id.namespace.as_deref()).patch(&id.name, &parameters, &patch)?.into())
    }

    pub fn delete(kind: &ApiKind, id: &ObjectId, parameters: &DeleteParams) -> Result<Self, Error> {
        let request = Self::from(collection(kind, id.namespace.as_deref()).delete(&id.name, parameters)?);
        if !parameters.dry_run {
            return Ok(request);
        }
        // kube says so only in the body, which no log shows and a gateway may drop.
        Ok(Self { uri: Self::path(&format!("{}&dryRun=All", request.uri))?.uri, ..request })
    }

    /// Asks for the object without its spec, status and data.
    pub fn metadata_only(self) -> Self {
        Self { accept: METADATA, ..self }
    }

    /// Gives up after this long, and in silence, because the run can do without the answer.
    pub fn optional(self, patience: Duration) -> Self {
        Self { patience: Some(patience), ..self }
    }

    pub(super) fn is_optional(&self) -> bool {
        self.patience.is_some()
    }

    pub(super) fn wants_json(&self) -> bool {
        self.accept != ANYTHING
    }

    pub(super) fn to_http(&self) -> http::Request<Body> {
        let mut request =
            http::Request::new(if self.body.is_empty() { Body::empty() } else { self.body.clone().into() });
        *request.method_mut() = self.method.clone();
        *request.uri_mut() = self.uri.clone();
        let headers = request.headers_mut();
        headers.insert(header::ACCEPT, HeaderValue::from_static(self.accept));
        headers.insert(header::USER_AGENT, HeaderValue::from_static(concat!("rollcheck/", env!("CARGO_PKG_VERSION"))));
        headers.extend(self.content_type.clone().map(|content_type| (header::CONTENT_TYPE, content_type)));
        request
    }
}
