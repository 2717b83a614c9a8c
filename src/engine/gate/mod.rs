//! Waits for the verdict: feeds what the cluster shows to the trackers, and acts on what they conclude.

mod decision;
mod inquiries;
mod narrator;
mod selector;
mod view;
mod wait;
mod watches;

pub use wait::{Gate, GateSettings};
