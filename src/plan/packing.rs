//! Places buffers in one piece of memory, so that those that are never alive together share bytes.

use std::cmp::Reverse;
use std::ops::Range;

#[derive(Clone, Debug)]
pub struct Item {
    pub bytes: u64,
    /// From the moment of its allocation to that of its free.
    pub life: Range<usize>,
    /// Its offset, if that has been decided already.
    pub fixed: Option<u64>,
}

impl Item {
    fn meets(&self, other: &Item) -> bool {
        self.life.start < other.life.end && other.life.start < self.life.end
    }
}

/// The bytes that the items need at these offsets.
pub fn extent(items: &[Item], offsets: &[u64]) -> u64 {
    items.iter().zip(offsets).map(|(item, offset)| offset + item.bytes).max().unwrap_or(0)
}

/// The most bytes that are alive at one moment. No packing needs fewer.
pub fn least_extent(items: &[Item]) -> u64 {
    let alive_with = |first: &Item| {
        items
            .iter()
            .filter(|item| item.life.contains(&first.life.start))
            .map(|item| item.bytes)
            .sum()
    };
    items.iter().map(alive_with).max().unwrap_or(0)
}

/// Gives each item in turn the lowest offset that is free for all its life.
fn place_in_order(items: &[Item], order: &[usize]) -> Vec<u64> {
    let mut offsets: Vec<_> = items.iter().map(|item| item.fixed).collect();
    for &next in order {
        let item = &items[next];
        let placed = items.iter().zip(&offsets).filter(|(other, _)| other.meets(item));
        let mut taken: Vec<_> =
            placed.filter_map(|(other, &at)| Some((at?, other.bytes))).collect();
        taken.sort_unstable();
        let step_over = |free: u64, (start, bytes): (u64, u64)| {
            if start < free + item.bytes { free.max(start + bytes) } else { free }
        };
        offsets[next] = Some(taken.into_iter().fold(0, step_over));
    }
    offsets.into_iter().flatten().collect()
}

/// Returns an offset for each item. Optimal packing is hard, so this tries a few orders. It
/// improves each by repeatedly placing the item that ended up highest earlier in the order.
pub fn pack(items: &[Item]) -> Vec<u64> {
    const ATTEMPTS: usize = 24;
    const PRIORITIES: [fn(&Item) -> u64; 3] = [
        |item| item.bytes,
        |item| item.life.len() as u64,
        |item| item.bytes * item.life.len() as u64,
    ];
    let good_enough = least_extent(items) / 64 * 65;
    let mut order: Vec<_> = (0..items.len()).filter(|&at| items[at].fixed.is_none()).collect();
    let mut best = place_in_order(items, &order);
    for priority in PRIORITIES {
        order.sort_by_key(|&at| Reverse(priority(&items[at])));
        for attempt in 0..ATTEMPTS {
            if extent(items, &best) <= good_enough {
                return best;
            }
            let offsets = place_in_order(items, &order);
            let top = |&rank: &usize| offsets[order[rank]] + items[order[rank]].bytes;
            let Some(highest) = (0..order.len()).max_by_key(top) else { return best };
            // Always going to the very front would soon repeat the same orders.
            order[attempt % (highest + 1)..=highest].rotate_right(1);
            if extent(items, &offsets) < extent(items, &best) {
                best = offsets;
            }
        }
    }
    best
}

#[cfg(test)]
mod tests {
    use super::*;
    use fastrand::Rng;

    /// Stages of many sizes, most of which are read only by the next few.
    fn pipeline(dice: &mut Rng) -> Vec<Item> {
        let stage = |at: usize| {
            let readers = if dice.u32(..5) == 0 { dice.usize(2..20) } else { dice.usize(2..4) };
            Item { bytes: dice.u64(1..5) << dice.u32(16..22), life: at..at + readers, fixed: None }
        };
        (0..30).map(stage).collect()
    }

    fn check_apart(items: &[Item], offsets: &[u64]) {
        for (first, second) in
            (0..items.len()).flat_map(|first| (0..first).map(move |second| (first, second)))
        {
            let ends_before =
                |low: usize, high: usize| offsets[low] + items[low].bytes <= offsets[high];
            assert!(
                !items[first].meets(&items[second])
                    || ends_before(first, second)
                    || ends_before(second, first)
            );
        }
    }

    #[test]
    fn items_that_meet_are_apart_and_little_is_wasted() {
        for seed in 0..100 {
            let items = pipeline(&mut Rng::with_seed(seed));
            let offsets = pack(&items);
            check_apart(&items, &offsets);
            let [needed, least] = [extent(&items, &offsets), least_extent(&items)];
            assert!(
                least <= needed && needed <= least + least / 10,
                "seed {seed}: {needed} for {least}"
            );
        }
    }

    #[test]
    fn fixed_items_stay() {
        let mut items = pipeline(&mut Rng::with_seed(1));
        let earlier = pack(&items[..8]);
        items.iter_mut().zip(&earlier).for_each(|(item, &offset)| item.fixed = Some(offset));
        let offsets = pack(&items);
        assert_eq!(offsets[..8], earlier);
        check_apart(&items, &offsets);
    }
}
