//! Reads the commands that configs run on this machine before and after a deploy.

use super::{config::Config, spec::HookSpec};
use crate::manifests::{HostHook, HostHooks, reader::Reader};

pub fn read(reader: &mut Reader, configs: &[Config]) -> HostHooks {
    let mut hooks = HostHooks::default();
    for config in configs {
        let deploy = &config.spec.deploy;
        let deployers = [
            ("helm", deploy.helm.as_ref().map(|helm| &helm.hooks)),
            ("kubectl", Some(&deploy.kubectl.hooks)),
            ("kustomize", deploy.kustomize.as_ref().map(|kustomize| &kustomize.hooks)),
        ];
        for (deployer, section) in deployers {
            let Some(section) = section else { continue };
            let key = |when| format!("deploy.{deployer}.hooks.{when}");
            hooks.before.extend(for_this_system(reader, config, &section.before, &key("before")));
            hooks.after.extend(for_this_system(reader, config, &section.after, &key("after")));
        }
    }
    hooks
}

fn for_this_system(reader: &mut Reader, config: &Config, specs: &[HookSpec], key: &str) -> Vec<HostHook> {
    let system = if cfg!(target_os = "macos") { "darwin" } else { std::env::consts::OS };
    let mut hooks = Vec::new();
    for (index, HookSpec { host }) in specs.iter().enumerate() {
        let origin = config.lines.of(&format!("{key}.{index}"));
        let Some((program, arguments)) = host.command.split_first() else {
            reader.errors.push(origin.error("this hook needs a host with a command"));
            continue;
        };
        if host.os.is_empty() || host.os.iter().any(|name| name == system) {
            let folder = (!host.dir.is_empty()).then(|| config.base.join(&host.dir));
            hooks.push(HostHook { origin, program: program.clone(), arguments: arguments.to_vec(), folder });
        }
    }
    hooks
}
