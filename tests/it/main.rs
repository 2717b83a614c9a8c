//! Tests of the built binary. Those that need a cluster, kubectl, kustomize or Helm are ignored
//! unless `scripts/test` runs them.

mod access;
mod admission;
mod applying;
mod certificates;
mod command_line;
mod complaints;
mod diff;
mod doubts;
mod examples;
mod explain;
mod faults;
mod files;
mod gateways;
mod hooks;
mod jobs;
mod kinds;
mod kubeconfigs;
mod kubectl_parity;
mod links;
mod oidc;
mod operators;
mod own_cluster;
mod placeholders;
mod released;
mod reports;
mod restarts;
mod reverts;
mod serving;
mod skaffold;
mod sources;
mod status;
mod support;
mod validating;
