//! What is in use here that Apache Kafka would not carry on, or not start with.

use std::path::Path;

use klamm_config::{
    ClassName, KLAMM_PREFIX, ListenerSettings, Settings, TENANT_KEY_PREFIX, broker, group, read_text,
};
use klamm_machines::image::{Image, ResourceType};
use klamm_security::sasl::Mechanism;
use klamm_storage::{arriving_partitions, foreign_folders};

use super::finding::some_of;
use super::logs::UNTIER;
use super::{Finding, Inspection, Kind};
use crate::extensions::Extensions;
use crate::node::with_live_values;
use crate::security::served;

/// The assignor of tasks that only Klamm has.
const OWN_TASK_ASSIGNOR: &str = "balanced";

impl Inspection<'_> {
    pub(super) fn check_return(&mut self, image: &Image, extensions: Option<&Extensions>) {
        let settings = with_live_values(self.settings, image);
        self.findings.extend(of_tenants(&settings));
        self.findings.extend(of_tier(image, &settings));
        self.findings.extend(of_security(&settings));
        self.findings.extend(of_assignors(image, &settings));
        self.findings.extend(extensions.into_iter().flat_map(of_extensions));
        self.check_directories();
        let ignored = settings.written_keys().into_iter();
        let ignored =
            ignored.filter(|key| key.starts_with(KLAMM_PREFIX) && !key.starts_with(TENANT_KEY_PREFIX));
        self.findings.extend(
            some_of(ignored)
                .map(|keys| Finding::warning(Kind::Settings, format!("Kafka ignores {keys}."), "")),
        );
    }

    fn check_directories(&mut self) {
        for dir in self.settings.log_dirs().iter().filter(|_| self.settings.is_broker()) {
            for folder in foreign_folders(&**self.files, dir).unwrap_or_default() {
                let what =
                    format!("{folder:?} is no partition's folder, and Kafka would not start beside it.");
                self.findings.push(Finding::obstacle(
                    Kind::Directories,
                    what,
                    "Move it out of the log directory.",
                ));
            }
            let arriving = arriving_partitions(&**self.files, dir).unwrap_or_default();
            if let Some(names) = some_of(arriving.iter().map(ToString::to_string)) {
                let what =
                    format!("Kafka would drop the move of {names} to {dir:?}, and keep each copy as -stray.");
                self.findings.push(Finding::warning(Kind::Directories, what, "Let the move end first."));
            }
        }
        self.each_log(|it, log| {
            if log.is_suspect {
                let what = format!("{:?} is corrupt. Kafka would serve it as it is, or cut it.", log.path());
                let remedy =
                    "Wait until Klamm has copied it again, or run `klamm repair` if it is the last copy.";
                it.findings.push(Finding::obstacle(Kind::Directories, what, remedy));
            }
            Ok(())
        });
        if self.settings.is_controller() && self.quorum.is_newcomer().unwrap_or(false) {
            let what = "This voter began on a blank disk and has not caught up. Kafka would let it vote all the same.";
            self.findings.push(Finding::obstacle(Kind::Metadata, what, "Let it run until it has."));
        }
    }
}

fn of_tenants(settings: &Settings) -> impl Iterator<Item = Finding> {
    let declared = || settings.tenants().all().skip(1);
    let hidden = some_of(declared().filter(|it| it.hidden_prefix().is_some()).map(|it| &it.name)).map(|tenants| {
        Finding::obstacle(
            Kind::Tenants,
            format!("The namespaces of {tenants} are hidden. On Kafka their clients would miss their own topics, and share names with all others."),
            "Set namespace.visible=true, have the clients use full names, and keep tenants apart with ACLs.",
        )
    });
    let has_budgets = settings.written_keys().iter().any(|key| key.starts_with(TENANT_KEY_PREFIX));
    let budgets = has_budgets.then(|| {
        Finding::warning(
            Kind::Tenants,
            "Kafka knows no tenants, and holds nobody to a budget.",
            "Set quotas in their place.",
        )
    });
    hidden.into_iter().chain(budgets)
}

fn of_tier(image: &Image, settings: &Settings) -> Option<Finding> {
    let has_plugin = settings.written_keys().contains(broker::REMOTE_LOG_STORAGE_MANAGER_CLASS_NAME.name());
    match some_of(image.tiered_topics().map(|topic| topic.name.as_str())) {
        Some(topics) => Some(Finding::obstacle(
            Kind::RemoteTier,
            format!(
                "No plug-in of Kafka's reads Klamm's remote segments, and these topics are tiered: {topics}."
            ),
            UNTIER,
        )),
        None if settings.is_broker()
            && settings.get(&broker::REMOTE_LOG_STORAGE_SYSTEM_ENABLE)
            && !has_plugin =>
        {
            let what =
                "remote.log.storage.system.enable is true, with which Kafka starts only if it has a plug-in.";
            Some(Finding::obstacle(Kind::RemoteTier, what, "Remove it from the file."))
        }
        None => None,
    }
}

