//! `klamm user`.

use std::io::{self, IsTerminal, Read};

use clap::Subcommand;
use klamm_config::limits::settings::MAX_FILE_BYTES;
use klamm_config::{decode_text, quoted};
use klamm_protocol::KafkaError;
use klamm_protocol::messages::alter_user_scram_credentials_request::{
    ScramCredentialDeletion, ScramCredentialUpsertion,
};
use klamm_protocol::messages::{AlterUserScramCredentialsRequest, DescribeUserScramCredentialsRequest};
use klamm_security::random_bytes;
use klamm_security::sasl::Mechanism;
use klamm_security::sasl::scram::Hash;

use crate::client::{Client, text};
use crate::failure::{Failure, check_said, only, unless};
use crate::table::{Table, row};
use crate::terminal::Terminal;

pub const EXAMPLES: &str = "Examples:
  klamm user set alice
  klamm user set shop --mechanism SCRAM-SHA-512 < password.txt
  klamm user list
  klamm user delete alice";

#[derive(Subcommand)]
pub enum Command {
    /// One row for each user and mechanism.
    #[command(after_help = "Example:\n  klamm user list --json")]
    List,
    /// Create a user, or change its password. That is asked for, or read from standard input.
    ///
    /// The user gets it for the mechanisms that it has already, and a new user for both.
    #[command(after_help = "Example:\n  printenv PASSWORD | klamm user set alice")]
    Set {
        user: String,
        /// Only SCRAM-SHA-256 or SCRAM-SHA-512.
        #[arg(short, long, value_parser = hash)]
        mechanism: Option<Hash>,
        /// How often the password is hashed.
        #[arg(long, default_value_t = 4096, value_parser = clap::value_parser!(i32).range(4096..=16384))]
        iterations: i32,
    },
    /// Delete a user's credentials. Its open connections stay.
    #[command(after_help = "Example:\n  klamm user delete alice --yes")]
    Delete {
        user: String,
        /// Only SCRAM-SHA-256 or SCRAM-SHA-512.
        #[arg(short, long, value_parser = hash)]
        mechanism: Option<Hash>,
    },
}

pub struct Credential {
    pub user: String,
    hash: Hash,
    iterations: i32,
}

pub fn run(command: Command, client: &mut Client, terminal: &Terminal) -> Result<Table, Failure> {
    let credentials = match command {
        Command::List => all(client)?,
        Command::Set { user, mechanism, iterations } => {
            let mut hashes = match mechanism {
                Some(hash) => vec![hash],
                None => all(client)?.iter().filter(|it| it.user == user).map(|it| it.hash).collect(),
            };
            if hashes.is_empty() {
                hashes = vec![Hash::Sha256, Hash::Sha512];
            }
            let credentials: Vec<_> =
                hashes.into_iter().map(|hash| Credential { user: user.clone(), hash, iterations }).collect();
            let password = read_password()?;
            credentials.iter().try_for_each(|it| it.set(client, &password)).map(|()| credentials)?
        }
        Command::Delete { user, mechanism } => {
            let mut doomed = all(client)?;
            doomed.retain(|it| it.user == user && mechanism.is_none_or(|hash| hash == it.hash));
            if doomed.is_empty() {
                return Err(Failure::new(format!("The user {} has no such credentials.", quoted(&user))));
            }
            terminal.confirm(&format!("delete the credentials of {}", quoted(&user)))?;
            doomed.iter().try_for_each(|it| it.delete(client)).map(|()| doomed)?
        }
    };
    let rows = credentials.iter().map(|it| row![it.user, Mechanism::Scram(it.hash).name(), it.iterations]);
    Ok(Table::of(&["user", "mechanism", "iterations"], rows))
}

pub fn all(client: &mut Client) -> Result<Vec<Credential>, Failure> {
    let request = DescribeUserScramCredentialsRequest::default().with_users(None);
    let users =
        client.ask(&request, |it| check_said(it.error_code, &it.error_message).map(|()| it.results))?;
    let credentials = users.iter().flat_map(|user| {
        user.credential_infos.iter().filter_map(|it| {
            Some(Credential {
                user: user.user.to_string(),
                hash: Hash::from_code(it.mechanism)?,
                iterations: it.iterations,
            })
        })
    });
    let mut credentials: Vec<_> = credentials.collect();
    credentials.sort_by_key(|it| (it.user.clone(), it.hash as i8));
    Ok(credentials)
}

// A request may change only one credential of a user.
impl Credential {
    pub fn delete(&self, client: &mut Client) -> Result<(), Failure> {
        let deletion =
            ScramCredentialDeletion::default().with_name(text(&self.user)).with_mechanism(self.hash as i8);
        unless(
            KafkaError::ResourceNotFound,
            alter(client, &AlterUserScramCredentialsRequest::default().with_deletions(vec![deletion])),
        )
    }

    fn set(&self, client: &mut Client, password: &str) -> Result<(), Failure> {
        let salt = random_bytes::<24>();
        let upsertion = ScramCredentialUpsertion::default()
            .with_name(text(&self.user))
            .with_mechanism(self.hash as i8)
            .with_iterations(self.iterations)
            .with_salt(salt.to_vec().into())
            .with_salted_password(self.hash.salted(password, &salt, self.iterations as u32).into());
        alter(client, &AlterUserScramCredentialsRequest::default().with_upsertions(vec![upsertion]))
    }
}

fn alter(client: &mut Client, request: &AlterUserScramCredentialsRequest) -> Result<(), Failure> {
    client.order(request, |it| only(it.results).and_then(|it| check_said(it.error_code, &it.error_message)))
}

/// No flag takes it, since others can see a process's arguments.
fn read_password() -> Result<String, Failure> {
    let unreadable = |error| Failure::new(format!("cannot read the password: {error}"));
    let password = if io::stdin().is_terminal() {
        let password = rpassword::prompt_password("Password: ").map_err(unreadable)?;
        if rpassword::prompt_password("Again: ").map_err(unreadable)? != password {
            return Err(Failure::new("The two differ. Nothing was changed."));
        }
        password
    } else {
        let mut bytes = Vec::new();
        io::stdin().take(MAX_FILE_BYTES).read_to_end(&mut bytes).map_err(unreadable)?;
        decode_text(&bytes).lines().next().unwrap_or_default().to_owned()
    };
    Some(password).filter(|it| !it.is_empty()).ok_or_else(|| Failure::usage("The password is empty."))
}

fn hash(text: &str) -> Result<Hash, &'static str> {
    match Mechanism::named(text) {
        Some(Mechanism::Scram(hash)) => Ok(hash),
        _ => Err("it is SCRAM-SHA-256 or SCRAM-SHA-512"),
    }
}
