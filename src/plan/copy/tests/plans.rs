//! Plans against copying element by element.

use super::seeded;
use crate::abi::Code;
use crate::host_memory::{self, HostMemory};
use crate::plan::copy::join::Joiner;
use crate::plan::copy::layout::Layout;
use crate::plan::copy::method::fits_a_region;
use crate::plan::copy::{EngineKind, Method, Plan};
use proptest::prelude::*;

fn layout(element: u64, dims: &[[i32; 3]]) -> Layout {
    Layout::new(element, dims.iter().copied()).unwrap()
}

/// Strides that keep the elements apart, in any order, with gaps, flips and broadcasts.
fn layouts(element: u64, rank: usize, longest: i32) -> impl Strategy<Value = Layout> {
    let extent = prop_oneof![1 => Just(0), 60 => 1..=longest];
    let sign = prop_oneof![6 => Just(1), 2 => Just(-1), 1 => Just(0)];
    let gap = prop_oneof![3 => Just(0), 1 => 0..2];
    let min = prop_oneof![4 => Just(0), 1 => -1..=1];
    let sorted = Just((0..rank).collect::<Vec<_>>());
    let order = prop_oneof![sorted.clone(), sorted.prop_shuffle()];
    (prop::collection::vec((min, extent, sign, gap), rank), order).prop_map(move |(axes, order)| {
        let (mut dims, mut stride) = (vec![[0; 3]; rank], 1);
        for at in order {
            let (min, extent, sign, gap) = axes[at];
            stride += gap;
            dims[at] = [if rank > 5 { 0 } else { min }, extent, stride * sign];
            stride *= extent.max(1);
        }
        layout(element, &dims)
    })
}

fn pairs() -> impl Strategy<Value = (Layout, Layout)> {
    let shape = prop_oneof![(0..=2usize, Just(40)), (3..=5usize, Just(4)), (6..=16usize, Just(2))];
    (prop::sample::select(&[1u64, 2, 3, 4, 8][..]), shape).prop_flat_map(
        |(element, (rank, most))| (layouts(element, rank, most), layouts(element, rank, most)),
    )
}

/// Each shared element's offset in the source's memory and in the destination's.
fn elements(src: &Layout, dst: &Layout) -> Vec<(usize, usize)> {
    let mut offsets = vec![(-src.span().start, -dst.span().start)];
    for (s, d) in src.axes().iter().zip(dst.axes()) {
        let shared = (s.min..s.min + s.extent).filter(|at| (d.min..d.min + d.extent).contains(at));
        let step = |at| {
            offsets
                .iter()
                .map(move |o| (o.0 + (at - s.min) * s.stride, o.1 + (at - d.min) * d.stride))
        };
        offsets = shared.flat_map(step).collect();
    }
    offsets.into_iter().map(|(from, to)| (from as usize, to as usize)).collect()
}

fn is_rectangular(plan: &Plan) -> bool {
    plan.dims.is_empty() || fits_a_region(plan)
}

fn run(plan: &Plan, src: &mut [u8], dst: &mut [u8]) {
    host_memory::copy(plan, HostMemory::of(src), HostMemory::of(dst));
}

/// Checks that `carry_out` does what copying element by element does, and nothing more.
fn check(src: &Layout, dst: &Layout, carry_out: impl FnOnce(Plan, &mut [u8], &mut [u8])) {
    let mut input: Vec<u8> = (0..src.size()).map(|at| (at % 251) as u8).collect();
    let (mut expected, size) = (vec![255; dst.size() as usize], src.element as usize);
    let mut output = expected.clone();
    for (from, to) in elements(src, dst) {
        expected[to..to + size].copy_from_slice(&input[from..from + size]);
    }
    if let Some(plan) = Plan::between(src, dst) {
        carry_out(plan.shifted(-src.span().start, -dst.span().start), &mut input, &mut output);
    }
    assert_eq!(output, expected);
}

