//! Registration, heartbeats and controlled shutdown.
//!
//! One call to the controller is outstanding at a time. The next heartbeat leaves at once whenever it has
//! news that the controller is waiting for, so neither a start nor a stop waits out a heartbeat interval.

use std::time::Duration;

use klamm_config::limits::quorum::{FIRST_RETRY_DELAY, SHUTDOWN_HEARTBEAT_INTERVAL};
use klamm_protocol::{BrokerEpoch, Offset};

#[derive(Debug)]
pub struct Lifecycle {
    timing: Timing,
    broker_epoch: Option<BrokerEpoch>,
    metadata_offset: Offset,
    fenced: bool,
    stopping: bool,
    /// What a heartbeat says of the directories has changed since the last one.
    directories_changed: bool,
    /// The last heartbeat that was sent.
    reported: Option<Heartbeat>,
    /// Present while no call is outstanding.
    awaited: Option<Wakeup>,
    wakeups: u64,
    failures: u32,
}

#[derive(Debug, Clone, Copy)]
pub struct Timing {
    pub heartbeat_interval: Duration,
    /// How long after its start a broker that is still not registered gives up.
    pub registration_timeout: Duration,
}

/// What the caller does next.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Step {
    Call(Call),
    /// Hand the token to [`Lifecycle::wake`] after this long.
    Sleep(Duration, Wakeup),
    /// Nothing new: a call or a sleep is still under way.
    Wait,
    /// The broker may stop.
    Stopped,
    /// The broker could not register in time.
    GiveUp,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Call {
    Register,
    Heartbeat(Heartbeat),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Heartbeat {
    pub broker_epoch: BrokerEpoch,
    /// The last metadata record that the broker has applied.
    pub metadata_offset: Offset,
    pub want_shut_down: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct HeartbeatAnswer {
    pub is_fenced: bool,
    pub should_shut_down: bool,
}

/// Tells a sleep that still matters from one that news has cut short.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Wakeup(u64);

impl Lifecycle {
    pub fn new(timing: Timing, broker_epoch: Option<BrokerEpoch>) -> Self {
        Self {
            timing,
            broker_epoch,
            metadata_offset: Offset::NONE,
            fenced: true,
            stopping: false,
            directories_changed: false,
            reported: None,
            awaited: None,
            wakeups: 0,
            failures: 0,
        }
    }

    /// A process that already has a broker epoch keeps it, and does not register again.
    pub fn start(&mut self, metadata_offset: Offset) -> Step {
        self.metadata_offset = metadata_offset;
        self.call()
    }

    pub fn registered(&mut self, broker_epoch: BrokerEpoch) -> Step {
        self.broker_epoch = Some(broker_epoch);
        self.failures = 0;
        self.call()
    }

    pub fn heartbeat_answered(&mut self, answer: HeartbeatAnswer) -> Step {
        self.failures = 0;
        self.fenced = answer.is_fenced;
        if self.stopping && answer.should_shut_down {
            Step::Stopped
        } else if self.has_news() {
            self.call()
        } else if self.stopping {
            self.sleep(SHUTDOWN_HEARTBEAT_INTERVAL)
        } else {
            self.sleep(self.timing.heartbeat_interval)
        }
    }

    /// The outstanding call was refused or went unanswered, `since_start` after the start.
    pub fn call_failed(&mut self, since_start: Duration) -> Step {
        if self.broker_epoch.is_none() && since_start >= self.timing.registration_timeout {
            return Step::GiveUp;
        }
        let delay = FIRST_RETRY_DELAY.saturating_mul(2u32.saturating_pow(self.failures));
        self.failures = self.failures.saturating_add(1);
        self.sleep(delay.min(self.timing.heartbeat_interval))
    }

    pub fn metadata_advanced(&mut self, offset: Offset) -> Step {
        self.metadata_offset = offset;
        if self.awaited.is_some() && self.failures == 0 && self.has_news() { self.call() } else { Step::Wait }
    }

    /// The next heartbeat leaves as soon as [`Self::metadata_advanced`] or an answer allows.
    pub fn note_directories_changed(&mut self) {
        self.directories_changed = true;
    }

    pub fn wake(&mut self, wakeup: Wakeup) -> Step {
        if self.awaited == Some(wakeup) { self.call() } else { Step::Wait }
    }

    /// Begins a controlled shutdown. The caller sets the deadline.
    pub fn shut_down(&mut self) -> Step {
        self.stopping = true;
        self.failures = 0;
        match (self.broker_epoch, self.awaited) {
            (None, _) => Step::Stopped,
            (_, Some(_)) => self.call(),
            (_, None) => Step::Wait,
        }
    }

    /// The controller waits for a broker's offset both to unfence it and to let it go.
    fn has_news(&self) -> bool {
        self.directories_changed || (self.fenced || self.stopping) && self.reported != self.heartbeat()
    }

    fn heartbeat(&self) -> Option<Heartbeat> {
        self.broker_epoch.map(|broker_epoch| Heartbeat {
            broker_epoch,
            metadata_offset: self.metadata_offset,
            want_shut_down: self.stopping,
        })
    }

    fn call(&mut self) -> Step {
        (self.awaited, self.directories_changed) = (None, false);
        self.reported = self.heartbeat();
        Step::Call(self.reported.map_or(Call::Register, Call::Heartbeat))
    }

    fn sleep(&mut self, delay: Duration) -> Step {
        self.wakeups += 1;
        let wakeup = Wakeup(self.wakeups);
        self.awaited = Some(wakeup);
        Step::Sleep(delay, wakeup)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const TIMING: Timing =
        Timing { heartbeat_interval: Duration::from_secs(2), registration_timeout: Duration::from_secs(60) };
    const EPOCH: BrokerEpoch = BrokerEpoch(7);
    const FENCED: HeartbeatAnswer = HeartbeatAnswer { is_fenced: true, should_shut_down: false };
    const UNFENCED: HeartbeatAnswer = HeartbeatAnswer { is_fenced: false, should_shut_down: false };

    fn start(broker_epoch: Option<BrokerEpoch>, metadata_offset: Offset) -> (Lifecycle, Step) {
        let mut lifecycle = Lifecycle::new(TIMING, broker_epoch);
        let step = lifecycle.start(metadata_offset);
        (lifecycle, step)
    }

    fn beat(offset: i64, want_shut_down: bool) -> Step {
        let heartbeat = Heartbeat { broker_epoch: EPOCH, metadata_offset: Offset(offset), want_shut_down };
        Step::Call(Call::Heartbeat(heartbeat))
    }

    fn slept(step: Step) -> (Duration, Wakeup) {
        let Step::Sleep(delay, wakeup) = step else { panic!("{step:?} is not a sleep") };
        (delay, wakeup)
    }

    /// A registered broker whose first heartbeat, at offset 6, is outstanding.
    fn just_registered() -> Lifecycle {
        let (mut lifecycle, step) = start(None, Offset(6));
        assert_eq!(step, Step::Call(Call::Register));
        assert_eq!(lifecycle.registered(EPOCH), beat(6, false));
        lifecycle
    }

    #[test]
    fn a_fenced_broker_reports_catching_up_at_once() {
        let mut lifecycle = just_registered();
        let (_, wakeup) = slept(lifecycle.heartbeat_answered(FENCED));
        assert_eq!(lifecycle.metadata_advanced(Offset(7)), beat(7, false));
        assert_eq!(lifecycle.wake(wakeup), Step::Wait);
    }

    #[test]
    fn a_cordon_is_reported_at_once_and_only_once() {
        let mut lifecycle = just_registered();
        slept(lifecycle.heartbeat_answered(UNFENCED));
        lifecycle.note_directories_changed();
        assert_eq!(lifecycle.metadata_advanced(Offset(7)), beat(7, false));
        slept(lifecycle.heartbeat_answered(UNFENCED));
    }

    #[test]
    fn catching_up_during_a_heartbeat_is_reported_right_after_it() {
        let mut lifecycle = just_registered();
        assert_eq!(lifecycle.metadata_advanced(Offset(7)), Step::Wait);
        assert_eq!(lifecycle.heartbeat_answered(FENCED), beat(7, false));
    }

    #[test]
    fn an_unfenced_broker_keeps_to_its_interval_however_metadata_changes() {
        let mut lifecycle = just_registered();
        let (delay, wakeup) = slept(lifecycle.heartbeat_answered(UNFENCED));
        assert_eq!(delay, TIMING.heartbeat_interval);
        assert_eq!(lifecycle.metadata_advanced(Offset(9)), Step::Wait);
        assert_eq!(lifecycle.wake(wakeup), beat(9, false));
    }

    #[test]
    fn a_restarted_actor_keeps_the_broker_epoch_of_its_process() {
        assert_eq!(start(Some(EPOCH), Offset(9)).1, beat(9, false));
    }

    #[test]
    fn retries_back_off_as_far_as_the_heartbeat_interval() {
        let (mut lifecycle, _) = start(None, Offset::NONE);
        let mut delays = Vec::new();
        for _ in 0..40 {
            let (delay, wakeup) = slept(lifecycle.call_failed(Duration::ZERO));
            assert_eq!(lifecycle.wake(wakeup), Step::Call(Call::Register));
            delays.push(delay);
        }
        assert_eq!(delays[..2], [FIRST_RETRY_DELAY, FIRST_RETRY_DELAY * 2]);
        assert_eq!(delays[39], TIMING.heartbeat_interval);
    }

    #[test]
    fn only_a_broker_that_never_registered_gives_up() {
        let (mut unregistered, _) = start(None, Offset::NONE);
        assert_eq!(unregistered.call_failed(TIMING.registration_timeout), Step::GiveUp);
        assert_eq!(slept(just_registered().call_failed(TIMING.registration_timeout)).0, FIRST_RETRY_DELAY);
    }

    #[test]
    fn a_controlled_shutdown_lasts_until_the_controller_allows_it() {
        let mut lifecycle = just_registered();
        lifecycle.heartbeat_answered(UNFENCED);
        assert_eq!(lifecycle.shut_down(), beat(6, true));
        assert_eq!(slept(lifecycle.heartbeat_answered(UNFENCED)).0, SHUTDOWN_HEARTBEAT_INTERVAL);
        assert_eq!(lifecycle.metadata_advanced(Offset(12)), beat(12, true));
        let allowed = HeartbeatAnswer { is_fenced: true, should_shut_down: true };
        assert_eq!(lifecycle.heartbeat_answered(allowed), Step::Stopped);
    }

    #[test]
    fn a_shutdown_that_begins_during_a_heartbeat_is_asked_for_right_after_it() {
        let mut lifecycle = just_registered();
        assert_eq!(lifecycle.shut_down(), Step::Wait);
        assert_eq!(lifecycle.heartbeat_answered(UNFENCED), beat(6, true));
    }

    #[test]
    fn a_broker_that_never_registered_stops_without_asking() {
        let (mut lifecycle, _) = start(None, Offset::NONE);
        assert_eq!(lifecycle.shut_down(), Step::Stopped);
    }
}
