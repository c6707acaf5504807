//! The commands with which a device moves the bytes of a plan.
//!
//! Three faults of Intel's driver set the rules. A copy engine gets only plain copies, because the
//! driver encodes some regions wrongly for it. Regions on other engines keep to the same limits,
//! because an application's list may pass its copies on to a copy engine. And the driver's own copy
//! kernels never get an allocation above 4 GiB, because they truncate offsets to 32 bits.

use super::plan::{Dim, Plan};
use halide_ze_abi::thresholds::{
    COMMAND_REACH, LONG_ROW, LONGEST_REGION_PITCH, NARROWEST_REGION, WIDEST_REGION,
};

/// Up to this many rows, one command for each costs less than setting up any other method.
const FEW_ROWS: u64 = 16;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum EngineKind {
    Compute,
    Copy,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Method {
    /// The bytes are contiguous: one plain copy.
    Plain(EngineKind),
    /// A plain copy for each run.
    Rows(EngineKind),
    /// A region copy, on the compute engine.
    Region,
    /// This library's own kernel, which takes any shape.
    Kernel,
}

/// Which runs are worth a command each.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Rows {
    /// Those that are too wide for a region, if they are few or very long.
    FewOrLong,
    /// All that are too wide for a region.
    Wide,
    All,
}

/// How much addressing the allocations on the two sides need.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Addressing {
    Within4Gib,
    Beyond4Gib,
}

impl Method {
    /// `engine` is where plain copies should go.
    pub(super) fn choose(
        plan: &Plan,
        engine: EngineKind,
        rows: Rows,
        addressing: Addressing,
    ) -> Method {
        let wide = plan.run > WIDEST_REGION;
        let by_rows = match rows {
            Rows::FewOrLong => {
                wide && (plan.run >= LONG_ROW || plan.bytes() / plan.run <= FEW_ROWS)
            }
            Rows::Wide => wide,
            Rows::All => true,
        };
        let method = if plan.dims.is_empty() {
            Method::Plain(engine)
        } else if by_rows {
            Method::Rows(engine)
        } else if fits_a_region(plan) {
            Method::Region
        } else {
            Method::Kernel
        };
        match (addressing, method.engine()) {
            (Addressing::Beyond4Gib, EngineKind::Compute) => Method::Kernel,
            _ => method,
        }
    }

    pub fn engine(self) -> EngineKind {
        match self {
            Method::Plain(engine) | Method::Rows(engine) => engine,
            Method::Region | Method::Kernel => EngineKind::Compute,
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            Method::Plain(EngineKind::Compute) => "direct",
            Method::Plain(EngineKind::Copy) => "direct-engine",
            Method::Rows(EngineKind::Compute) => "rows",
            Method::Rows(EngineKind::Copy) => "rows-engine",
            Method::Region => "region",
            Method::Kernel => "kernel",
        }
    }

    /// Calls `append` with the part of `plan` that each command moves. Unless the method is the
    /// kernel, a part with no dimensions is a plain copy, and any other is a region.
    pub fn for_each_command<E>(
        self,
        plan: &Plan,
        mut append: impl FnMut(&Plan) -> Result<(), E>,
    ) -> Result<(), E> {
        match self {
            Method::Plain(_) | Method::Rows(_) => {
                for_each_run(&plan.dims, plan.src, plan.dst, &mut |src, dst| {
                    (0..plan.run).step_by(COMMAND_REACH as usize).try_for_each(|done| {
                        let bytes = COMMAND_REACH.min(plan.run - done);
                        append(&Plan::plain(src + done as i64, dst + done as i64, bytes))
                    })
                })
            }
            Method::Region => plan.pieces(Plan::reach, COMMAND_REACH).iter().try_for_each(append),
            Method::Kernel => plan.pieces(Plan::bytes, COMMAND_REACH).iter().try_for_each(append),
        }
    }
}

pub(super) fn fits_a_region(plan: &Plan) -> bool {
    let pitches = plan.run as i64..=LONGEST_REGION_PITCH as i64;
    let is_pitched = |stride: fn(&Dim) -> i64| match &plan.dims[..] {
        [rows] => pitches.contains(&stride(rows)),
        [rows, slices] => {
            pitches.contains(&stride(rows))
                && stride(slices) >= stride(rows) * rows.extent as i64
                && stride(slices) % stride(rows) == 0
        }
        _ => false,
    };
    (NARROWEST_REGION..=WIDEST_REGION).contains(&plan.run)
        && is_pitched(|dim| dim.src)
        && is_pitched(|dim| dim.dst)
}

fn for_each_run<E>(
    dims: &[Dim],
    src: i64,
    dst: i64,
    visit: &mut impl FnMut(i64, i64) -> Result<(), E>,
) -> Result<(), E> {
    let Some((outer, inner)) = dims.split_last() else { return visit(src, dst) };
    (0..outer.extent as i64)
        .try_for_each(|at| for_each_run(inner, src + at * outer.src, dst + at * outer.dst, visit))
}
