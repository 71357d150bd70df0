//! The commands that call a Klamm node's admin listener.

pub mod actors;
pub mod health;

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use clap::Args;
use klamm_security::tls::{Setup, web_client};

use crate::Failure;
use crate::client::read_settings;
use crate::web::Web;

#[derive(Args)]
#[command(next_help_heading = "Node")]
struct Listener {
    /// The admin listener, with https:// before it if it speaks TLS.
    #[arg(
        short,
        long,
        value_name = "HOST:PORT",
        env = "KAFKA_KLAMM_ADMIN_LISTENER",
        default_value = "127.0.0.1:9404"
    )]
    admin: String,
    /// A Kafka client's properties file, whose ssl. keys are used for https.
    #[arg(short = 'F', long, value_name = "FILE", env = "KLAMM_COMMAND_CONFIG")]
    command_config: Option<PathBuf>,
    /// How long to wait for the answer.
    #[arg(long, value_name = "SECONDS", default_value_t = 10, value_parser = clap::value_parser!(u64).range(1..=86_400))]
    timeout: u64,
}

impl Listener {
    /// The status and the body. With a token, it is a POST.
    fn call(&self, target: &str, token: Option<&str>) -> Result<(u16, String), Failure> {
        let (scheme, address) = locate(&self.admin)?;
        let tls = match scheme {
            "https" => Arc::unwrap_or_clone(
                Setup::load(&read_settings(self.command_config.as_deref())?.security)?.client,
            ),
            _ => web_client(Vec::new()),
        };
        let url = format!("{scheme}://{address}{target}");
        let answer = Web::new(tls, Duration::from_secs(self.timeout)).and_then(|web| match token {
            Some(token) => web.post(&url, Some(&format!("Bearer {token}")), String::new()),
            None => web.get(&url),
        });
        let (status, body) = answer.map_err(|cause| {
            Failure::new(format!("cannot reach the admin listener at {address}: {cause}"))
        })?;
        Ok((status, String::from_utf8_lossy(&body).trim_end().to_owned()))
    }

    /// The body of an answer that must be 200.
    fn expect(&self, target: &str, token: Option<&str>) -> Result<String, Failure> {
        match self.call(target, token)? {
            (200, body) => Ok(body),
            (_, why) => Err(Failure::new(why)),
        }
    }
}

/// The scheme, and the host with its port.
fn locate(admin: &str) -> Result<(&str, String), Failure> {
    let admin = admin.trim();
    let (scheme, address) = admin.split_once("://").unwrap_or(("http", admin));
    let address = address.trim_end_matches('/');
    match address.rsplit_once(':') {
        // A node that listens everywhere is reached on this machine.
        Some(("" | "0.0.0.0" | "[::]", port)) => Ok((scheme, format!("127.0.0.1:{port}"))),
        _ if address.is_empty() => {
            Err(Failure::usage("The admin listener's address is empty, so it is turned off."))
        }
        _ => Ok((scheme, address.to_owned())),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_slash_may_end_the_address_with_or_without_a_scheme() {
        assert_eq!(locate("localhost:9404/").unwrap(), ("http", "localhost:9404".to_owned()));
        assert_eq!(locate("https://0.0.0.0:9404/").unwrap(), ("https", "127.0.0.1:9404".to_owned()));
    }
}
