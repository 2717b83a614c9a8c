//! Tests of the built binary. Those that need a cluster, kubectl, kustomize or Helm are ignored
//! unless `scripts/test` runs them.

mod files;
mod kubectl_parity;
mod rendered;
mod skaffold;
mod sources;
mod support;
