//! `klamm health`.

use clap::Args;
use serde_json::json;

use super::Listener;
use crate::Failure;
use crate::terminal::{printable, say};

pub const EXAMPLES: &str = "Examples:
  klamm health
  klamm health --live --admin 10.0.0.7:9404
  until klamm health --can-stop; do sleep 1; done";

#[derive(Args)]
pub struct Arguments {
    /// Ask instead whether it is alive, as it is during recovery too. If not, a restart may help.
    #[arg(long)]
    live: bool,
    /// Ask instead whether stopping it would keep the quorum and every minimum ISR.
    #[arg(long, conflicts_with = "live")]
    can_stop: bool,
    /// Print an object with `ok` and `detail`.
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    listener: Listener,
}

pub fn run(arguments: &Arguments) -> Result<(), Failure> {
    let route = if arguments.live {
        "/healthz"
    } else if arguments.can_stop {
        "/restartz"
    } else {
        "/readyz"
    };
    let verdict = arguments.listener.expect(route, None);
    let said = match &verdict {
        _ if arguments.json => say(
            &json!({ "ok": verdict.is_ok(), "detail": verdict.clone().unwrap_or_else(|it| it.to_string()) })
                .to_string(),
        ),
        Ok(detail) => say(&printable(detail)),
        Err(_) => Ok(()),
    };
    verdict.and(said)
}
