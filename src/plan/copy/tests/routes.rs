//! The route of common frames as a table, and each limit of Intel's driver as a property.

use super::seeded;
use crate::plan::copy::route::{self, *};
use crate::plan::copy::{Dim, EngineKind, Method, Plan};
use halide_ze_abi::thresholds::STAGED_PIECE;
use proptest::prelude::*;
use proptest::sample::select;
use {Addressing::*, Direction::*, HostKind::*, Pace::*};

const KIB: u64 = 1 << 10;
const MIB: u64 = 1 << 20;

/// Lunar Lake under a current driver.
const INTEGRATED: Traits = Traits {
    discrete: false,
    copy_engine: true,
    maps_gaps: true,
    longest_waiting_upload: 0,
    parallel_staging: false,
    plain_only: false,
};
/// Arc A-series under a current driver, with immediate lists.
const DISCRETE: Traits = Traits { discrete: true, longest_waiting_upload: 4 * MIB, ..INTEGRATED };
/// Tiger Lake under release 22.43.
const OLD: Traits = Traits { copy_engine: false, maps_gaps: false, ..INTEGRATED };
const SAFE: Traits = Traits { plain_only: true, ..DISCRETE };

const UPLOAD: Transfer =
    Transfer { direction: Upload, pace: Blocking, host: Ordinary, addressing: Within4Gib };
const DOWNLOAD: Transfer = Transfer { direction: Download, ..UPLOAD };

/// The same layout on both sides. Each loop is an extent and a stride.
fn shape(run: u64, loops: &[(u64, u64)]) -> Plan {
    let dim =
        |&(extent, stride): &(u64, u64)| Dim { extent, src: stride as i64, dst: stride as i64 };
    Plan { run, src: 0, dst: 0, dims: loops.iter().map(dim).collect() }
}

#[test]
#[rustfmt::skip]
fn common_frames_take_these_routes() {
    let dense = |bytes| shape(bytes, &[]);
    let background = |transfer| Transfer { pace: Background, ..transfer };
    let pinned = |transfer| Transfer { host: Pinned, ..transfer };
    let huge = |transfer| Transfer { addressing: Beyond4Gib, ..transfer };
    let top_of_planes = shape(1920 * 540, &[(3, 1920 * 1080)]);
    let window = shape(7000, &[(2160, 7680)]);
    let wide_window = shape(60_000, &[(2000, 61_440)]);
    let chroma = shape(1, &[(518_400, 2)]);
    let table = [
        // On an integrated GPU, a discrete one, an old one, and under HL_ZE_SAFE.
        (dense(256 * KIB),     UPLOAD,               ["staged", "staged", "staged", "staged"]),
        (dense(256 * KIB + 1), UPLOAD,               ["direct", "staged", "direct", "staged"]),
        (dense(256 * KIB + 1), DOWNLOAD,             ["direct", "direct", "direct", "staged"]),
        (dense(MIB - 1),       DOWNLOAD,             ["direct", "direct", "direct", "staged"]),
        (dense(MIB),           UPLOAD,               ["direct", "direct-engine", "direct", "staged"]),
        (dense(100),           pinned(UPLOAD),       ["staged", "staged", "staged", "staged"]),
        (dense(100),           pinned(DOWNLOAD),     ["direct", "direct", "direct", "staged"]),
        (dense(1920 * 1080),   background(UPLOAD),   ["direct-engine", "direct-engine", "direct", "staged"]),
        (dense(100),           background(DOWNLOAD), ["direct-engine", "direct-engine", "direct", "staged"]),
        (top_of_planes.clone(), UPLOAD,              ["rows", "rows-engine", "rows", "staged-rows"]),
        (top_of_planes,        huge(DOWNLOAD),       ["rows-engine", "rows-engine", "staged-kernel", "staged-kernel"]),
        (window.clone(),       UPLOAD,               ["region", "region", "staged-region", "staged-rows"]),
        (window.clone(),       pinned(DOWNLOAD),     ["region", "region", "region", "staged-rows"]),
        (window,               huge(UPLOAD),         ["staged-kernel"; 4]),
        (wide_window.clone(),  UPLOAD,               ["staged-kernel", "staged-kernel", "staged-kernel", "staged-rows"]),
        (wide_window,          pinned(UPLOAD),       ["rows", "rows-engine", "rows", "staged-rows"]),
        (shape(256, &[(2160, 7680)]), UPLOAD,        ["staged-region", "staged-region", "staged-region", "staged-rows"]),
        (shape(4096, &[(100, 256 * KIB)]), UPLOAD,   ["staged-kernel", "staged-kernel", "staged-kernel", "staged-rows"]),
        (chroma,               DOWNLOAD,             ["staged-kernel", "staged-kernel", "staged-kernel", "staged-rows"]),
    ];
    for (plan, transfer, expected) in table {
        let names = [INTEGRATED, DISCRETE, OLD, SAFE].map(|traits| Route::choose(&plan, transfer, &traits).name());
        assert_eq!(names, expected, "{plan:?} {transfer:?}");
    }
}

