//! How a connection comes by its principal: the handshake of TLS, a SASL login, and logging in again (KIP-368).

use std::io::ErrorKind;
use std::time::Duration;

use bytes::{BufMut, Bytes};
use klamm_config::limits::logins::{MAX_LOGIN_STEPS, MIN_RELOGIN_INTERVAL};
use klamm_config::{SecurityProtocol, broker};
use klamm_protocol::KafkaError;
use klamm_protocol::messages::{
    ApiVersionsRequest, SaslAuthenticateRequest, SaslAuthenticateResponse, SaslHandshakeRequest,
    SaslHandshakeResponse,
};
use klamm_protocol::wire::{self, StrBytes};
use klamm_security::Principal;
use klamm_security::audit::{Event, SUCCESS, Who};
use klamm_security::sasl::{Exchange, Login, Mechanism, Refusal, Step};
use serde_json::json;
use tokio::time::{Instant, sleep, timeout};
use tokio_rustls::TlsAcceptor;

use super::Closed;
use super::actor::Conversation;
use super::frames::Frame;
use super::sockets::Endpoint;
use crate::api::Call;
use crate::host::{ReadAhead, Stream};
use crate::runtime::now_ms;
use crate::security::audit::clipped;
use crate::security::logins::Offer;
use crate::telemetry::metric;

/// In place of a mechanism, for a login by certificate and for one that never named any.
const TLS: &str = "SSL";
const NO_MECHANISM: &str = "NONE";

pub(super) struct Session {
    mechanism: Mechanism,
    expires: Option<Instant>,
    renewed: Option<Instant>,
}

pub(super) async fn secure(socket: Stream, endpoint: &Endpoint, call: &mut Call) -> Result<Stream, Closed> {
    let setup = call.node.security.tls.setup(&endpoint.name);
    let acceptor = TlsAcceptor::from(setup.server.clone().expect("a listener does not start without a key"));
    let handshake = acceptor.accept(ReadAhead::new(socket)).into_fallible();
    let stream = match timeout(endpoint.timeouts.rest_of_frame, handshake)
        .await
        .map_err(|_| Closed::NoLogin)?
    {
        Ok(stream) => stream,
        // The socket stays open during the delay, so that the client can read the alert.
        Err((error, _open)) if error.kind() == ErrorKind::InvalidData => {
            return Err(
                refuse(call, TLS, &Refusal::because(format!("the TLS handshake failed: {error}"))).await
            );
        }
        Err((error, _)) => return Err(error.into()),
    };
    if endpoint.protocol == SecurityProtocol::Ssl {
        let certificate = stream.get_ref().1.peer_certificates().and_then(<[_]>::first);
        match certificate.map_or(Ok(Principal::anonymous()), |it| setup.principal(it)) {
            Ok(principal) => admit(call, TLS, principal),
            Err(cause) => return Err(refuse(call, TLS, &Refusal::because(cause)).await),
        }
    }
    Ok(Stream::Tls(Box::new(stream.into())))
}

impl Session {
    pub fn has_expired(&self) -> bool {
        self.expires.is_some_and(|expires| Instant::now() >= expires)
    }
}

