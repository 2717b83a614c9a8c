//! All that knows Helm's command line: charts that it renders for rollcheck, and releases that it installs itself.

mod binary;
mod chart;
mod command_line;
mod lookup;
mod output;
mod post_render;
mod release;

pub use binary::{Helm, HelmTarget};
pub use chart::{Audience, Chart, ChartSource, Rendered, is_from_crds};
pub use command_line::{CommandLine, Verb};
pub use output::{objects_in, release_without_values};
pub use post_render::{Edit, POST_RENDER, PostRenderer, post_render};
pub use release::{DryRunError, Release, Upgrades};
