//! Judges custom resources: by their `ready-when` annotation, else by a rule for the kind, else by conventions.

mod argo;
mod cert_manager;
mod conventions;
mod external_secrets;
mod flux;
mod gateway;
mod judge;
mod keda;
mod knative;
mod known;
mod kserve;
mod reading;
mod resource;
mod rule;
mod silence;

pub use judge::Custom;
