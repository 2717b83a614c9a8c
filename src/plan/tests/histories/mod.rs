//! Random histories of two apps in one namespace, played through the pure plan against a model of the cluster.

mod deleting;
mod restoring;
mod world;

use proptest::test_runner::{Config, RngSeed};

fn config() -> Config {
    Config {
        cases: 300,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        max_shrink_iters: 500,
        ..Config::default()
    }
}
