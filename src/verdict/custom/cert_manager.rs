//! cert-manager's Certificate.

use super::{reading::Reading, resource::CustomResource};
use crate::verdict::{condition::current, scene::Scene};

/// After a failed issuance cert-manager waits for an hour.
pub fn read(_: &mut Scene, CustomResource { object, .. }: &CustomResource) -> Option<Reading> {
    if current(object, "Ready", "True").is_some() {
        return None;
    }
    let issuing = current(object, "Issuing", "False").filter(|issuing| issuing.reason() == "Failed")?;
    Some(Reading::Failed(issuing.to_string()))
}
