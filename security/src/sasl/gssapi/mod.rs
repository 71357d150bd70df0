//! GSSAPI (RFC 4752): Kerberos, through the system's library. Every step here may block.

mod library;
mod rules;

use std::fs::File;
use std::sync::Arc;

use klamm_config::{ListenerSettings, Settings, broker, java};

use self::library::{Context, Library, Source};
use super::jaas::{Module, missing};
use super::{Login, Mechanism, Refusal, Step};
use crate::{Principal, SetupError};

pub use rules::Rules;

/// Kafka takes the path of `krb5.conf` from this property, and the library from this variable.
pub const CONFIG_PROPERTY: &str = java::KERBEROS_CONFIG;
pub const CONFIG_VARIABLE: &str = "KRB5_CONFIG";

/// Kafka uses Kerberos only to log in: no security layer, and so no buffer.
const NO_LAYER: [u8; 4] = [1, 0, 0, 0];

/// What checks clients.
pub struct Service {
    library: Arc<Library>,
    source: Source,
    rules: Rules,
}

/// What this node logs in with.
pub struct Client {
    library: Arc<Library>,
    source: Source,
    service: String,
}

#[derive(Default)]
pub enum Accepting {
    #[default]
    New,
    Establishing(Context),
    /// The client has yet to acknowledge our last token.
    Established(Context),
    Offered(Context),
}

#[derive(Default)]
pub enum Initiating {
    #[default]
    New,
    Establishing(Context),
    Established(Context),
    Done,
}

impl Service {
    pub fn open(listener: &ListenerSettings, module: &Module) -> Result<Self, SetupError> {
        let (library, source) = (load(listener.node())?, source(listener, module, true)?);
        let setting = &broker::SASL_KERBEROS_PRINCIPAL_TO_LOCAL_RULES;
        let rules = Rules::parse(&listener.get(setting), library.default_realm());
        let rules = rules.map_err(|fault| SetupError(format!("{}: {fault}.", listener.key_of(setting))))?;
        Context::accepting(&library, &source).map_err(|fault| {
            SetupError(format!("The keytab of the listener {} cannot be used: {fault}.", listener.name()))
        })?;
        Ok(Self { library, source, rules })
    }

    pub fn step(&self, state: Accepting, message: &[u8]) -> Result<(Accepting, Step), Refusal> {
        let offer = |mut context: Context| {
            let offer = context.wrap(&NO_LAYER).map_err(Refusal::because)?;
            Ok((Accepting::Offered(context), Step::Challenge(offer)))
        };
        let mut context = match state {
            Accepting::New => Context::accepting(&self.library, &self.source).map_err(Refusal::because)?,
            Accepting::Establishing(context) => context,
            Accepting::Established(context) => return offer(context),
            Accepting::Offered(context) => return Ok((Accepting::New, self.conclude(context, message)?)),
        };
        match context.accept(message).map_err(Refusal::because)? {
            (token, false) => Ok((Accepting::Establishing(context), Step::Challenge(token))),
            (token, true) if token.is_empty() => offer(context),
            (token, true) => Ok((Accepting::Established(context), Step::Challenge(token))),
        }
    }

    /// As in Kafka, a name that the client wants to act under counts for nothing.
    fn conclude(&self, mut context: Context, message: &[u8]) -> Result<Step, Refusal> {
        let name = context.peer_name().map_err(Refusal::because)?;
        if context.unwrap(message).map_err(Refusal::because)?.first() != NO_LAYER.first() {
            return Err(Refusal::because("it asked for a security layer").of(&name));
        }
        let short = self.rules.short_name(&name).map_err(|cause| Refusal::because(cause).of(&name))?;
        Ok(Step::Done {
            reply: Vec::new(),
            login: Login { principal: Principal::user(&short), expires_ms: None },
        })
    }
}

impl Client {
    pub fn open(listener: &ListenerSettings, module: &Module) -> Result<Self, SetupError> {
        let service = match (listener.get(&broker::SASL_KERBEROS_SERVICE_NAME), module.option("serviceName"))
        {
            (Some(set), Some(option)) if set != option => {
                return Err(SetupError::new(
                    "sasl.kerberos.service.name and the JAAS option serviceName differ.",
                ));
            }
            (set, option) => set.or(option.map(str::to_owned)),
        };
        let service = service.ok_or_else(|| {
            SetupError::new("To log in with GSSAPI, this node needs sasl.kerberos.service.name.")
        })?;
        Ok(Self { library: load(listener.node())?, source: source(listener, module, false)?, service })
    }

    pub fn step(
        &self,
        host: &str,
        state: Initiating,
        challenge: &[u8],
    ) -> Result<(Initiating, Option<Vec<u8>>), String> {
        let mut context = match state {
            Initiating::New => {
                Context::initiating(&self.library, &self.source, &format!("{}@{host}", self.service))?
            }
            Initiating::Establishing(context) => context,
            Initiating::Established(mut context) => {
                if context.unwrap(challenge)?.first().is_none_or(|layers| layers & NO_LAYER[0] == 0) {
                    return Err("the peer insists on a security layer".into());
                }
                return Ok((Initiating::Done, Some(context.wrap(&NO_LAYER)?)));
            }
            Initiating::Done => return Ok((Initiating::Done, None)),
        };
        let (token, is_complete) = context.initiate(challenge)?;
        Ok((
            if is_complete { Initiating::Established(context) } else { Initiating::Establishing(context) },
            Some(token),
        ))
    }
}

fn load(node: &Settings) -> Result<Arc<Library>, SetupError> {
    if node.java_property(CONFIG_PROPERTY).is_some_and(|path| std::env::var(CONFIG_VARIABLE) != Ok(path)) {
        return Err(SetupError(format!(
            "{CONFIG_PROPERTY} is set, so the variable {CONFIG_VARIABLE} must have the same value."
        )));
    }
    Library::load().map(Arc::new).map_err(|fault| {
        SetupError(format!(
            "GSSAPI needs MIT Kerberos (Debian's libgssapi-krb5-2, or Red Hat's krb5-libs): {fault}."
        ))
    })
}

fn source(listener: &ListenerSettings, module: &Module, accepts: bool) -> Result<Source, SetupError> {
    let principal = module.option("principal").filter(|it| *it != "*").map(str::to_owned);
    let keytab =
        module.option("keyTab").or(module.option("useKeytab")).map(|path| path.trim_start_matches("file:"));
    if let Some(path) = keytab {
        File::open(path)
            .map_err(|error| SetupError(format!("The keytab {path:?} cannot be read: {error}.")))?;
    }
    let is_on = |option| module.option(option).is_some_and(|it| it.eq_ignore_ascii_case("true"));
    let store = match keytab.map(|path| format!("FILE:{path}")) {
        Some(keytab) if accepts => vec![("keytab", keytab)],
        // The library gets a ticket from the keytab when it needs one, and keeps it in this cache.
        Some(keytab) => {
            vec![("client_keytab", keytab), ("ccache", format!("MEMORY:{}", uuid::Uuid::new_v4()))]
        }
        None if !accepts && is_on("useTicketCache") => {
            Vec::from_iter(module.option("ticketCache").map(|it| ("ccache", it.into())))
        }
        None if is_on("useKeyTab") => Vec::new(),
        None => return Err(missing(listener, Mechanism::Gssapi, "a Krb5LoginModule with a keyTab")),
    };
    Ok(Source { principal, store })
}
