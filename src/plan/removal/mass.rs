//! Tells a clean-up from a mistake, such as deploying one folder or module in place of all.

use std::collections::{HashMap, HashSet};

use super::{candidate::Candidate, decide::Removal};
use crate::model::{
    Concern, Finding, Identity,
    app::{Choice, Listed},
};

const FEW: usize = 5;

impl Removal {
    /// `inventory` is as the run found it, and `choice` is the run's.
    pub fn mass_deletion(&self, inventory: &[Listed], choice: &Choice) -> Option<Finding> {
        // Each deploy leaves another hook of a generated name behind, so those count on neither side.
        let counts = |candidate: &&Candidate| candidate.live.unpack()["metadata"]["generateName"].is_null();
        let going: Vec<_> = self.going().filter(counts).map(|candidate| &candidate.id).collect();
        let leftovers = self.departures.iter().map(|departure| &departure.candidate).filter(counts);
        let present: HashSet<_> =
            leftovers.map(|candidate| &candidate.id).chain(&self.terms.of_run).map(Identity::from).collect();
        let size = inventory.iter().filter(|listed| present.contains(&listed.identity)).count();

        let other_choices = inventory.iter().filter_map(|listed| Some((&listed.identity, listed.choice.as_ref()?)));
        let other_choices: HashMap<_, _> = other_choices.filter(|(_, earlier)| *earlier != choice).collect();
        let message = if going.len() > FEW && going.len() * 2 > size {
            format!("--prune would delete {} of the app's {size} objects, such as {}", going.len(), going[0])
        } else {
            let (id, earlier) = going.iter().find_map(|id| Some((id, other_choices.get(&Identity::from(*id))?)))?;
            format!("--prune would delete {id}, which was deployed with {earlier}, while this run has {choice}")
        };
        let next_step = "check that these are all of the app's manifests; `rollcheck diff` lists what would go";
        Some(Finding::refusal(Concern::MassDeletion, message, next_step))
    }
}
