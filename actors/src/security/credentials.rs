//! Finds SCRAM credentials and delegation tokens in the metadata.

use std::sync::Arc;

use arc_swap::ArcSwap;
use klamm_config::Settings;
use klamm_config::limits::logins::MIN_SCRAM_ITERATIONS;
use klamm_machines::image::Image;
use klamm_protocol::Offset;
use klamm_protocol::records::metadata::MetadataRecord;
use klamm_security::sasl::Login;
use klamm_security::sasl::scram::{Account, Accounts, Hash};
use klamm_security::tokens::{TokenKey, end_ms};
use klamm_security::{Principal, random_bytes};

pub(crate) struct Credentials {
    image: ArcSwap<Image>,
    pub token_key: Option<TokenKey>,
}

impl Credentials {
    pub(super) fn new(settings: &Settings) -> Self {
        Self { image: ArcSwap::default(), token_key: TokenKey::of(settings) }
    }

    pub(super) fn follow(&self, image: Arc<Image>) {
        self.image.store(image);
    }

    /// Controllers must log in to each other before any knows what is committed. Until then its own log serves.
    pub fn begin_with(&self, records: &[MetadataRecord]) {
        let mut local = Image::default();
        records.iter().for_each(|record| {
            local.apply(Offset::ZERO, record).expect("a credential depends on no other record")
        });
        let local = Arc::new(local);
        self.image.rcu(|image| {
            if image.features().metadata_version().is_some() { image.clone() } else { local.clone() }
        });
    }
}

impl Accounts for Credentials {
    fn find(&self, hash: Hash, name: &str, is_token: bool, now_ms: i64) -> Result<Account, &'static str> {
        let image = self.image.load();
        if !is_token {
            let keys = image
                .scram_credential(name, hash as i8)
                .ok_or("no user of that name has a credential for this mechanism")?;
            return Ok(Account {
                keys: keys.clone(),
                login: Login { principal: Principal::user(name), expires_ms: None },
            });
        }
        let key = self.token_key.as_ref().ok_or("delegation.token.secret.key is not set")?;
        let token = image
            .token(name)
            .filter(|it| end_ms(it) > now_ms)
            .ok_or("the delegation token is unknown, or has expired")?;
        let owner = Principal::parse(&token.owner)
            .filter(Principal::is_user)
            .ok_or("the token's owner is not a user")?;
        let salt = random_bytes::<24>();
        let salted = hash.salted(&key.password(name), &salt, MIN_SCRAM_ITERATIONS);
        Ok(Account {
            keys: hash.credential(name, &salt, MIN_SCRAM_ITERATIONS, &salted),
            login: Login { principal: owner.by_token(), expires_ms: Some(end_ms(token)) },
        })
    }
}