fn of_security(settings: &Settings) -> Vec<Finding> {
    let mut found = Vec::new();
    if let Some(names) =
        some_of(served(settings).filter(has_bare_key).map(|listener| listener.name().to_owned()))
    {
        let what =
            format!("The key of the listener {names} is in PKCS#1 or SEC1, and Kafka reads only PKCS#8.");
        found.push(Finding::obstacle(
            Kind::Settings,
            what,
            "Convert it with `openssl pkcs8 -topk8 -nocrypt`.",
        ));
    }
    found.extend(served(settings).flat_map(|listener| of_tokens(&listener)));
    let controller = settings.of_listener(&settings.controller_listener_name());
    if controller.protocol().has_sasl()
        && controller.get(&broker::SASL_MECHANISM_CONTROLLER_PROTOCOL).starts_with("SCRAM")
    {
        let what = "Nodes log in to controllers with SCRAM, with which a quorum of Kafka's cannot start.";
        found.push(Finding::obstacle(
            Kind::Settings,
            what,
            "Move the controller listener to another mechanism, or to certificates.",
        ));
    }
    if settings.is_set(&broker::OPA_AUTHORIZER_URL) {
        let what = "Open Policy Agent authorizes, which on Kafka takes a plug-in.";
        found.push(Finding::warning(Kind::Settings, what, "Put opa-kafka-plugin on Kafka's class path."));
    }
    if settings.is_set(&broker::KLAMM_AUDIT_FILE) {
        let remedy = "Kafka's logger kafka.authorizer.logger has a part of it.";
        found.push(Finding::warning(Kind::Settings, "The audit trail would end.", remedy));
    }
    found
}

/// For Klamm a provider's URL is enough. Kafka also needs a handler, under the key of that listener and mechanism.
fn of_tokens(listener: &ListenerSettings) -> Vec<Finding> {
    let mechanism = Mechanism::OAuthBearer.name();
    let is_offered = listener.get(&broker::SASL_ENABLED_MECHANISMS).iter().any(|it| it == mechanism);
    let listener = listener.for_mechanism(mechanism);
    let uses = [
        (
            &broker::SASL_OAUTHBEARER_JWKS_ENDPOINT_URL,
            &broker::SASL_SERVER_CALLBACK_HANDLER_CLASS,
            "Validator",
            "take",
        ),
        (
            &broker::SASL_OAUTHBEARER_TOKEN_ENDPOINT_URL,
            &broker::SASL_LOGIN_CALLBACK_HANDLER_CLASS,
            "Login",
            "make",
        ),
    ];
    let lacks = uses.into_iter().filter_map(|(url, handler, role, verb)| {
        let (key, class) = (listener.narrowest_key(handler), format!(".OAuthBearer{role}CallbackHandler"));
        let is_named = listener.key_of(handler) == key
            && listener.get(handler).is_some_and(|ClassName(named)| named.ends_with(&class));
        (is_offered && listener.protocol().has_sasl() && listener.get(url).is_some() && !is_named).then(
            || {
                Finding::obstacle(
                    Kind::Settings,
                    format!(
                        "On the listener {}, Kafka would ignore {} and {verb} unsigned tokens.",
                        listener.name(),
                        url.name()
                    ),
                    format!("Set {key}=org.apache.kafka.common.security.oauthbearer{class}."),
                )
            },
        )
    });
    lacks.collect()
}

fn has_bare_key(listener: &ListenerSettings) -> bool {
    let in_file = || read_text(Path::new(&listener.get(&broker::SSL_KEYSTORE_LOCATION)?)).ok();
    let text = listener.get(&broker::SSL_KEYSTORE_KEY).map(|key| key.expose().to_owned()).or_else(in_file);
    listener.protocol().has_tls()
        && text.is_some_and(|text| {
            ["BEGIN RSA PRIVATE KEY", "BEGIN EC PRIVATE KEY"].iter().any(|it| text.contains(it))
        })
}

fn of_assignors(image: &Image, settings: &Settings) -> Option<Finding> {
    let is_chosen = |group: &&str| {
        image.overrides(ResourceType::GROUP, group).get(group::STREAMS_ASSIGNOR_NAME.name())
            == Some(OWN_TASK_ASSIGNOR)
    };
    settings.get(&broker::GROUP_STREAMS_ASSIGNORS).iter().any(|it| it == OWN_TASK_ASSIGNOR).then(|| {
        let users = some_of(image.configured(ResourceType::GROUP).map(|it| it.as_str()).filter(is_chosen));
        let also =
            users.map(|groups| format!(", and streams.assignor.name from {groups}")).unwrap_or_default();
        let what = format!("group.streams.assignors has {OWN_TASK_ASSIGNOR}, which Kafka lacks.");
        Finding::obstacle(Kind::Settings, what, format!("Remove it from that list{also}."))
    })
}

fn of_extensions(extensions: &Extensions) -> Option<Finding> {
    let what = format!("Kafka would run none of the extensions {}.", some_of(extensions.names())?);
    let decides = extensions.access_hook.is_some()
        || extensions.login_hook.is_some()
        || !(extensions.batch_hooks.is_empty()
            && extensions.topic_hooks.is_empty()
            && extensions.assignors.is_empty());
    let remedy = "Give Kafka plug-ins in their place, or run the node without them first.";
    Some(Finding { is_obstacle: decides, ..Finding::warning(Kind::Extensions, what, remedy) })
}
