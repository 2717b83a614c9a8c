//! Tests of the built binary. Those that need a cluster, kubectl, kustomize or Helm are ignored
//! unless `scripts/test` runs them.

mod support;