impl Conversation<'_> {
    /// `handshake` is that of a client that has logged in before. Any error ends the connection.
    pub async fn log_in(&mut self, handshake: Option<Frame>) -> Result<(), Closed> {
        let limit = self
            .call
            .node
            .settings()
            .of_listener(&self.endpoint.name)
            .get(&broker::SASL_SERVER_MAX_RECEIVE_SIZE);
        self.frames.login_limit = Some(limit.max(0) as usize);
        timeout(self.endpoint.timeouts.rest_of_frame, self.negotiate(handshake))
            .await
            .map_err(|_| Closed::NoLogin)??;
        self.frames.login_limit = None;
        Ok(())
    }

    async fn negotiate(&mut self, mut handshake: Option<Frame>) -> Result<(), Closed> {
        let request: SaslHandshakeRequest = loop {
            let frame = match handshake.take() {
                Some(frame) => frame,
                None => self.read_frame().await?,
            };
            if frame.is::<SaslHandshakeRequest>() {
                break self.decode(frame)?;
            } else if !frame.is::<ApiVersionsRequest>() {
                drop(frame);
                let cause =
                    "it sent a request before logging in. Is its security.protocol that of this listener?";
                return Err(refuse(self.call, NO_MECHANISM, &Refusal::because(cause)).await);
            }
            self.run_alone(frame, Default::default()).await?;
        };
        let offers =
            self.call.node.security.logins.offers(&self.endpoint.name).expect("the listener has SASL");
        let names = offers.iter().map(|offer| StrBytes::from_static_str(offer.mechanism.name()));
        let response = SaslHandshakeResponse::default().with_mechanisms(names.collect());
        let Some(offer) = offers.iter().find(|offer| offer.mechanism.name() == request.mechanism.as_str())
        else {
            let known = Mechanism::named(&request.mechanism).map_or(NO_MECHANISM, Mechanism::name);
            let closed =
                refuse(self.call, known, &Refusal::because("the listener does not offer its mechanism"))
                    .await;
            self.call.respond(
                &response.with_error_code(KafkaError::UnsupportedSaslMechanism.code()),
                &mut self.output,
            )?;
            return self.flush().await.and(Err(closed));
        };
        drop(request);
        // After version 0 of the handshake, the messages come without Kafka's header.
        let is_bare = self.call.version == 0;
        self.call.respond(&response, &mut self.output)?;
        self.flush().await?;

        let mut exchange = offer.acceptor.begin();
        let refusal = match self.exchange(offer, &mut *exchange, is_bare).await {
            Ok(Ok(())) => return Ok(()),
            Ok(Err(refusal)) => refusal,
            Err(closed) => exchange.pending_refusal().ok_or(closed)?,
        };
        let (name, error) = (offer.mechanism.name(), KafkaError::SaslAuthenticationFailed);
        let closed = refuse(self.call, name, &refusal).await;
        if self.call.is::<SaslAuthenticateRequest>() {
            let told = refusal.told.unwrap_or_else(|| {
                format!("Authentication failed: invalid credentials with SASL mechanism {name}")
            });
            let response = SaslAuthenticateResponse::default()
                .with_error_code(error.code())
                .with_error_message(Some(told.into()));
            self.call.respond(&response, &mut self.output)?;
            let _gone = self.flush().await;
        }
        Err(closed)
    }

    async fn exchange(
        &mut self,
        offer: &Offer,
        exchange: &mut dyn Exchange,
        is_bare: bool,
    ) -> Result<Result<(), Refusal>, Closed> {
        for _ in 0..MAX_LOGIN_STEPS {
            let frame = self.read_frame().await?;
            let message = if is_bare {
                frame.bytes.into()
            } else if frame.is::<SaslAuthenticateRequest>() {
                self.decode::<SaslAuthenticateRequest>(frame)?.auth_bytes
            } else {
                drop(frame);
                let cause = Refusal::because("it sent another request in the middle of its login");
                return Err(refuse(self.call, offer.mechanism.name(), &cause).await);
            };
            match exchange.step(&message, now_ms()).await {
                Ok(Step::Challenge(challenge)) => {
                    self.send_message(challenge, Duration::ZERO, is_bare).await?
                }
                Ok(Step::Done { reply, login }) => {
                    let lifetime = match self.begin_session(offer, login) {
                        Ok(lifetime) => lifetime,
                        Err(refusal) => return Ok(Err(refusal)),
                    };
                    // A bare client of Kerberos expects nothing more.
                    if !is_bare || offer.mechanism != Mechanism::Gssapi {
                        self.send_message(reply, lifetime.unwrap_or_default(), is_bare).await?;
                    }
                    return Ok(Ok(()));
                }
                Err(refusal) => return Ok(Err(refusal)),
            }
        }
        Ok(Err(Refusal::because("the login took too many steps")))
    }

    /// Gives how long it lasts.
    fn begin_session(&mut self, offer: &Offer, login: Login) -> Result<Option<Duration>, Refusal> {
        let (Login { principal, expires_ms }, now) = (login, Instant::now());
        if let Some(earlier) = &self.session {
            let fault = if principal != *self.call.principal() || offer.mechanism != earlier.mechanism {
                Some("a connection cannot change its principal or its mechanism")
            } else {
                earlier
                    .renewed
                    .filter(|&at| now < at + MIN_RELOGIN_INTERVAL)
                    .map(|_| "a connection can log in again only once a second")
            };
            if let Some(fault) = fault {
                return Err(Refusal::because(fault)
                    .of(principal.name())
                    .telling(format!("Authentication failed: {fault}")));
            }
        }
        if self.session.is_none() {
            let unseated = |why: String| Refusal::because(&why).of(principal.name()).telling(why);
            self.call.take_seat(principal.clone()).map_err(unseated)?;
        }
        // A lifetime of 0 would tell the client that there is no end.
        let left =
            expires_ms.map(|end_ms| Duration::from_millis(end_ms.saturating_sub(now_ms()).max(1) as u64));
        let lifetime = left.into_iter().chain(offer.longest_session).min();
        let (expires, renewed) =
            (lifetime.and_then(|it| now.checked_add(it)), self.session.is_some().then_some(now));
        self.session = Some(Session { mechanism: offer.mechanism, expires, renewed });
        admit(self.call, offer.mechanism.name(), principal);
        Ok(lifetime)
    }

    async fn send_message(
        &mut self,
        message: Vec<u8>,
        lifetime: Duration,
        is_bare: bool,
    ) -> Result<(), Closed> {
        if is_bare {
            self.output.bytes.put_u32(message.len() as u32);
            self.output.bytes.extend(message);
        } else {
            let response = SaslAuthenticateResponse::default().with_auth_bytes(message.into());
            self.call
                .respond(&response.with_session_lifetime_ms(lifetime.as_millis() as i64), &mut self.output)?;
        }
        self.flush().await
    }

    async fn read_frame(&mut self) -> Result<Frame, Closed> {
        self.frames.next(&mut self.socket, &self.call.node.listeners.budgets).await
    }

    /// The request holds the frame's budget.
    fn decode<R: wire::Request>(&mut self, frame: Frame) -> Result<R, Closed> {
        Ok(wire::decode(&mut self.call.begin(Bytes::from_owner(frame), None)?, self.call.version)?)
    }
}

