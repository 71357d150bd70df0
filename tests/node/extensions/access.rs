//! Checking passwords, and authorizing.

use std::net::SocketAddr;
use std::time::Duration;

use klamm::{Access, Actor, Authenticator, Authorizer, Context, Error, Extension, Login, Node, OnFailure};
use klamm_protocol::KafkaError::{SaslAuthenticationFailed, TopicAuthorizationFailed};
use klamm_protocol::messages::metadata_request::MetadataRequestTopic;
use klamm_protocol::messages::{MetadataRequest, SaslAuthenticateRequest, SaslHandshakeRequest, TopicName};
use tokio::net::TcpStream;

use super::{get, listed, records, topic};
use crate::client::exchange;
use crate::fixture::{free_address, until};

struct Doorman;

impl Actor for Doorman {
    type Message = ();
}

impl Authenticator for Doorman {
    async fn verify(&mut self, login: &Login, _: &Context<Self>) -> Result<bool, Error> {
        assert!(!format!("{login:?}").contains(&login.password) && login.password != "panic");
        Ok(login.password == format!("{} {} {}", login.listener, login.principal, login.tenant))
    }
}

impl Authorizer for Doorman {
    async fn allows(&mut self, access: &Access, _: &Context<Self>) -> Result<bool, Error> {
        assert_ne!(access.resource.as_deref(), Some("acme.panic"));
        let asked =
            (&*access.caller.principal, &*access.caller.tenant, access.operation, access.resource_type);
        Ok(asked == ("User:ann", "acme", "DESCRIBE", "TOPIC")
            && access.resource.as_deref() == Some("acme.open"))
    }
}

fn guarded(on_failure: OnFailure) -> (Node, SocketAddr) {
    let [inside, outside, controller] = [(); 3].map(|()| free_address());
    let doorman = Extension::new("doorman", || Doorman).authenticates().authorizes(on_failure);
    let node = Node::builder()
        .set("listeners", format!("PLAINTEXT://{inside},OUTSIDE://{outside},CONTROLLER://{controller}"))
        .set(
            "listener.security.protocol.map",
            "PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT,OUTSIDE:SASL_PLAINTEXT",
        )
        .set("controller.quorum.voters", format!("1@{controller}"))
        .set("sasl.enabled.mechanisms", "PLAIN")
        .set("super.users", "User:ANONYMOUS")
        .set("klamm.tenant.acme.principals", "User:ann")
        .set("klamm.tenant.acme.namespace", "acme.")
        .extension(doorman.restarts(0, Duration::from_secs(60)));
    (node.start().unwrap(), outside)
}

async fn log_in(address: SocketAddr, password: &str) -> Result<TcpStream, i16> {
    let mut socket = TcpStream::connect(address).await.unwrap();
    exchange(&mut socket, &SaslHandshakeRequest::default().with_mechanism("PLAIN".into()), 1).await;
    let request = SaslAuthenticateRequest::default().with_auth_bytes(format!("\0ann\0{password}").into());
    match exchange(&mut socket, &request, 1).await.error_code {
        0 => Ok(socket),
        code => Err(code),
    }
}

async fn describes(socket: &mut TcpStream, name: &'static str) -> bool {
    let wanted = MetadataRequestTopic::default().with_name(Some(TopicName(name.into())));
    let request =
        MetadataRequest::default().with_topics(Some(vec![wanted])).with_allow_auto_topic_creation(false);
    exchange(socket, &request, 9).await.topics[0].error_code != TopicAuthorizationFailed.code()
}

#[tokio::test]
async fn it_is_told_the_principal_and_the_tenant_and_decides_until_it_is_quarantined() {
    for on_failure in [OnFailure::Open, OnFailure::Closed] {
        let ((node, address), is_open) = (guarded(on_failure), on_failure == OnFailure::Open);
        let refused = Some(SaslAuthenticationFailed.code());
        assert_eq!(log_in(address, "a guess").await.err(), refused);
        let mut ann = log_in(address, "OUTSIDE User:ann acme").await.unwrap();
        assert_eq!([describes(&mut ann, "open").await, describes(&mut ann, "shut").await], [true, false]);

        assert_eq!(describes(&mut ann, "panic").await, is_open);
        until("the quarantine", || (listed(&node, "doorman")["state"] == "quarantined").then_some(())).await;
        assert_eq!([describes(&mut ann, "open").await, describes(&mut ann, "shut").await], [is_open; 2]);
        assert_eq!(log_in(address, "OUTSIDE User:ann acme").await.err(), refused);
        assert_eq!(get(&node, "/readyz").contains(" 200 "), is_open);
        assert_eq!(
            node.client().produce(&topic(&node, "acme.shut").await, records(&["own"])).await.unwrap(),
            [0]
        );
    }
}

#[test]
fn a_node_has_one_authorizer() {
    let doorman = |name| Extension::new(name, || Doorman).authorizes(OnFailure::Closed);
    let twice = Node::builder().extension(doorman("a")).extension(doorman("b"));
    assert!(twice.start().unwrap_err().to_string().contains("second authorizer"));
    let acls = Node::builder()
        .set("authorizer.class.name", "org.apache.kafka.metadata.authorizer.StandardAuthorizer");
    assert!(acls.extension(doorman("a")).start().unwrap_err().to_string().contains("must be empty"));
}
