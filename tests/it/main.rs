//! Tests of the built binary. Those that need a cluster, kubectl, kustomize or Helm are ignored
//! unless `scripts/test` runs them.

mod access;
mod applying;
mod command_line;
mod complaints;
mod examples;
mod explain;
mod faults;
mod files;
mod hooks;
mod kinds;
mod kubeconfigs;
mod kubectl_parity;
mod own_cluster;
mod released;
mod reports;
mod skaffold;
mod sources;
mod status;
mod support;
mod validating;
