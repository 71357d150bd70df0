//! Shares what cannot be budgeted: whichever tenant has had the least goes next.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

/// Each tenant's items keep their order. A tenant saves nothing up while it has none waiting.
pub struct FairQueue<T> {
    shares: Vec<Share<T>>,
    /// What the tenant that was served last had used by then.
    clock: u64,
}

struct Share<T> {
    tenant: Arc<str>,
    used: u64,
    waiting: VecDeque<T>,
}

impl<T> Default for FairQueue<T> {
    fn default() -> Self {
        Self { shares: Vec::new(), clock: 0 }
    }
}

impl<T> FairQueue<T> {
    pub fn push(&mut self, tenant: &Arc<str>, item: T) {
        self.share_of(tenant).waiting.push_back(item);
    }

    pub fn pop(&mut self) -> Option<(Arc<str>, T)> {
        let share = self.shares.iter_mut().filter(|it| !it.waiting.is_empty()).min_by_key(|it| it.used)?;
        let next = (share.tenant.clone(), share.waiting.pop_front()?);
        // The cost is often known only afterwards. Until then, equals take turns.
        (self.clock, share.used) = (share.used, share.used + 1);
        self.shares.retain(|it| !it.waiting.is_empty() || it.used > self.clock);
        Some(next)
    }

    /// `cost` is in any unit, the same for all.
    pub fn charge(&mut self, tenant: &Arc<str>, cost: u64) {
        self.share_of(tenant).used += cost;
    }

    /// Drops the items, and remembers what each tenant has used.
    pub fn clear(&mut self) {
        self.shares.iter_mut().for_each(|share| share.waiting.clear());
    }

    pub fn waiting(&self) -> usize {
        self.shares.iter().map(|share| share.waiting.len()).sum()
    }

    fn share_of(&mut self, tenant: &Arc<str>) -> &mut Share<T> {
        let at = self.shares.iter().position(|share| share.tenant == *tenant).unwrap_or_else(|| {
            self.shares.push(Share { tenant: tenant.clone(), used: self.clock, waiting: VecDeque::new() });
            self.shares.len() - 1
        });
        &mut self.shares[at]
    }
}

/// For a cache that is full: the tenant that must make room for `newcomer`, because it would still hold no less.
pub fn must_make_room<'a>(
    held: impl Iterator<Item = (&'a str, usize)>,
    newcomer: (&str, usize),
) -> Option<&'a str> {
    let mut totals = BTreeMap::<_, usize>::new();
    held.for_each(|(tenant, weight)| *totals.entry(tenant).or_default() += weight);
    let own = totals.get(newcomer.0).copied().unwrap_or(0);
    let (largest, most) = totals.into_iter().max_by_key(|&(_, total)| total)?;
    (most >= own + 2 * newcomer.1).then_some(largest)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn serve(queue: &mut FairQueue<u64>, count: usize) -> String {
        let mut next = || queue.pop().inspect(|(tenant, cost)| queue.charge(tenant, *cost));
        (0..count).filter_map(|_| Some(next()?.0.to_string())).collect()
    }

    #[test]
    fn tenants_get_equal_shares_of_cost_and_none_saves_up_while_it_is_idle() {
        let (mut queue, [a, b]) = (FairQueue::default(), ["a", "b"].map(Arc::from));
        (0..100).for_each(|_| queue.push(&a, 299));
        assert_eq!(serve(&mut queue, 50), "a".repeat(50));
        (0..100).for_each(|_| queue.push(&b, 99));
        assert_eq!(serve(&mut queue, 12), "bbbabbbabbba");
    }

    #[test]
    fn only_a_tenant_that_holds_more_makes_room() {
        let held = || [("a", 1), ("a", 1), ("a", 1), ("b", 1), ("c", 2)].into_iter();
        assert_eq!(
            ["a", "b", "c", "d"].map(|it| must_make_room(held(), (it, 1))),
            [None, Some("a"), None, Some("a")]
        );
    }
}
