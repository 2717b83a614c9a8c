//! Judges custom resources: by their `ready-when` annotation, else by a rule for the kind, else by conventions.
//! The workloads that one owns have a say as well.

mod argo;
mod cert_manager;
mod conventions;
mod external_secrets;
mod flagger;
mod flux;
mod gateway;
mod judge;
mod keda;
mod knative;
mod known;
mod kopf;
mod kserve;
mod owned;
mod reading;
mod resource;
mod rule;
mod silence;
mod workloads;

pub use judge::Custom;
