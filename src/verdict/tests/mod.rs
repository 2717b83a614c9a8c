//! The rules, on sequences that tests/sequences/capture recorded from a real cluster.

mod custom;
mod evidence;
mod holds;
mod liveness;
mod nodes;
mod owned;
mod properties;
mod replay;
mod sequences;
mod settling;

use strum::VariantNames;

use super::Code;

#[test]
fn every_code_has_a_row_in_the_table_of_causes() {
    let rows =
        include_str!("../../../docs/causes.md").lines().filter_map(|line| line.strip_prefix("| `")?.split('`').next());
    assert_eq!(rows.collect::<Vec<_>>(), Code::VARIANTS);
}
