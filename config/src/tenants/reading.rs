//! Reads the `klamm.tenant.` keys. It never fails: a fault is noted, and shuts out the tenants that it touches.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::{Budget, DEFAULT_TENANT, Tenant, Tenants};
use crate::advice::nearest;
use crate::layers::Layer;
use crate::limits::tenants::MAX_TENANT_NAME_BYTES;
use crate::value::trim;
use crate::{Setting, SettingType, quoted, tenant};

pub const KEY_PREFIX: &str = "klamm.tenant.";

type Faults = Vec<(String, String)>;

struct Draft<'a> {
    tenant: Tenant,
    written: BTreeMap<&'a str, &'a str>,
    principals: Vec<String>,
}

/// For a key that begins with [`KEY_PREFIX`].
pub(crate) fn check_key(key: &str) -> Result<(), String> {
    let (name, rest) = split(key).unwrap_or_default();
    if !is_word(name, b"_-") {
        return Err(format!(
            "{} is not {KEY_PREFIX}NAME.KEY, with a name of up to {MAX_TENANT_NAME_BYTES} letters, digits, _ and -.",
            quoted(key)
        ));
    }
    if tenant::ALL.iter().all(|it| it.name != rest) {
        let hint = nearest(rest, tenant::ALL.iter().copied())
            .map(|it| format!(" Did you mean {it}?"))
            .unwrap_or_default();
        return Err(format!("{} is not a setting of a tenant.{hint}", quoted(key)));
    }
    Ok(())
}

pub(crate) fn concerns_controller(key: &str) -> bool {
    let all = [
        tenant::PRINCIPALS.name(),
        tenant::NAMESPACE.name(),
        tenant::NAMESPACE_VISIBLE.name(),
        tenant::MAX_PARTITIONS.name(),
    ];
    split(key).is_some_and(|(_, rest)| all.contains(&rest))
}

impl Tenants {
    /// The layers come weakest first. An empty value takes back a weaker one.
    pub(crate) fn read(layers: &[&Layer]) -> Self {
        let mut written = BTreeMap::<_, BTreeMap<_, _>>::new();
        for (key, text) in layers.iter().flat_map(|layer| &layer.0) {
            if let Some((name, rest)) = split(key).filter(|(name, _)| is_word(name, b"_-")) {
                written.entry(name).or_default().insert(rest, text.as_str());
            }
        }
        written.values_mut().for_each(|keys| keys.retain(|_, text| !text.is_empty()));
        written.retain(|_, keys| !keys.is_empty());

        let mut faults = Faults::new();
        let mut drafts: Vec<_> =
            written.into_iter().map(|(name, keys)| Draft::read(name, keys, &mut faults)).collect();
        blame_shared_principals(&mut drafts, &mut faults);
        blame_overlaps(&mut drafts, &mut faults);

        let mut tenants = Self { faults, ..Self::default() };
        for Draft { tenant, principals, .. } in drafts {
            if *tenant.name == *DEFAULT_TENANT {
                // Shutting it out would leave nobody to mend it.
                tenants.default = Arc::new(Tenant { budgets: tenant.budgets, ..Tenant::default() });
                continue;
            }
            let tenant = Arc::new(tenant);
            tenants.by_principal.extend(principals.into_iter().map(|it| (it, tenant.clone())));
            tenants.declared.push(tenant);
        }
        let hidden = || tenants.declared.iter().filter_map(|it| it.hidden_prefix());
        tenants.hidden = hidden().map(|it| (it.to_string(), ())).collect();
        tenants.lookalikes = hidden().map(|it| (it.replace('.', "_"), ())).collect();
        tenants.by_prefix = tenants
            .declared
            .iter()
            .filter_map(|it| Some((it.namespace.as_ref()?.to_string(), it.clone())))
            .collect();
        tenants
    }
}

