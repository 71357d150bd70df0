//! Who is a member: joining, taking over a static member's place, leaving and timing out.

use std::sync::Arc;

use klamm_config::quoted;
use klamm_protocol::records::encode_versioned;
use klamm_protocol::records::offsets::Part;
use klamm_protocol::{ApiError, KafkaError};

use super::checks::{check, is_blank};
use super::{Dialect, Holding, Member, Modern, Phase, Timer};
use crate::group::effects::Step;
use crate::group::events::Event;
use crate::group::records::BadRecord;
use crate::group::request::Text;

/// In place of its epoch, a member says that it joins or leaves.
pub const JOINING: i32 = 0;
const LEAVING: i32 = -1;
/// A static member keeps its place until its session ends.
const LEAVING_FOR_A_WHILE: i32 = -2;

/// Who the sender of a heartbeat says it is.
pub struct Claim<'a> {
    pub id: Text,
    pub instance_id: Option<&'a str>,
    pub epoch: i32,
}

impl Claim<'_> {
    pub fn check(&self, group: &str, rack: Option<&str>) -> Result<(), ApiError> {
        check(&[
            (is_blank(Some(&self.id)), "The member id is empty."),
            (is_blank(Some(group)), "The group id is empty."),
            (is_blank(self.instance_id), "The instance id is empty."),
            (is_blank(rack), "The rack is empty."),
            (self.epoch < LEAVING_FOR_A_WHILE, "No member has that epoch."),
            (
                self.epoch == LEAVING_FOR_A_WHILE && self.instance_id.is_none(),
                "Only a static member can leave for a while.",
            ),
        ])
    }
}

impl<D: Dialect> Modern<D> {
    /// Finds a member, unless another has taken over its instance id.
    pub fn identify(&self, id: &str, instance_id: Option<&str>) -> Result<&Member<D>, ApiError> {
        let unknown = |what, name| {
            ApiError::new(KafkaError::UnknownMemberId, format!("The group has no {what} {}.", quoted(name)))
        };
        match instance_id.map(|instance_id| (instance_id, self.of_instance(instance_id))) {
            Some((instance_id, None)) => Err(unknown("instance", instance_id)),
            Some((instance_id, Some(holder))) if &**holder != id => Err(ApiError::new(
                KafkaError::FencedInstanceId,
                format!("Another member has taken over the instance id {}.", quoted(instance_id)),
            )),
            _ => self.members.get(id).ok_or_else(|| unknown("member", id)),
        }
    }

    pub fn of_instance(&self, instance_id: &str) -> Option<&Text> {
        self.by_instance.get(instance_id)
    }

    pub fn check_room(&self, claim: &Claim, max_size: i32) -> Result<(), ApiError> {
        let has_place = self.members.contains_key(&claim.id)
            || claim.instance_id.is_some_and(|it| self.of_instance(it).is_some());
        if has_place || self.members.len() < max_size as usize {
            return Ok(());
        }
        Err(ApiError::new(
            KafkaError::GroupMaxSizeReached,
            format!("The group is full, with {max_size} members."),
        ))
    }

    /// The member as it was, or a blank one if it is new.
    ///
    /// One that missed its last answer is an epoch behind. It may go on if `is_within` its holding.
    pub fn admit(
        &mut self,
        claim: &Claim,
        max_size: i32,
        is_within: impl FnOnce(&Holding<D::Unit>) -> bool,
        step: &mut Step,
    ) -> Result<Member<D>, ApiError> {
        self.check_room(claim, max_size)?;
        if claim.epoch != JOINING {
            let member = self.identify(&claim.id, claim.instance_id)?;
            let Holding { epoch, previous_epoch, .. } = *member.holding;
            if claim.epoch == epoch
                || claim.epoch < epoch && claim.epoch == previous_epoch && is_within(&member.holding)
            {
                return Ok(member.clone());
            }
            let message = format!(
                "The member's epoch is {epoch}, not {}. It must give up all that it holds, and join again.",
                claim.epoch
            );
            return Err(ApiError::new(KafkaError::FencedMemberEpoch, message));
        }
        if let Some(former_id) = claim.instance_id.and_then(|it| self.of_instance(it)).cloned() {
            let former = &self.members[&former_id];
            // The same id is a member that was fenced, or never heard the answer to its first heartbeat.
            if former_id != claim.id
                && former.holding.epoch != LEAVING_FOR_A_WHILE
                && !D::is_classic(&former.profile)
            {
                let message = format!("The member {} still has this instance id.", quoted(&former_id));
                return Err(ApiError::new(KafkaError::UnreleasedInstanceId, message));
            }
            self.take_over(&former_id, &claim.id, step)?;
        }
        Ok(self.members.get(&claim.id).cloned().unwrap_or_default())
    }

    /// Gives a static member's place to its new id.
    pub fn take_over(&mut self, former_id: &Text, id: &Text, step: &mut Step) -> Result<(), BadRecord> {
        let (former, target) = (self.members[former_id].clone(), self.target_of(former_id));
        self.remove(former_id, step)?;
        self.set_profile(id, &former.profile, step)?;
        self.write(Part::Target, id, Some(D::encode_target(&target)?), step)?;
        self.set_holding(
            id,
            &Holding { epoch: JOINING, previous_epoch: JOINING, ..(*former.holding).clone() },
            step,
        )
    }

