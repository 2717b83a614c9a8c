//! Reads when in a deploy an object is applied, from rollcheck's annotations and those of Helm, Argo CD and werf.

use serde::{Deserialize, Serialize};
use serde_json::Value;
use strum::{Display, EnumString};

use super::{
    annotations::{PHASE, WAVE},
    id::ObjectId,
    json::{items, text},
    kinds::Kind,
};

pub const HELM_HOOK: &str = "helm.sh/hook";
const ARGO_HOOK: &str = "argocd.argoproj.io/hook";
/// In order of precedence.
pub const WAVES: [&str; 4] = [WAVE, "argocd.argoproj.io/sync-wave", "werf.io/weight", "helm.sh/hook-weight"];

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Display, EnumString)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Phase {
    Before,
    #[default]
    Main,
    After,
    Verify,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Occasion {
    Install,
    Upgrade,
}

/// A phase, and the only occasion on which it counts, if there is just one.
type Moment = (Phase, Option<Occasion>);

struct Tool {
    /// With its article.
    name: &'static str,
    annotation: &'static str,
    /// An event without a phase is no part of a deploy.
    events: &'static [(&'static str, Option<Moment>)],
}

/// In order of precedence: Argo CD reads Helm's annotation only where its own says nothing.
const TOOLS: [Tool; 2] = [
    Tool {
        name: "an Argo CD",
        annotation: ARGO_HOOK,
        events: &[
            ("PreSync", Some((Phase::Before, None))),
            ("Sync", Some((Phase::Main, None))),
            ("PostSync", Some((Phase::After, None))),
            ("Skip", None),
            ("SyncFail", None),
            ("PreDelete", None),
            ("PostDelete", None),
        ],
    },
    Tool {
        name: "a Helm",
        annotation: HELM_HOOK,
        events: &[
            ("pre-install", Some((Phase::Before, Some(Occasion::Install)))),
            ("pre-upgrade", Some((Phase::Before, Some(Occasion::Upgrade)))),
            ("crd-install", Some((Phase::Before, None))),
            ("post-install", Some((Phase::After, Some(Occasion::Install)))),
            ("post-upgrade", Some((Phase::After, Some(Occasion::Upgrade)))),
            ("pre-delete", None),
            ("post-delete", None),
            ("pre-rollback", None),
            ("post-rollback", None),
            ("test", Some((Phase::Verify, None))),
            ("test-success", Some((Phase::Verify, None))),
            ("test-failure", None),
        ],
    },
];

/// When an object that has a phase is deleted again.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct DeletePolicy {
    pub on_success: bool,
    pub on_failure: bool,
}

/// What an object's annotations say about its phases.
#[derive(Debug, PartialEq)]
pub struct Timing {
    moments: Vec<Moment>,
    /// Such as `a Helm hook for pre-delete`.
    pub description: String,
    /// Whether Helm's annotation decides.
    pub is_helms: bool,
}

impl Timing {
    /// Nothing for an ordinary object.
    pub fn of(object: &Value) -> Option<Self> {
        if let Some(phase) = annotation(object, PHASE).and_then(|phase| phase.parse().ok()) {
            return Some(Self {
                moments: vec![(phase, None)],
                description: format!("part of phase {phase}"),
                is_helms: false,
            });
        }
        TOOLS.iter().find_map(|tool| tool.read(object))
    }

    /// In order, and each once.
    pub fn phases(&self, occasion: Occasion) -> Vec<Phase> {
        let due = self.moments.iter().filter(|(_, only_on)| only_on.is_none_or(|only_on| only_on == occasion));
        let mut phases: Vec<_> = due.map(|(phase, _)| *phase).collect();
        phases.sort_unstable();
        phases.dedup();
        phases
    }

    pub fn depends_on_occasion(&self) -> bool {
        self.phases(Occasion::Install) != self.phases(Occasion::Upgrade)
    }

    pub fn is_ever_deployed(&self) -> bool {
        self.moments.iter().any(|(phase, _)| *phase != Phase::Verify)
    }

    pub fn is_test(&self) -> bool {
        self.moments.iter().any(|(phase, _)| *phase == Phase::Verify)
    }
}

impl Tool {
    fn read(&self, object: &Value) -> Option<Timing> {
        let listed = self.events.iter().filter(|(event, _)| is_listed(object, self.annotation, event));
        let (events, moments): (Vec<_>, Vec<_>) = listed.copied().unzip();
        (!events.is_empty()).then(|| Timing {
            moments: moments.into_iter().flatten().collect(),
            description: format!("{} hook for {}", self.name, events.join(", ")),
            is_helms: self.annotation == HELM_HOOK,
        })
    }
}

impl DeletePolicy {
    pub fn of(object: &Value) -> Self {
        let asks = |of_helm, of_argo| {
            is_listed(object, "helm.sh/hook-delete-policy", of_helm)
                || is_listed(object, "argocd.argoproj.io/hook-delete-policy", of_argo)
        };
        Self { on_success: asks("hook-succeeded", "HookSucceeded"), on_failure: asks("hook-failed", "HookFailed") }
    }

