//! Runs the steps of Kerberos, which wait for files and for the KDC, on threads of their own.

use std::sync::Arc;

use klamm_config::ListenerSettings;
use klamm_config::limits::identity::BLOCKING_THREADS;
use klamm_security::SetupError;
use klamm_security::sasl::gssapi::{Accepting, Client, Initiating, Service};
use klamm_security::sasl::jaas::Module;
use klamm_security::sasl::{Acceptor, Exchange, Initiator, Proof, Refusal, Step, Stepping};
use tokio::sync::Semaphore;

use crate::disk::Workers;
use crate::host::Threads;

struct Threaded<T> {
    side: Arc<T>,
    workers: Arc<Workers>,
    /// Whoever gives up while it waits for one of these leaves no job behind.
    turns: Arc<Semaphore>,
}

struct Checking(Threaded<Service>, Accepting);
struct Proving(Threaded<Client>, Initiating, String);

pub(super) fn acceptor(
    listener: &ListenerSettings,
    module: &Module,
    threads: &Threads,
) -> Result<Arc<dyn Acceptor>, SetupError> {
    Ok(Arc::new(Threaded::new(Service::open(listener, module)?, threads)))
}

pub(super) fn initiator(
    listener: &ListenerSettings,
    module: &Module,
    threads: &Threads,
) -> Result<Arc<dyn Initiator>, SetupError> {
    Ok(Arc::new(Threaded::new(Client::open(listener, module)?, threads)))
}

impl<T: Send + Sync + 'static> Threaded<T> {
    fn new(side: T, threads: &Threads) -> Self {
        let workers = Workers::new(threads, "klamm-kerberos", BLOCKING_THREADS).into();
        Self { side: side.into(), workers, turns: Semaphore::new(BLOCKING_THREADS).into() }
    }

    fn share(&self) -> Self {
        Self { side: self.side.clone(), workers: self.workers.clone(), turns: self.turns.clone() }
    }

    async fn run<R: Send + 'static>(&self, step: impl FnOnce(&T) -> R + Send + 'static) -> Result<R, String> {
        let (side, turn) = (self.side.clone(), self.turns.clone().acquire_owned().await);
        self.workers.run(move || (step(&side), turn).0).await.map_err(|gone| gone.to_string())
    }
}

impl Acceptor for Threaded<Service> {
    fn begin(&self) -> Box<dyn Exchange> {
        Box::new(Checking(self.share(), Accepting::New))
    }
}

impl Exchange for Checking {
    fn step<'a>(&'a mut self, message: &'a [u8], _: i64) -> Stepping<'a, Result<Step, Refusal>> {
        let (state, message) = (std::mem::take(&mut self.1), message.to_vec());
        Box::pin(async move {
            let (state, step) =
                self.0.run(move |it| it.step(state, &message)).await.map_err(Refusal::because)??;
            self.1 = state;
            Ok(step)
        })
    }
}

impl Initiator for Threaded<Client> {
    fn begin(&self, host: &str) -> Box<dyn Proof> {
        Box::new(Proving(self.share(), Initiating::New, host.to_owned()))
    }
}

impl Proof for Proving {
    fn step<'a>(&'a mut self, challenge: &'a [u8]) -> Stepping<'a, Result<Option<Vec<u8>>, String>> {
        let (state, host, challenge) = (std::mem::take(&mut self.1), self.2.clone(), challenge.to_vec());
        Box::pin(async move {
            let (state, message) = self.0.run(move |it| it.step(&host, state, &challenge)).await??;
            self.1 = state;
            Ok(message)
        })
    }
}
