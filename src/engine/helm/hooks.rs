//! Follows a revision's hooks by what Helm notes of them. Nothing here does I/O.

use serde_json::Value;

use crate::{
    history::helm::{HelmHook, HookPhase},
    plan::Placed,
};

/// Those that are due, in the order in which Helm runs them.
#[derive(Default)]
pub struct Hooks(Vec<Hook>);

pub struct Hook {
    /// Into the revision's hooks.
    index: usize,
    is_before: bool,
    is_after: bool,
    /// Its Job or Pod. Helm waits for no other kind.
    pub task: Option<Placed>,
    pub phase: HookPhase,
    started_at: Value,
    /// How often Helm has started it, and for how many of those its task has been found.
    runs: usize,
    found: usize,
}

impl Hooks {
    /// `tasks` has one entry for each of the `stored` hooks. A rollback copies those of its `target`, with their last runs.
    pub fn new(
        stored: &[HelmHook],
        tasks: Vec<Option<Placed>>,
        [pre, post]: &[String; 2],
        target: &[HelmHook],
    ) -> Self {
        let hook = |(index, task): (usize, _)| Hook {
            index,
            is_before: stored[index].is_for(pre),
            is_after: stored[index].is_for(post),
            task,
            phase: HookPhase::NotRun,
            started_at: target.get(index).map(|copied| copied.last_run.started_at.clone()).unwrap_or_default(),
            runs: 0,
            found: 0,
        };
        let mut due: Vec<_> =
            tasks.into_iter().enumerate().map(hook).filter(|hook| hook.is_before || hook.is_after).collect();
        due.sort_by_key(|hook| (!hook.is_before, stored[hook.index].weight, &stored[hook.index].name));
        let mut hooks = Self(due);
        hooks.note(stored);
        hooks
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Takes the revision's hooks as Helm has last written them.
    pub fn note(&mut self, stored: &[HelmHook]) {
        for hook in &mut self.0 {
            let Some(run) = stored.get(hook.index).map(|stored| &stored.last_run) else { continue };
            if run.phase != HookPhase::NotRun && run.started_at != hook.started_at {
                (hook.started_at, hook.runs) = (run.started_at.clone(), hook.runs + 1);
            }
            if hook.runs > 0 {
                hook.phase = run.phase;
            }
        }
    }

    /// Those that have started, and whose task has yet to be found.
    pub fn unfound(&mut self) -> impl Iterator<Item = &mut Hook> {
        self.0.iter_mut().filter(|hook| hook.task.is_some() && hook.found < hook.runs)
    }

    pub fn have_all_pre_hooks_started(&self) -> bool {
        let has_started = |hook: &Hook| hook.runs > 0 && (hook.task.is_none() || hook.found > 0);
        self.0.iter().filter(|hook| hook.is_before).all(has_started)
    }

    pub fn has_a_post_hook_started(&self) -> bool {
        self.0.iter().any(|hook| hook.is_after && hook.runs > usize::from(hook.is_before))
    }

    pub fn has_any_failed(&self) -> bool {
        self.0.iter().any(|hook| hook.phase == HookPhase::Failed)
    }
}

impl Hook {
    pub fn note_found(&mut self) {
        self.found = self.runs;
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn stored(events: &[&str], phase: &str, started_at: &str) -> Vec<HelmHook> {
        serde_json::from_value(json!([{"events": events, "last_run": {"phase": phase, "started_at": started_at}}]))
            .unwrap()
    }

    fn hooks(action: &str, stored: &[HelmHook], target: &[HelmHook]) -> Hooks {
        Hooks::new(stored, vec![None], &["pre", "post"].map(|when| format!("{when}-{action}")), target)
    }

    #[test]
    fn a_hook_for_both_events_is_a_post_hook_only_the_second_time() {
        let events = ["pre-upgrade", "post-upgrade"];
        let mut hooks = hooks("upgrade", &stored(&events, "", ""), &[]);
        assert!(!hooks.have_all_pre_hooks_started());
        for (phase, started_at, is_post) in [("Running", "1", false), ("Succeeded", "1", false), ("Running", "2", true)]
        {
            hooks.note(&stored(&events, phase, started_at));
            assert_eq!((hooks.have_all_pre_hooks_started(), hooks.has_a_post_hook_started()), (true, is_post));
        }
    }

    #[test]
    fn a_run_that_a_rollback_has_copied_is_none() {
        let copied = stored(&["post-upgrade", "post-rollback"], "Failed", "1");
        let hooks = hooks("rollback", &copied, &copied);
        assert!(!hooks.has_a_post_hook_started() && !hooks.has_any_failed());
    }
}