    pub fn is_never(&self) -> bool {
        *self == Self::default()
    }
}

/// The other tools pass over a value that is no integer, and so does this.
pub fn wave_of(object: &Value) -> i64 {
    WAVES.iter().find_map(|key| annotation(object, key)?.parse().ok()).unwrap_or(0)
}

/// Whether it is a Job, or a Pod that is meant to finish. With a phase, that makes it a hook.
pub fn runs_once(object: &Value) -> bool {
    let id = ObjectId::of(object);
    let ends = matches!(text(object, "/spec/restartPolicy"), "Never" | "OnFailure");
    let serves = items(object, "/spec/containers").iter().any(|container| container["readinessProbe"].is_object());
    let is_one_shot_pod = id.is(Kind::Pod) && ends && !serves;
    id.is(Kind::Job) || is_one_shot_pod
}

/// Whether two objects may have one name: if one is for installs and one for upgrades, or they are hooks of two phases.
pub fn take_turns(a: &Value, b: &Value) -> bool {
    let (Some(of_a), Some(of_b)) = (Timing::of(a), Timing::of(b)) else { return false };
    let are_hooks = runs_once(a) && runs_once(b);
    let meet = |occasion| {
        let (phases, others) = (of_a.phases(occasion), of_b.phases(occasion));
        phases.iter().any(|phase| others.iter().any(|other| phase == other || !are_hooks))
    };
    !meet(Occasion::Install) && !meet(Occasion::Upgrade)
}

pub fn annotation<'a>(object: &'a Value, key: &str) -> Option<&'a str> {
    object["metadata"]["annotations"][key].as_str().map(str::trim)
}

fn is_listed(object: &Value, key: &str, word: &str) -> bool {
    annotation(object, key).is_some_and(|list| list.split(',').any(|listed| listed.trim().eq_ignore_ascii_case(word)))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::{Occasion::*, Phase::*, *};

    fn annotated(kind: &str, annotations: Value) -> Value {
        json!({"apiVersion": "v1", "kind": kind, "metadata": {"annotations": annotations}})
    }

    fn phases(annotations: Value) -> Option<[Vec<Phase>; 2]> {
        Timing::of(&annotated("Job", annotations)).map(|timing| [Install, Upgrade].map(|on| timing.phases(on)))
    }

    #[test]
    fn each_event_has_its_phase_on_its_occasion() {
        for (events, on_install, on_upgrade) in [
            ("pre-install", vec![Before], vec![]),
            (" Post-Install , pre-upgrade,pre-rollback", vec![After], vec![Before]),
            ("post-upgrade,pre-upgrade,test", vec![Verify], vec![Before, After, Verify]),
            ("pre-delete,test-failure,unknown", vec![], vec![]),
        ] {
            assert_eq!(phases(json!({HELM_HOOK: events})), Some([on_install, on_upgrade]), "{events}");
        }
        assert_eq!(phases(json!({ARGO_HOOK: "PostSync,SyncFail"})), Some([vec![After], vec![After]]));
        assert_eq!(phases(json!({HELM_HOOK: "pre-instal"})), None);
    }

    #[test]
    fn ours_wins_and_then_argo_cds() {
        let on_install = |annotations| phases(annotations).unwrap()[0].clone();
        assert_eq!(on_install(json!({PHASE: "main", ARGO_HOOK: "Skip", HELM_HOOK: "test"})), [Main]);
        assert_eq!(on_install(json!({ARGO_HOOK: "Skip", HELM_HOOK: "pre-install"})), []);
        assert_eq!(on_install(json!({ARGO_HOOK: "", HELM_HOOK: "pre-install"})), [Before]);

        let wave = |annotations| wave_of(&annotated("Job", annotations));
        assert_eq!(wave(json!({WAVE: "-1", WAVES[1]: "2", WAVES[3]: "3"})), -1);
        assert_eq!(wave(json!({WAVES[1]: " 2 ", WAVES[2]: "3"})), 2);
        assert_eq!(wave(json!({WAVES[1]: "first", WAVES[3]: "+3"})), 3);
    }

    #[test]
    fn a_name_is_shared_only_by_objects_that_never_meet() {
        let share =
            |kind, a, b| take_turns(&annotated(kind, json!({HELM_HOOK: a})), &annotated(kind, json!({HELM_HOOK: b})));
        assert!(share("Secret", "pre-install", "pre-upgrade"));
        assert!(share("Job", "pre-upgrade", "post-upgrade"));
        assert!(!share("Secret", "pre-upgrade", "post-upgrade"));
        assert!(!share("Job", "pre-install,pre-upgrade", "pre-upgrade"));
        assert!(!share("Job", "pre-install", ""));
    }
}
