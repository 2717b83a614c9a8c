//! All that the graph shows, and how a plan takes that in.

use std::collections::BTreeMap;

use super::{
    budgets, canaries, checks,
    graph::Graph,
    needs,
    readers::{self, Impact, Reader, Response},
    routes, scalers, selectors,
};
use crate::{
    model::{Concern, Finding, OWED_RESTARTS, Packed, Severity},
    plan::{
        draft::Plan,
        duty::{Duty, FollowUp},
    },
};

pub struct Survey {
    findings: Vec<Finding>,
    readers: Vec<Reader>,
    follow_ups: Vec<FollowUp>,
    /// The restarts to note on each ConfigMap or Secret, by its position in the plan.
    debts: BTreeMap<usize, Vec<String>>,
}

impl Survey {
    /// It stands only if the graph then wants nothing more to be read.
    pub fn of(graph: &Graph, plan: &Plan) -> Self {
        let impacts = readers::find(graph, plan.options.restart_on_config_change);
        let mut faults = selectors::faults(graph);
        faults.extend(routes::faults(graph));
        faults.extend(needs::faults(graph));
        faults.extend(scalers::faults(graph));
        faults.extend(budgets::faults(graph));
        faults.extend(impacts.iter().filter_map(Impact::fault));
        let mut findings: Vec<_> = faults.into_iter().filter_map(|fault| fault.into_finding(plan)).collect();
        findings.sort_by(|a, b| (&a.origin, &a.message).cmp(&(&b.origin, &b.message)));
        findings.dedup();

        let readers: Vec<_> = impacts.iter().map(Impact::to_reader).collect();
        let mut follow_ups: Vec<_> = impacts.iter().filter_map(follow_up).collect();
        follow_ups.extend(checks::follow_ups(graph, &impacts));
        follow_ups.extend(scalers::follow_ups(graph));
        let analysed = impacts.iter().filter(|impact| impact.response == Response::Analysis);
        follow_ups.extend(canaries::follow_ups(graph, &analysed.map(|impact| &impact.workload.id).collect()));
        Self { findings, readers, follow_ups, debts: debts(&impacts) }
    }
}

fn follow_up(impact: &Impact) -> Option<FollowUp> {
    let from = impact.fingerprint.into();
    let duty = match impact.response {
        Response::Restart => Duty::Restart { from, config: impact.config.id.clone() },
        Response::Reloader => Duty::AwaitReloader { from },
        Response::NewTemplate | Response::Analysis | Response::Nothing => return None,
    };
    Some(impact.workload.follow_up(duty))
}

fn debts(impacts: &[Impact]) -> BTreeMap<usize, Vec<String>> {
    let mut debts: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for impact in impacts.iter().filter(|impact| impact.response == Response::Restart) {
        if let Some(position) = impact.config.position {
            debts.entry(position).or_default().push(readers::debt_of(&impact.workload.id, impact.fingerprint));
        }
    }
    debts
}

impl Plan {
    pub fn link(&mut self, mut survey: Survey) {
        if self.options.goes_back() {
            // It replaces only the pods that started with the bad configuration, and nothing may stand in its way.
            survey.follow_ups.retain(|follow_up| !matches!(follow_up.duty, Duty::Restart { .. }));
            survey.debts.clear();
            survey.findings.retain(|finding| finding.concern == Concern::BrokenLink);
            survey.findings.iter_mut().for_each(|finding| finding.severity = Severity::Doubt);
        }
        // An invalid or misplaced object is an end that the graph cannot read, so what it finds may not be so.
        if self.errors.is_empty() {
            self.findings.extend(survey.findings);
        }
        let put_off = survey.follow_ups.iter().filter(|follow_up| matches!(follow_up.duty, Duty::CheckAfter(_)));
        self.checks_put_off = put_off.map(|follow_up| follow_up.id.clone()).collect();
        (self.readers, self.follow_ups) = (survey.readers, survey.follow_ups);
        for (position, debts) in survey.debts {
            let change = &mut self.changes[position];
            let mut manifest = change.manifest.unpack();
            manifest["metadata"]["annotations"][OWED_RESTARTS] = debts.join(",").into();
            change.manifest = Packed::new(&manifest);
        }
    }
}