impl<'a> Draft<'a> {
    fn read(name: &str, written: BTreeMap<&'a str, &'a str>, faults: &mut Faults) -> Self {
        let mut draft = Self {
            tenant: Tenant { name: name.into(), ..Tenant::default() },
            written,
            principals: Vec::new(),
        };
        let written = draft.get(&tenant::PRINCIPALS, faults);
        // Other commas may be part of a certificate's name.
        let listed = written.replace(",User:", ";User:").replace(", User:", ";User:");
        if listed != written {
            draft.blame(&tenant::PRINCIPALS, "has a comma between principals. Separate them with ;", faults);
        }
        for principal in listed.split(';').map(trim).filter(|it| !it.is_empty()) {
            if principal.contains(':') {
                draft.principals.push(principal.to_owned());
            } else {
                draft.blame(
                    &tenant::PRINCIPALS,
                    &format!("has {}, which lacks its type. Write User:NAME", quoted(principal)),
                    faults,
                );
                draft.principals.push(format!("User:{principal}"));
            }
        }
        draft.tenant.is_visible = draft.get(&tenant::NAMESPACE_VISIBLE, faults);
        match draft.get(&tenant::NAMESPACE, faults) {
            Some(prefix) if is_word(&prefix, b"._-") && !prefix.starts_with(['.', '_']) => {
                draft.tenant.namespace = Some(prefix.into())
            }
            Some(_) => {
                let fault = format!(
                    "must be up to {MAX_TENANT_NAME_BYTES} letters, digits, ., _ and -, and begin with neither . nor _"
                );
                draft.blame(&tenant::NAMESPACE, &fault, faults);
            }
            None => {}
        }
        for budget in Budget::ALL {
            draft.tenant.budgets[budget as usize] = draft.get(budget.setting(), faults).map(|it| it as u64);
        }
        if name == DEFAULT_TENANT {
            draft.forbid(
                &tenant::PRINCIPALS,
                "cannot be set: that tenant has the principals that no other has",
                faults,
            );
            draft.forbid(
                &tenant::NAMESPACE,
                "cannot be set: that tenant has the names that no other has",
                faults,
            );
        }
        if !draft.written.contains_key(tenant::NAMESPACE.name()) {
            const FAULT: &str = "needs the tenant to have a namespace";
            draft.forbid(&tenant::MAX_PARTITIONS, FAULT, faults);
            draft.forbid(&tenant::MAX_STORAGE_BYTES, FAULT, faults);
            if draft.tenant.is_visible {
                draft.blame(&tenant::NAMESPACE_VISIBLE, FAULT, faults);
            }
        }
        draft
    }

    fn get<T: SettingType>(&mut self, setting: &Setting<T>, faults: &mut Faults) -> T {
        let (key, definition) = (self.key(setting), setting.definition());
        let parsed = self.written.get(setting.name()).map(|text| definition.parse(&key, text)).transpose();
        let parsed = parsed.unwrap_or_else(|complaint| {
            self.tenant.is_faulty = true;
            faults.push((key, complaint));
            None
        });
        parsed.unwrap_or_else(|| definition.default_value()).typed()
    }

    fn forbid<T>(&mut self, setting: &Setting<T>, fault: &str, faults: &mut Faults) {
        if self.written.contains_key(setting.name()) {
            self.blame(setting, fault, faults);
        }
    }

    fn blame<T>(&mut self, setting: &Setting<T>, fault: &str, faults: &mut Faults) {
        let key = self.key(setting);
        self.tenant.is_faulty = true;
        faults.push((key.clone(), format!("{key} {fault}.")));
    }

    fn key<T>(&self, setting: &Setting<T>) -> String {
        format!("{KEY_PREFIX}{}.{}", self.tenant.name, setting.name())
    }
}

fn blame_shared_principals(drafts: &mut [Draft], faults: &mut Faults) {
    let mut first_of = BTreeMap::new();
    for at in 0..drafts.len() {
        for principal in drafts[at].principals.clone() {
            let first = *first_of.entry(principal.clone()).or_insert(at);
            if first != at {
                drafts[first].tenant.is_faulty = true;
                let fault = format!(
                    "has {}, which is in the tenant {} too",
                    quoted(&principal),
                    drafts[first].tenant.name
                );
                drafts[at].blame(&tenant::PRINCIPALS, &fault, faults);
            }
        }
    }
}

fn blame_overlaps(drafts: &mut [Draft], faults: &mut Faults) {
    let alike = |(at, draft): (usize, &Draft)| Some((draft.tenant.namespace.as_ref()?.replace('.', "_"), at));
    let mut prefixes: Vec<_> = drafts.iter().enumerate().filter_map(alike).collect();
    prefixes.sort();
    let mut shortest: Option<&(String, usize)> = None;
    for next in &prefixes {
        match shortest.filter(|(prefix, _)| next.0.starts_with(prefix)) {
            Some(&(_, first)) => {
                drafts[first].tenant.is_faulty = true;
                let fault = format!(
                    "begins with the namespace of the tenant {}, if . and _ are taken as equal",
                    drafts[first].tenant.name
                );
                drafts[next.1].blame(&tenant::NAMESPACE, &fault, faults);
            }
            None => shortest = Some(next),
        }
    }
}

fn split(key: &str) -> Option<(&str, &str)> {
    key.strip_prefix(KEY_PREFIX)?.split_once('.')
}

fn is_word(text: &str, signs: &[u8]) -> bool {
    (1..=MAX_TENANT_NAME_BYTES).contains(&text.len())
        && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || signs.contains(&byte))
}