proptest! {
    #![proptest_config(seeded(1500))]

    #[test]
    fn a_plan_copies_exactly_the_shared_elements((src, dst) in pairs()) {
        check(&src, &dst, |plan, input, output| run(&plan, input, output));
    }

    #[test]
    fn staged_uploads_are_exact((src, dst) in pairs(), limit in 1..200u64) {
        check(&src, &dst, |plan, input, output| {
            let (bytes, pieces) = (plan.bytes(), plan.pieces(Plan::bytes, limit));
            assert!(pieces.len() as u64 <= 4 * bytes.div_ceil(limit));
            for piece in pieces {
                let ((pack, unpack), mut stage) = (piece.through_dense(), vec![0; limit as usize]);
                run(&pack, input, &mut stage);
                run(&unpack, &mut stage, output);
            }
        });
    }

    #[test]
    fn staged_downloads_are_exact((src, dst) in pairs(), limit in 1..200u64) {
        check(&src, &dst, |plan, input, output| {
            for piece in plan.reversed().pieces(Plan::bytes, limit) {
                let ((unpack, pack), mut stage) = (piece.through_dense(), vec![0; limit as usize]);
                run(&pack.reversed(), input, &mut stage);
                run(&unpack.reversed(), &mut stage, output);
            }
        });
    }

    #[test]
    fn pieces_keep_their_reach_and_their_shape((src, dst) in pairs(), limit in 8..500u64) {
        check(&src, &dst, |plan, input, output| {
            let rectangular = is_rectangular(&plan);
            for piece in plan.pieces(Plan::reach, limit) {
                assert!(piece.reach() <= limit && (is_rectangular(&piece) || !rectangular));
                run(&piece, input, output);
            }
        });
    }

    #[test]
    fn joined_runs_are_exact((src, dst) in pairs()) {
        check(&src, &dst, |_, input, output| {
            let mut joiner = Joiner::default();
            for (from, to) in elements(&src, &dst) {
                joiner.push(from as i64, to as i64, src.element);
            }
            joiner.finish().for_each(|plan| run(&plan, input, output));
        });
    }

    #[test]
    fn a_command_for_each_run_is_exact((src, dst) in pairs()) {
        check(&src, &dst, |plan, input, output| {
            let Ok(()) = Method::Rows(EngineKind::Copy).for_each_command::<std::convert::Infallible>(&plan, |row| {
                assert!(row.dims.is_empty());
                run(row, input, output);
                Ok(())
            });
        });
    }
}

#[test]
fn common_frames_take_the_cheapest_route() {
    let own = |dims: &[[i32; 3]]| Plan::between(&layout(1, dims), &layout(1, dims)).unwrap();
    assert_eq!(own(&[[0, 640, 3], [0, 480, 1920], [0, 3, 1]]), Plan::plain(0, 0, 921_600));
    assert_eq!(own(&[[0, 640, 1], [0, 480, -640]]), Plan::plain(-306_560, -306_560, 307_200));
    assert!(is_rectangular(&own(&[[0, 256, 1], [0, 2160, 7680]])));
    let chroma = own(&[[0, 960, 2], [0, 540, 1920]]);
    assert_eq!((is_rectangular(&chroma), chroma.dims.len(), chroma.unit(0, 0)), (false, 1, 1));
}

#[test]
fn a_regular_frame_joins_into_one_copy() {
    let frame = layout(1, &[[0, 30, 2], [0, 20, 70], [0, 3, 2000]]);
    let mut joiner = Joiner::default();
    elements(&frame, &frame).iter().for_each(|&(from, to)| joiner.push(from as i64, to as i64, 1));
    assert_eq!(joiner.finish().collect::<Vec<_>>(), [Plan::between(&frame, &frame).unwrap()]);
}

#[test]
fn impossible_layouts_are_refused() {
    let code = |dims: &[[i32; 3]]| {
        Layout::new(8, dims.iter().copied()).unwrap_err().code(Code::InternalError)
    };
    assert_eq!(code(&[[0, 1, 1]; 17]), Code::BadDimensions as i32);
    assert_eq!(code(&[[0, -1, 1]]), Code::BufferExtentsNegative as i32);
    assert_eq!(code(&[[0, i32::MAX, i32::MIN]; 3]), Code::BufferAllocationTooLarge as i32);
    assert_eq!(code(&[[0, i32::MAX, 0]; 3]), Code::BufferAllocationTooLarge as i32);
}
