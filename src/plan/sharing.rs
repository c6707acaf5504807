//! Whether a buffer has bytes, or cache lines, in common with its neighbours in memory.

use super::copy::Plan;
use super::copy::layout::{Layout, span};
use std::ops::Range;

const CACHE_LINE: u64 = 64;

/// Whether a copy to memory at `dst` writes only whole cache lines. An integrated GPU writes back
/// whole lines, and so can undo what the host has meanwhile written to the rest of one.
pub fn writes_whole_lines(plan: &Plan, dst: usize) -> bool {
    let start = (dst as i64 + plan.dst) as u64;
    let steps = plan.dims.iter().map(|dim| dim.dst.unsigned_abs());
    steps.chain([start, plan.run]).all(|bytes| bytes.is_multiple_of(CACHE_LINE))
}

/// The plan with its one run lengthened to the end of a cache line, if it has only one.
pub fn padded_to_line(plan: Plan) -> Plan {
    if plan.dims.is_empty() {
        Plan { run: plan.run.next_multiple_of(CACHE_LINE), ..plan }
    } else {
        plan
    }
}

/// The bytes of `layout` within one `period`, if all its longer strides are multiples of that.
fn within_period(layout: &Layout, period: i64) -> Range<i64> {
    let inner = layout.axes().iter().filter(|axis| axis.stride % period != 0);
    span(layout.element, inner.map(|axis| (axis.extent as u64, axis.stride)))
}

/// Whether two non-empty buffers may overlap, where `second`'s minimum element is `distance` bytes
/// after `first`'s. A result of false is certain, and is given for buffers that lie side by side in
/// rows, planes or channels.
pub fn may_share_bytes(first: &Layout, second: &Layout, distance: i64) -> bool {
    let ahead = first.span();
    let behind = second.span();
    if ahead.end <= behind.start + distance || behind.end + distance <= ahead.start {
        return false;
    }
    let periods = first.axes().iter().map(|axis| axis.stride.abs()).filter(|&stride| stride > 0);
    let keeps_apart = |period: i64| {
        let own = within_period(first, period);
        let other = within_period(second, period);
        let gap = (other.start + distance - own.start).rem_euclid(period);
        own.end - own.start <= gap && gap + other.end - other.start <= period
    };
    !periods.into_iter().any(keeps_apart)
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;
    use std::collections::BTreeSet;

    fn layout(dims: &[(i32, i32)]) -> Layout {
        Layout::new(2, dims.iter().map(|&(extent, stride)| [0, extent, stride])).unwrap()
    }

    fn bytes(layout: &Layout, start: i64) -> BTreeSet<i64> {
        let element = (start..start + layout.element as i64).collect();
        layout.axes().iter().fold(element, |so_far: BTreeSet<i64>, axis| {
            let steps = (0..axis.extent).map(|at| at * axis.stride);
            steps.flat_map(|step| so_far.iter().map(move |byte| byte + step)).collect()
        })
    }

    #[test]
    fn parts_side_by_side_share_nothing() {
        let half = layout(&[(50, 1), (20, 100)]);
        assert!(!may_share_bytes(&half, &half, 100) && may_share_bytes(&half, &half, 98));
        let channel = layout(&[(50, 3), (20, 150)]);
        assert!(!may_share_bytes(&channel, &channel, 4) && may_share_bytes(&channel, &channel, 6));
        let planar_top = layout(&[(50, 1), (10, 50), (3, 1000)]);
        assert!(!may_share_bytes(&planar_top, &planar_top, 1000));
    }

    #[test]
    fn rows_fill_their_cache_lines_only_if_every_edge_is_on_one() {
        let fills = |dims: &[(i32, i32)], address| {
            let layout = layout(dims);
            writes_whole_lines(&Plan::between(&layout, &layout).unwrap(), address)
        };
        assert!(fills(&[(32, 1), (9, 96)], 128) && fills(&[(32, 1), (9, -96)], 4096));
        assert!(fills(&[(8, 1), (4, 8)], 64));
        assert!(!fills(&[(32, 1), (9, 96)], 16) && !fills(&[(31, 1), (9, 96)], 128));
        assert!(!fills(&[(32, 1), (9, 80)], 128) && !fills(&[(32, 2)], 128));
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn a_no_is_certain(
            first in prop::collection::vec((1..4, -9..10), 0..4),
            second in prop::collection::vec((1..4, -9..10), 0..4),
            distance in -20..20i64,
        ) {
            let first = layout(&first);
            let second = layout(&second);
            let are_apart = bytes(&first, 0).is_disjoint(&bytes(&second, distance));
            prop_assert!(are_apart || may_share_bytes(&first, &second, distance));
        }
    }
}