fn admit(call: &mut Call, mechanism: &'static str, principal: Principal) {
    tracing::debug!(client = %call.client_address, mechanism, principal = ?clipped(principal.as_str()), "logged in");
    let detail = if principal.is_token() { json!({ "delegation_token": true }) } else { json!(null) };
    call.set_principal(principal);
    call.node.meters.labelled(&metric::LOGINS, [mechanism, SUCCESS]).increment(1);
    call.node.security.audit.record(&Event {
        event: "login",
        who: Some(call.who()),
        action: mechanism,
        outcome: SUCCESS,
        detail,
        ..Event::default()
    });
}

/// Records it, and waits, so that nobody can guess quickly.
async fn refuse(call: &Call, mechanism: &'static str, refusal: &Refusal) -> Closed {
    const REFUSED: &str = "refused";
    let (cause, claimed) = (clipped(&refusal.cause), refusal.claimed.as_deref().map(clipped));
    let (who, detail) =
        (Some(Who { principal: None, ..call.who() }), json!({ "cause": cause, "claimed": claimed }));
    call.node.meters.labelled(&metric::LOGINS, [mechanism, REFUSED]).increment(1);
    call.node.security.audit.record(&Event {
        event: "login",
        who,
        action: mechanism,
        outcome: REFUSED,
        detail,
        ..Event::default()
    });
    let delay_ms = call
        .node
        .settings()
        .of_listener(&call.listener)
        .get(&broker::CONNECTION_FAILED_AUTHENTICATION_DELAY_MS);
    sleep(Duration::from_millis(delay_ms as u64)).await;
    Closed::Refused(format!(
        "{cause} ({mechanism}{})",
        claimed.map(|name| format!(", as {name:?}")).unwrap_or_default()
    ))
}