#[test]
fn several_threads_stage_only_large_ordinary_transfers() {
    let parallel = Traits { parallel_staging: true, ..DISCRETE };
    let name = |bytes, host| {
        Route::choose(&shape(bytes, &[]), Transfer { host, ..UPLOAD }, &parallel).name()
    };
    assert_eq!(name(4 * MIB, Ordinary), "direct-engine");
    assert_eq!(name(4 * MIB + 1, Ordinary), "staged-engine");
    assert_eq!(name(4 * MIB + 1, Pinned), "direct-engine");
    assert_eq!(name(4 * MIB, OutOfReach), "staged-engine");
}

#[test]
fn copies_within_a_device_take_these_methods() {
    let name = |plan, addressing| route::within_device(&plan, addressing, false).name();
    assert_eq!(name(shape(MIB, &[]), Within4Gib), "direct");
    assert_eq!(name(shape(MIB, &[]), Beyond4Gib), "kernel");
    assert_eq!(name(shape(32 * KIB + 1, &[(16, MIB)]), Within4Gib), "rows");
    assert_eq!(name(shape(32 * KIB + 1, &[(17, MIB)]), Within4Gib), "kernel");
    assert_eq!(name(shape(32 * KIB, &[(17, 256 * KIB - 1)]), Within4Gib), "region");
    assert_eq!(name(shape(63, &[(17, 64)]), Within4Gib), "kernel");
}

/// Runs and gaps on both sides of each threshold, with up to three loops.
fn plans() -> impl Strategy<Value = Plan> {
    let near = (select(&[2, 64, KIB, 16 * KIB, 32 * KIB, 256 * KIB, MIB, 1 << 30][..]), 0..4u64);
    let run = near.prop_map(|(size, step)| [size - 1, size, size + 1, 3 * size][step as usize]);
    let gap = || select(&[0, 0, 1, 64, 255 * KIB, 1 << 31][..]);
    let loops = prop::collection::vec((1..20u64, gap(), gap(), prop::bool::weighted(0.1)), 0..=3);
    (run, loops).prop_map(|(run, loops)| {
        let mut plan = Plan::plain(0, 0, run);
        let mut spans = [run; 2];
        for (extent, src_gap, dst_gap, flipped) in loops {
            // A gibibyte is 512 pieces, so the whole stays within a few of those.
            let extent = extent.min((4 << 30) / plan.bytes()).max(1);
            let [src, dst] = [spans[0] + src_gap, spans[1] + dst_gap];
            let sign = if flipped { -1 } else { 1 };
            plan.dims.push(Dim { extent, src: src as i64 * sign, dst: dst as i64 });
            spans = [src * extent, dst * extent];
        }
        plan.simplified()
    })
}

fn transfers() -> impl Strategy<Value = Transfer> {
    let hosts = select(&[Ordinary, Ordinary, Pinned, OutOfReach][..]);
    let addressings = select(&[Within4Gib, Within4Gib, Beyond4Gib][..]);
    (select(&[Upload, Download][..]), select(&[Blocking, Background][..]), hosts, addressings)
        .prop_map(|(direction, pace, host, addressing)| Transfer {
            direction,
            pace,
            host,
            addressing,
        })
}

fn any_traits() -> impl Strategy<Value = Traits> {
    let no_engine = Traits { copy_engine: false, ..DISCRETE };
    let parallel = Traits { parallel_staging: true, maps_gaps: false, ..DISCRETE };
    select(vec![INTEGRATED, DISCRETE, OLD, SAFE, no_engine, parallel])
}