    /// Says whether that is news.
    pub fn set_profile(
        &mut self,
        id: &Text,
        profile: &D::Profile,
        step: &mut Step,
    ) -> Result<bool, BadRecord> {
        let is_news = self.members.get(id).is_none_or(|member| *member.profile != *profile);
        if is_news {
            self.write(Part::Member, id, Some(encode_versioned(profile, 0)?), step)?;
        }
        Ok(is_news)
    }

    pub fn set_holding(
        &mut self,
        id: &Text,
        holding: &Holding<D::Unit>,
        step: &mut Step,
    ) -> Result<(), BadRecord> {
        self.write(Part::Holding, id, Some(D::encode_holding(holding)?), step)
    }

    pub fn renew_session(&mut self, id: &Text, step: &Step) {
        let timeout_ms = D::session_timeout_ms(&self.members[id].profile, step.settings());
        self.timers.set(id, Timer::Session, step.after(timeout_ms));
    }

    pub fn leave(&mut self, claim: &Claim, step: &mut Step) -> Result<(), ApiError> {
        let holding = self.identify(&claim.id, claim.instance_id)?.holding.clone();
        if claim.epoch == LEAVING {
            return Ok(self.dismiss(std::slice::from_ref(&claim.id), step)?);
        }
        // Its successor begins at epoch 0, and may commit for all of these.
        let assigned = holding.assigned.keys().map(|unit| (unit.clone(), JOINING)).collect();
        let away = Holding { epoch: LEAVING_FOR_A_WHILE, assigned, revoking: Default::default(), ..*holding };
        Ok(self.set_holding(&claim.id, &away, step)?)
    }

    pub fn dismiss(&mut self, ids: &[Text], step: &mut Step) -> Result<(), BadRecord> {
        ids.iter().try_for_each(|id| self.remove(id, step))?;
        D::tidy(self, step)?;
        self.raise_epoch(step)?;
        if self.members.is_empty() { self.set_target_epoch(0, step) } else { Ok(()) }
    }

    /// Dismisses the member whose deadline is the earliest.
    pub fn expire_next(&mut self, step: &mut Step) -> Result<(), BadRecord> {
        let (member_id, timer) = self.timers.first().expect("a deadline has passed");
        let why = match timer {
            Timer::Session => "its session timed out",
            Timer::Rebalance => "it did not do its part within the rebalance time-out",
        };
        step.report(Event::Dropped { member_id: member_id.clone(), why });
        self.dismiss(&[member_id], step)
    }

    fn remove(&mut self, id: &Text, step: &mut Step) -> Result<(), BadRecord> {
        [Part::Holding, Part::Target, Part::Member]
            .into_iter()
            .try_for_each(|part| self.write(part, id, None, step))
    }

    pub(super) fn replay_profile(&mut self, id: &Text, profile: Option<D::Profile>, step: &Step) {
        let before = self.members.get(id).cloned();
        self.own.reindex(id, before.as_ref().map(|member| &*member.profile), profile.as_ref());
        if let Some(instance_id) = before.as_ref().and_then(|member| D::instance_id(&member.profile)) {
            self.by_instance.remove(instance_id);
        }
        let Some(profile) = profile else {
            self.replay_holding(id, None, step);
            self.members.remove(id);
            return self.timers.clear(id, Timer::Session);
        };
        if let Some(instance_id) = D::instance_id(&profile) {
            self.by_instance.insert(instance_id.into(), id.clone());
        }
        let holding = before.map(|member| member.holding).unwrap_or_default();
        self.members.insert(id.clone(), Member { profile: profile.into(), holding });
        self.renew_session(id, step);
        self.time_revocation(id, step);
    }

    pub(super) fn replay_holding(&mut self, id: &Text, holding: Option<Holding<D::Unit>>, step: &Step) {
        if holding.is_some() && !self.members.contains_key(id) {
            self.replay_profile(id, Some(D::Profile::default()), step);
        }
        let Some(member) = self.members.get_mut(id) else { return };
        let after = Arc::new(holding.unwrap_or_default());
        let before = std::mem::replace(&mut member.holding, after.clone());
        for unit in before.units().filter(|unit| after.since(unit).is_none()) {
            self.holders.remove(&(unit.clone(), id.clone()));
        }
        self.holders.extend(
            after.units().filter(|unit| before.since(unit).is_none()).map(|unit| (unit.clone(), id.clone())),
        );
        self.settled.replace(before.settled_epoch(), after.settled_epoch());
        self.timers.clear(id, Timer::Rebalance);
        self.time_revocation(id, step);
    }

    fn time_revocation(&mut self, id: &Text, step: &Step) {
        let member = &self.members[id];
        if member.holding.phase == Phase::Revoking
            && member.holding.epoch != LEAVING_FOR_A_WHILE
            && let Some(timeout_ms) =
                D::revocation_timeout_ms(&member.profile).filter(|&timeout_ms| timeout_ms >= 0)
        {
            self.timers.set_if_absent(id, Timer::Rebalance, step.after(timeout_ms));
        }
    }
}
