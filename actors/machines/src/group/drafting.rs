//! Serving a request on a draft of a consumer, share or streams group, and changing a group's protocol.

use klamm_config::limits::groups::GROUP_RETRY_MS;
use klamm_config::quoted;
use klamm_protocol::records::offsets::{Family, GroupMetadataValue};
use klamm_protocol::{ApiError, KafkaError};

use super::Group;
use super::classic::Classic;
use super::consumer::ConsumerGroup;
use super::effects::{Effect, Step};
use super::events::Event;
use super::protocol::{AnyModern, GroupProtocol};
use super::records::Record;
use super::request::{Answer, Join, ModernRequest, Request, State, type_name};
use crate::shard::Caller;

/// What takes the place of the group's protocol once the step's records are committed.
pub(super) enum Successor {
    Modern(Box<AnyModern>),
    Classic(GroupMetadataValue),
}

impl Group {
    pub(super) fn serve_modern(&mut self, request: &ModernRequest, step: &mut Step) -> Answer {
        let (family, may_create) = (request.family(), request.can_create_group());
        self.attempt(Some(family), may_create, step, |draft, _, step| {
            Ok(match (request, draft) {
                (ModernRequest::Consumer(beat), AnyModern::Consumer(group)) => {
                    Answer::ConsumerBeat(group.heartbeat(beat, step)?.into())
                }
                (ModernRequest::Share(beat), AnyModern::Share(group)) => {
                    Answer::ShareBeat(group.heartbeat(beat, step)?.into())
                }
                (ModernRequest::Streams(beat), AnyModern::Streams(group)) => {
                    Answer::StreamsBeat(group.heartbeat(beat, step)?.into())
                }
                (ModernRequest::ShareState(request), AnyModern::Share(group)) => {
                    Answer::StateWork(group.serve(request, step)?)
                }
                (ModernRequest::Topology(update), AnyModern::Streams(group)) => {
                    Answer::Done(group.keep_description(update)?)
                }
                _ => unreachable!("the draft is of the request's family"),
            })
        })
    }

    pub(super) fn describe_modern(&self, family: Family, step: &Step) -> Answer {
        match self.modern.as_ref().filter(|modern| modern.family() == family) {
            Some(AnyModern::Consumer(group)) => Answer::ConsumerGroup(group.describe(step.context).into()),
            Some(AnyModern::Share(group)) => Answer::ShareGroup(group.describe(step.context).into()),
            Some(AnyModern::Streams(group)) => Answer::StreamsGroup(group.describe(step).into()),
            None => Answer::Refused(self.not_found(type_name(Some(family)))),
        }
    }

    /// For a JoinGroup, SyncGroup, Heartbeat or LeaveGroup that comes to a group of another protocol.
    pub(super) fn serve_classic_member(&mut self, caller: Caller, request: Request, step: &mut Step) {
        let listing = self.listing().expect("the group exists");
        let answer = match request {
            Request::Join(join) if listing.state == State::Empty && listing.family != Some(Family::Share) => {
                return self.make_way_for(caller, join, step);
            }
            request if listing.family == Some(Family::Consumer) => {
                self.attempt(None, false, step, |draft, random, step| {
                    let AnyModern::Consumer(group) = draft else { unreachable!("it is a consumer group") };
                    let refused = |error: KafkaError| Answer::Refused(error.into());
                    Ok(match &request {
                        Request::Join(join) => Answer::Join(group.join(join, random, step)?),
                        Request::Sync(sync) => group.sync(sync, step)?.map_or_else(refused, Answer::Synced),
                        Request::Heartbeat(sender) => {
                            group.classic_heartbeat(sender, step)?.map_or_else(refused, Answer::Done)
                        }
                        Request::Leave(leavers) => Answer::Each(group.classic_leave(leavers, step)?),
                        other => unreachable!("{other:?} is not of the classic protocol"),
                    })
                })
            }
            Request::Join(_) => {
                return step.refuse_join(caller, KafkaError::InconsistentGroupProtocol, "".into());
            }
            Request::Leave(leavers) => Answer::Each(vec![Err(KafkaError::UnknownMemberId); leavers.len()]),
            _ => Answer::Refused(KafkaError::UnknownMemberId.into()),
        };
        step.answer(caller, answer);
    }

