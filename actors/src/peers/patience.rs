//! How long an attempt to connect may take.

use std::collections::HashMap;
use std::time::Duration;

use klamm_config::{Address, Settings, broker};
use parking_lot::Mutex;

/// It has an entry for each peer whose last attempt ran out of time.
#[derive(Default)]
pub(super) struct Patience(Mutex<HashMap<Address, u32>>);

impl Patience {
    pub fn with(&self, peer: &Address, settings: &Settings) -> Duration {
        let first_ms = settings.get(&broker::SOCKET_CONNECTION_SETUP_TIMEOUT_MS).max(0);
        let most_ms = settings.get(&broker::SOCKET_CONNECTION_SETUP_TIMEOUT_MAX_MS).max(first_ms);
        let factor = 2i64.saturating_pow(self.0.lock().get(peer).copied().unwrap_or(0));
        Duration::from_millis(first_ms.saturating_mul(factor).min(most_ms) as u64)
    }

    pub fn note(&self, peer: Address, ran_out: bool) {
        let mut counts = self.0.lock();
        if let Some(count) = Some(counts.remove(&peer).unwrap_or(0)).filter(|_| ran_out) {
            counts.insert(peer, count.saturating_add(1));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_doubles_up_to_its_limit_and_begins_anew_after_an_answer() {
        let (patience, settings) = (Patience::default(), Settings::from_pairs(&[]).unwrap());
        let peer = Address { host: "peer".into(), port: 9092 };
        let seconds = [true, true, true, false, false].map(|ran_out| {
            let allowed = patience.with(&peer, &settings);
            patience.note(peer.clone(), ran_out);
            allowed.as_secs()
        });
        assert_eq!(seconds, [10, 20, 30, 30, 10]);
    }
}
