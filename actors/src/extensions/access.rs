//! The hooks that say who someone is, and what they may do.

use std::fmt;
use std::sync::Arc;

use klamm_security::Principal;

use super::context::Context;
use super::extension::{Actor, Error, Extension};
use super::hook::{Caller, Hook, OnFailure};

/// Decides in the place of ACLs. `super.users` pass without it, and hidden namespaces hold whatever it says.
#[allow(async_fn_in_trait)]
pub trait Authorizer: Actor {
    /// It is asked on every request, so it should answer from memory.
    async fn allows(&mut self, access: &Access, ctx: &Context<Self>) -> Result<bool, Error>;
}

/// Checks SASL/PLAIN logins with a name that the listener's JAAS text does not have.
#[allow(async_fn_in_trait)]
pub trait Authenticator: Actor {
    /// Whether the password is that user's.
    async fn verify(&mut self, login: &Login, ctx: &Context<Self>) -> Result<bool, Error>;
}

/// What someone wants to do.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Access {
    /// Who wants it.
    pub caller: Caller,
    /// As in ACLs, such as `READ` or `DESCRIBE_CONFIGS`.
    pub operation: &'static str,
    /// As in ACLs: `TOPIC`, `GROUP`, `CLUSTER`, `TRANSACTIONAL_ID`, `DELEGATION_TOKEN` or `USER`.
    pub resource_type: &'static str,
    /// Its full name. `None` asks whether any resource of the type would be allowed, as for an idempotent producer.
    pub resource: Option<String>,
}

/// A claim that nobody has verified yet.
#[derive(Clone)]
#[non_exhaustive]
pub struct Login {
    /// The listener's name.
    pub listener: String,
    /// The name that the client gave.
    pub user: String,
    /// It is never empty, and `Debug` leaves it out.
    pub password: String,
    /// The principal that the client would be: `User:` and its name.
    pub principal: String,
    /// The tenant that it would be in.
    pub tenant: String,
}

pub(crate) type AccessHook = Hook<Access, bool>;
/// It is asked with the listener, the user and the password.
pub(crate) type LoginHook = Hook<[String; 3], bool>;

impl<A: Authorizer> Extension<A> {
    /// Makes it the node's authorizer. Failing closed denies.
    pub fn authorizes(mut self, on_failure: OnFailure) -> Self {
        self.hooks.push(Box::new(move |extension, mailbox, all| {
            let hook = Hook::new((extension, mailbox), "authorizer", on_failure, |actor, access, ctx| {
                Box::pin(async move { actor.allows(&access, ctx).await })
            });
            all.access_hook.replace(Arc::new(hook)).map_or(Ok(()), |_| Err("is a second authorizer"))
        }));
        self
    }
}

impl<A: Authenticator> Extension<A> {
    /// Has it check passwords on every listener that offers PLAIN. It always fails closed.
    pub fn authenticates(mut self) -> Self {
        self.hooks.push(Box::new(|extension, mailbox, all| {
            let hook: LoginHook =
                Hook::new((extension, mailbox), "logins", OnFailure::Closed, |actor, claim, ctx| {
                    let [listener, user, password]: [String; 3] = claim;
                    let principal = Principal::user(&user).as_str().to_owned();
                    let tenant = ctx.tenants().of_principal(&principal).name.to_string();
                    Box::pin(async move {
                        actor.verify(&Login { listener, user, password, principal, tenant }, ctx).await
                    })
                });
            all.login_hook.replace(Arc::new(hook)).map_or(Ok(()), |_| Err("is a second authenticator"))
        }));
        self
    }
}

impl fmt::Debug for Login {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Login")
            .field("listener", &self.listener)
            .field("user", &self.user)
            .finish_non_exhaustive()
    }
}