    pub(super) fn expire_member(&mut self, step: &mut Step) {
        let outcome =
            self.attempt(None, false, step, |draft, _, step| Ok(Answer::Done(draft.expire_next(step)?)));
        if outcome != Answer::Done(()) {
            self.pause_timers(step);
        }
    }

    /// A member that could not be dropped is tried again a little later.
    pub(super) fn pause_timers(&mut self, step: &Step) {
        self.modern.iter_mut().for_each(|modern| modern.pause_timers_until(step.after(GROUP_RETRY_MS)));
    }

    pub(super) fn adopt(&mut self, successor: Successor, step: &mut Step) {
        match successor {
            Successor::Modern(modern) => {
                self.classic.take().into_iter().for_each(|classic| classic.dissolve(step));
                self.modern = Some(*modern);
            }
            Successor::Classic(record) => {
                (self.classic, self.modern) = (Some(Classic::restore(&record, step)), None)
            }
        }
    }

    pub(super) fn not_found(&self, wanted: &str) -> ApiError {
        let message = match self.listing() {
            Some(listing) => format!(
                "Group {} is a {} group, not a {wanted} group.",
                quoted(&self.id),
                type_name(listing.family)
            ),
            None => format!("Group {} not found.", quoted(&self.id)),
        };
        ApiError::new(KafkaError::GroupIdNotFound, message)
    }

    /// An empty group becomes an empty classic one, which the joiner then meets.
    fn make_way_for(&mut self, caller: Caller, join: Join, step: &mut Step) {
        if !join.member_id.is_empty() {
            return step.refuse_join(caller, KafkaError::UnknownMemberId, join.member_id);
        }
        let record = Classic::new(step.context).to_record();
        step.records.extend(self.protocol().expect("the group exists").tombstones());
        step.records.push(Record::Group(Some(record.clone())));
        step.successor = Some(Successor::Classic(record));
        self.resume_later(caller, Request::Join(join));
    }

    /// Runs `action` on a clone of the step's draft or of the group. If it fails, all that it did is dropped.
    fn attempt(
        &mut self,
        family: Option<Family>,
        may_create: bool,
        step: &mut Step,
        action: impl FnOnce(&mut AnyModern, &mut fastrand::Rng, &mut Step) -> Result<Answer, ApiError>,
    ) -> Answer {
        let (records, effects) = (step.records.len(), step.effects.len());
        let outcome = self.draft(family, may_create, step).and_then(|mut draft| {
            let answer = action(&mut draft, &mut self.random, step)?;
            let downgraded = match &draft {
                AnyModern::Consumer(group) if step.records.len() > records => group.downgrade(step)?,
                _ => None,
            };
            step.successor = Some(match downgraded {
                None => Successor::Modern(draft.into()),
                Some(record) => {
                    step.effects.push(Effect::Report(Event::Converted { to: type_name(None) }));
                    step.records.extend(draft.protocol().tombstones());
                    step.records.push(Record::Group(Some(record.clone())));
                    Successor::Classic(record)
                }
            });
            Ok(answer)
        });
        outcome.unwrap_or_else(|refusal| {
            step.records.truncate(records);
            step.effects.truncate(effects);
            Answer::Refused(refusal)
        })
    }

    fn draft(
        &self,
        family: Option<Family>,
        may_create: bool,
        step: &mut Step,
    ) -> Result<AnyModern, ApiError> {
        let latest = match &step.successor {
            Some(Successor::Modern(draft)) => Some(&**draft),
            _ => self.modern.as_ref(),
        };
        match (latest, family.filter(|_| may_create), &self.classic) {
            (Some(latest), ..) if family.is_none_or(|family| family == latest.family()) => Ok(latest.clone()),
            (None, Some(family), None) => Ok(AnyModern::new(family)),
            // Its offsets go to the new protocol, for which a share group would have no use.
            (None, Some(family @ (Family::Consumer | Family::Streams)), Some(classic))
                if classic.listing().state == State::Empty =>
            {
                step.records.extend(classic.tombstones());
                Ok(AnyModern::new(family))
            }
            (None, Some(Family::Consumer), Some(classic)) => {
                step.report(Event::Converted { to: type_name(family) });
                step.records.extend(classic.tombstones());
                Ok(AnyModern::Consumer(ConsumerGroup::upgrade(classic, step)?))
            }
            _ => Err(self.not_found(type_name(family))),
        }
    }
}
