//! The stored form of an app. docs/apps-format.md describes it, and every later release must be able to read it.

use std::io::{Read, Write};

use base64::{Engine, engine::general_purpose::STANDARD as BASE64};
use flate2::{Compression, read::GzDecoder, write::GzEncoder};
use ring::digest::{SHA256, digest};
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::{Value, json};

use super::error::AppError;
use crate::{
    history::hex,
    model::{
        Packed, RunId,
        app::{App, AppId, HISTORY_LABEL, Revision, StoredRelease},
        text,
    },
};

const VERSION: u32 = 1;
/// A Secret holds 1 MiB.
const PART_BYTES: usize = 900_000;

#[derive(Serialize, Deserialize)]
struct Versioned<T> {
    version: u32,
    #[serde(flatten)]
    content: T,
}

#[derive(Serialize, Deserialize)]
struct Manifests<T> {
    objects: T,
}

/// A release that has yet to be stored.
pub struct PackedRelease {
    pub release: StoredRelease,
    compressed: Vec<u8>,
}

/// The Secret that has the inventory and the list of revisions.
pub fn head_name(app: &AppId) -> String {
    format!("rollcheck-app.{}", app.name)
}

/// Whether a name in a head is that of one of the app's own parts. No other Secret is ever read or deleted by it.
pub fn is_part_name(app: &AppId, name: &str) -> bool {
    name.strip_prefix(&format!("{}.", head_name(app)))
        .is_some_and(|rest| rest.chars().all(|c| c.is_ascii_hexdigit() || c == '-'))
}

pub fn head(id: &AppId, app: &App) -> Value {
    secret(id, &head_name(id), &compress(&to_json(app)))
}

pub fn read_head(id: &AppId, secret: &Value) -> Result<App, AppError> {
    let damaged = || AppError::DamagedInventory { app: id.clone(), secret: head_name(id) };
    let json = bytes_of(secret).and_then(|bytes| decompress(&bytes)).ok_or_else(damaged)?;
    from_json(&json, &head_name(id))?.ok_or_else(damaged)
}

impl PackedRelease {
    pub fn new(app: &AppId, objects: &[Packed]) -> Self {
        let json = to_json(&Manifests { objects });
        let (compressed, token) = (compress(&json), RunId::random());
        let name = |index| format!("{}.{}-{index}", head_name(app), &token.as_str()[..8]);
        let parts = (0..compressed.len().div_ceil(PART_BYTES)).map(name).collect();
        Self { release: StoredRelease { digest: digest_of(&json), parts }, compressed }
    }

    pub fn secrets(&self, app: &AppId) -> impl Iterator<Item = Value> {
        self.release.parts.iter().zip(self.compressed.chunks(PART_BYTES)).map(|(name, bytes)| secret(app, name, bytes))
    }
}

/// `parts` are the revision's Secrets, in order.
pub fn read_release(revision: &Revision, parts: &[Value]) -> Result<Vec<Value>, AppError> {
    let names = revision.release.parts.join(" or secret/");
    let damaged = || AppError::DamagedRevision { number: revision.number, secret: names.clone() };
    let bytes = parts.iter().map(bytes_of).collect::<Option<Vec<_>>>().ok_or_else(damaged)?;
    let json =
        decompress(&bytes.concat()).filter(|json| digest_of(json) == revision.release.digest).ok_or_else(damaged)?;
    let manifests: Manifests<Vec<Value>> = from_json(&json, &names)?.ok_or_else(damaged)?;
    Ok(manifests.objects)
}

fn secret(app: &AppId, name: &str, bytes: &[u8]) -> Value {
    json!({
        "apiVersion": "v1",
        "kind": "Secret",
        "metadata": {"name": name, "labels": {HISTORY_LABEL: app.name}},
        "type": "rollcheck.dev/app",
        "data": {"gzip": BASE64.encode(bytes)},
    })
}

fn bytes_of(secret: &Value) -> Option<Vec<u8>> {
    BASE64.decode(text(secret, "/data/gzip")).ok()
}