fn commands_of(method: Method, plan: &Plan) -> Vec<Plan> {
    let mut commands = Vec::new();
    let Ok(()) = method.for_each_command::<std::convert::Infallible>(plan, |command| {
        commands.push(command.clone());
        Ok(())
    });
    commands
}

/// The limits are written out, so that a change to a threshold cannot move them.
fn check_driver_limits(method: Method, addressing: Addressing, plan: &Plan) {
    let commands = commands_of(method, plan);
    assert_eq!(commands.iter().map(Plan::bytes).sum::<u64>(), plan.bytes());
    if method == Method::Kernel {
        return assert!(commands.iter().all(|command| command.bytes() < 1 << 31));
    }
    assert!(addressing == Within4Gib || method.engine() == EngineKind::Copy, "32-bit copy kernels");
    for command in commands {
        assert!(command.reach() < 1 << 31, "32-bit sizes");
        let Some(rows) = command.dims.first() else { continue };
        assert_eq!(method.engine(), EngineKind::Compute, "a region on a copy engine");
        assert!(command.dims.len() <= 2 && rows.extent > 1);
        assert!(command.run / 2 <= 16_384, "a blit's width, in pixels of two bytes or more");
        for pitch in [rows.src, rows.dst] {
            assert!((command.run as i64..1 << 18).contains(&pitch), "a blit's pitch");
        }
    }
}

proptest! {
    #![proptest_config(seeded(600))]

    #[test]
    fn no_transfer_passes_a_limit_of_the_driver(
        plan in plans(), transfer in transfers(), traits in any_traits()
    ) {
        match Route::choose(&plan, transfer, &traits) {
            Route::Direct(method) => {
                prop_assert!(method != Method::Kernel && transfer.host != OutOfReach);
                check_driver_limits(method, transfer.addressing, &plan);
            }
            Route::Staged(method) => {
                let pieces = towards_device(&plan, transfer.direction).pieces(Plan::bytes, STAGED_PIECE);
                // The pieces between the first and the last repeat the first one's shape.
                for piece in [&pieces[0], &pieces[pieces.len() - 1]] {
                    let (_, on_device) = piece.through_dense();
                    check_driver_limits(method, transfer.addressing, &on_device);
                    check_driver_limits(method, transfer.addressing, &on_device.reversed());
                }
            }
        }
    }

    #[test]
    fn no_copy_within_a_device_passes_one(plan in plans(), beyond: bool, plain_only: bool) {
        let addressing = if beyond { Beyond4Gib } else { Within4Gib };
        let method = route::within_device(&plan, addressing, plain_only);
        check_driver_limits(method, addressing, &plan);
    }

    #[test]
    fn ordinary_memory_reaches_the_driver_only_as_it_can_take_it(
        plan in plans(), transfer in transfers(), traits in any_traits()
    ) {
        let transfer = Transfer { host: Ordinary, ..transfer };
        let on_host = plan.spans()[usize::from(transfer.direction == Download)].clone();
        match Route::choose(&plan, transfer, &traits) {
            Route::Direct(Method::Region) if !traits.maps_gaps => {
                prop_assert_eq!((on_host.end - on_host.start) as u64, plan.bytes());
            }
            Route::Direct(Method::Plain(EngineKind::Compute) | Method::Rows(EngineKind::Compute)) => {
                prop_assert!(transfer.direction == Download || plan.run > traits.longest_waiting_upload);
            }
            _ => {}
        }
    }

    #[test]
    fn only_a_stream_with_a_copy_engine_uses_one(
        plan in plans(), transfer in transfers(), traits in any_traits()
    ) {
        let method = Route::choose(&plan, transfer, &traits).method();
        prop_assert!(method.engine() == EngineKind::Compute || traits.copy_engine);
    }

    #[test]
    fn the_safe_setting_leaves_staging_and_plain_copies(plan in plans(), transfer in transfers()) {
        let name = Route::choose(&plan, transfer, &SAFE).name();
        match transfer.addressing {
            Within4Gib => prop_assert!(["staged", "staged-rows"].contains(&name)),
            Beyond4Gib => prop_assert_eq!(name, "staged-kernel"),
        }
    }
}
