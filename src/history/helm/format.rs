//! One revision as Helm 3 and 4 store it, and as they print it for `--output json`.

use std::{
    collections::BTreeMap,
    io::{self, Write},
};

use base64::{Engine, engine::general_purpose::STANDARD as BASE64};
use flate2::{Compression, read::GzDecoder, write::GzEncoder};
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::{Value, value::RawValue};
use strum::{Display, EnumString};

#[derive(Clone, Copy, Debug, Default, PartialEq, Display, EnumString)]
#[strum(serialize_all = "kebab-case")]
pub enum Status {
    Deployed,
    Superseded,
    Failed,
    PendingInstall,
    PendingUpgrade,
    PendingRollback,
    Uninstalling,
    Uninstalled,
    #[default]
    Unknown,
}

impl Status {
    pub fn is_pending(self) -> bool {
        matches!(self, Self::PendingInstall | Self::PendingUpgrade | Self::PendingRollback)
    }

    /// Whether a rollback may return to it.
    pub fn is_good(self) -> bool {
        matches!(self, Self::Deployed | Self::Superseded)
    }
}

#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub struct HelmRevision {
    pub name: String,
    /// The objects that are no hooks, as YAML.
    pub manifest: String,
    pub hooks: Vec<HelmHook>,
    config: Value,
    chart: StoredChart,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default)]
struct StoredChart {
    metadata: Value,
    files: Option<Vec<ChartFile>>,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default)]
struct ChartFile {
    name: String,
    /// In base64.
    data: Option<String>,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub struct HelmHook {
    pub name: String,
    pub weight: i64,
    /// Its template.
    pub path: String,
    pub manifest: String,
    pub events: Vec<String>,
    pub last_run: LastRun,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub struct LastRun {
    pub phase: HookPhase,
    /// Helm's clock, so it only tells one run from another.
    pub started_at: Value,
}

#[derive(Clone, Copy, Default, PartialEq, Deserialize)]
pub enum HookPhase {
    Running,
    Succeeded,
    Failed,
    Unknown,
    #[default]
    #[serde(other)]
    NotRun,
}

impl HelmRevision {
    /// From the text under the key `release`.
    pub(super) fn decode(text: &[u8]) -> io::Result<Self> {
        unpack(text)
    }

    /// Those that the user gave.
    pub fn values(&self) -> serde_json::Map<String, Value> {
        self.config.as_object().cloned().unwrap_or_default()
    }

    pub fn chart_version(&self) -> &str {
        self.chart.metadata["version"].as_str().unwrap_or_default()
    }

    /// Whether it is known to have ended before Helm applied any of its other objects.
    pub fn has_stopped_at_pre_hook(&self) -> bool {
        self.hooks.iter().any(|hook| {
            let may_come_after = hook.events.iter().any(|event| !event.starts_with("pre-"));
            matches!(hook.last_run.phase, HookPhase::Running | HookPhase::Failed) && !may_come_after
        })
    }

    /// The name and text of each file in the chart's `crds/`. Helm leaves those of its dependencies out.
    pub fn definition_files(&self) -> impl Iterator<Item = (&str, String)> {
        let is_manifest = |name: &str| [".yaml", ".yml", ".json"].iter().any(|end| name.ends_with(end));
        let files = self.chart.files.iter().flatten();
        files
            .filter(move |file| file.name.starts_with("crds/") && is_manifest(&file.name))
            .filter_map(|file| Some((&*file.name, file.text()?)))
    }
}

impl ChartFile {
    fn text(&self) -> Option<String> {
        String::from_utf8(BASE64.decode(self.data.as_ref()?).ok()?).ok()
    }
}

impl HelmHook {
    pub fn is_for(&self, event: &str) -> bool {
        self.events.iter().any(|own| own == event)
    }

    pub fn has_started(&self) -> bool {
        self.last_run.phase != HookPhase::NotRun
    }
}

/// The stored text with another status. All but its `info` stays byte for byte as Helm wrote it.
pub(super) fn with_status(text: &[u8], status: Status, description: Option<&str>) -> io::Result<String> {
    let mut members: BTreeMap<String, Box<RawValue>> = unpack(text)?;
    let mut info: serde_json::Map<_, _> = serde_json::from_str(members.get("info").map_or("{}", |info| info.get()))?;
    info.insert("status".into(), status.to_string().into());
    info.extend(description.map(|description| ("description".into(), description.into())));
    members.insert("info".into(), serde_json::value::to_raw_value(&info)?);

    let mut packer = GzEncoder::new(Vec::new(), Compression::best());
    packer.write_all(&serde_json::to_vec(&members)?)?;
    Ok(BASE64.encode(packer.finish()?))
}

fn unpack<T: DeserializeOwned>(text: &[u8]) -> io::Result<T> {
    let packed = BASE64.decode(text).map_err(io::Error::other)?;
    Ok(serde_json::from_str(&io::read_to_string(GzDecoder::new(&packed[..]))?)?)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn stored(json: &str) -> String {
        let mut packer = GzEncoder::new(Vec::new(), Compression::fast());
        packer.write_all(json.as_bytes()).unwrap();
        BASE64.encode(packer.finish().unwrap())
    }

    #[test]
    fn a_new_status_changes_nothing_else() {
        let config = r#"{"big":12345678901234567890123,"ratio":0.30000000000000004,"z":1,"a":"\u003c"}"#;
        let json = format!(r#"{{"config":{config},"future":[1],"info":{{"notes":"hi","status":"deployed"}}}}"#);
        let changed = with_status(stored(&json).as_bytes(), Status::Failed, Some("why")).unwrap();

        let members: BTreeMap<String, Box<RawValue>> = unpack(changed.as_bytes()).unwrap();
        assert_eq!((members["config"].get(), members["future"].get()), (config, "[1]"));
        assert_eq!(members["info"].get(), r#"{"description":"why","notes":"hi","status":"failed"}"#);
    }

    #[test]
    fn a_hook_that_has_not_run_has_an_empty_phase() {
        let json = r#"{"chart":{"files":null},"hooks":[{"last_run":{"phase":""}},{"last_run":{"phase":"Running"}}]}"#;
        let hooks = HelmRevision::decode(stored(json).as_bytes()).unwrap().hooks;
        assert!(hooks.iter().map(|hook| hook.last_run.phase).eq([HookPhase::NotRun, HookPhase::Running]));
    }
}