fn to_json(content: &impl Serialize) -> Vec<u8> {
    serde_json::to_vec(&Versioned { version: VERSION, content }).expect("these types have only strings as keys")
}

/// Nothing if it is damaged.
fn from_json<T: DeserializeOwned>(json: &[u8], secret: &str) -> Result<Option<T>, AppError> {
    #[derive(Deserialize)]
    struct OnlyVersion {
        version: u32,
    }
    match serde_json::from_slice(json) {
        Ok(OnlyVersion { version }) if version > VERSION => Err(AppError::TooNew { secret: secret.into() }),
        Ok(_) => Ok(serde_json::from_slice(json).ok()),
        Err(_) => Ok(None),
    }
}

fn digest_of(json: &[u8]) -> String {
    hex(digest(&SHA256, json).as_ref())
}

fn compress(json: &[u8]) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::default());
    encoder.write_all(json).and_then(|()| encoder.finish()).expect("writing to memory cannot fail")
}

fn decompress(bytes: &[u8]) -> Option<Vec<u8>> {
    let mut json = Vec::new();
    GzDecoder::new(bytes).read_to_end(&mut json).ok().map(|_| json)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::{Identity, app::Listed, items};

    fn shop() -> AppId {
        AppId { namespace: "shop".into(), name: "shop".parse().unwrap() }
    }

    fn stored(name: &str) -> Value {
        let all: Value = serde_json::from_str(include_str!("../../../tests/released/app-1/secrets.json")).unwrap();
        items(&all, "/items").iter().find(|secret| secret["metadata"]["name"] == name).unwrap().clone()
    }

    fn json_in(secret: &Value) -> Value {
        serde_json::from_slice(&decompress(&bytes_of(secret).unwrap()).unwrap()).unwrap()
    }

    #[test]
    fn a_stored_app_of_version_1_opens_whole_and_is_written_the_same() {
        let stored_head = stored(&head_name(&shop()));
        let app = read_head(&shop(), &stored_head).unwrap();
        assert_eq!(json_in(&head(&shop(), &app)), json_in(&stored_head));
        for revision in &app.revisions {
            let objects = read_release(revision, &[stored(&revision.release.parts[0])]).unwrap();
            let packed = PackedRelease::new(&shop(), &Vec::from_iter(objects.iter().map(Packed::new)));
            assert_eq!((objects.len(), &packed.release.digest), (2, &revision.release.digest));
        }
    }

    #[test]
    fn a_later_version_and_another_revisions_part_are_not_taken_for_what_is_wanted() {
        let later = secret(&shop(), "any", &compress(br#"{"version": 2, "inventory": "other"}"#));
        assert!(matches!(read_head(&shop(), &later), Err(AppError::TooNew { .. })));
        let revisions = read_head(&shop(), &stored(&head_name(&shop()))).unwrap().revisions;
        let swapped = read_release(&revisions[0], &[stored(&revisions[1].release.parts[0])]);
        assert!(matches!(swapped, Err(AppError::DamagedRevision { number: 1, .. })));
    }

    #[test]
    fn only_the_apps_own_secrets_pass_for_its_parts() {
        let names = ["rollcheck-app.shop.0a1b2c3d-0", "rollcheck-app.shop", "rollcheck-app.shop-2.0a1b2c3d-0", "login"];
        assert_eq!(names.map(|name| is_part_name(&shop(), name)), [true, false, false, false]);
    }

    #[test]
    fn an_inventory_of_25_000_objects_fits_into_the_head() {
        let random = |number: usize| digest_of(&number.to_le_bytes());
        let listed = |number| {
            let name = format!("component-{}", &random(number)[32..42]);
            let identity =
                Identity { group: "apps".into(), kind: "Deployment".into(), namespace: Some("shop".into()), name };
            Listed { uid: Some(random(number)[..32].into()), ..Listed::new(identity, false) }
        };
        let app = App { inventory: (0..25_000).map(listed).collect(), ..App::default() };
        assert!(bytes_of(&head(&shop(), &app)).unwrap().len() < 1 << 20);
    }
}
