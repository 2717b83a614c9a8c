//! Expands the templates in one config's values.

use super::{config::Config, variables::Variables};
use crate::model::InputError;

#[derive(Clone, Copy)]
pub struct Expander<'a> {
    pub config: &'a Config,
    pub variables: &'a Variables,
}

impl Expander<'_> {
    /// `key` is where the template is written, for the line of an error.
    pub fn text(&self, template: &str, key: &str) -> Result<String, InputError> {
        self.variables.expand(template).map_err(|message| self.config.error(key, message))
    }

    /// `None` if that leaves nothing.
    pub fn optional(&self, template: &str, key: &str) -> Result<Option<String>, InputError> {
        Ok(Some(self.text(template, key)?).filter(|text| !text.is_empty()))
    }

    pub fn default_namespace(&self) -> Result<Option<String>, InputError> {
        const KUSTOMIZE_KEY: &str = "deploy.kustomize.defaultNamespace";
        let deploy = &self.config.spec.deploy;
        let of_kubectl = self.optional(&deploy.kubectl.default_namespace, "deploy.kubectl.defaultNamespace")?;
        let of_kustomize = match &deploy.kustomize {
            Some(kustomize) => self.optional(&kustomize.default_namespace, KUSTOMIZE_KEY)?,
            None => None,
        };
        match (of_kubectl, of_kustomize) {
            (Some(one), Some(other)) if one != other => {
                let message = "deploy.kubectl and deploy.kustomize must have the same defaultNamespace";
                Err(self.config.error(KUSTOMIZE_KEY, message))
            }
            (one, other) => Ok(one.or(other)),
        }
    }
}
