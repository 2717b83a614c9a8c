//! The rules, on sequences that tests/sequences/capture recorded from a real cluster.

mod custom;
mod evidence;
mod nodes;
mod properties;
mod replay;
mod sequences;

#[test]
fn every_code_has_a_row_in_the_table_of_causes() {
    let source = include_str!("../code.rs");
    let variants = source.split("pub enum Code {").nth(1).unwrap().split('}').next().unwrap();
    let codes: Vec<_> = variants.split(',').map(str::trim).filter(|code| !code.is_empty()).collect();
    let rows =
        include_str!("../../../docs/causes.md").lines().filter_map(|line| line.strip_prefix("| `")?.split('`').next());
    assert_eq!(rows.collect::<Vec<_>>(), codes);
}
