//! The choice of a copy's route, from its plan, the memory on each side and the device's traits.

pub use super::method::Addressing;
use super::method::{EngineKind, Method, Rows};
use super::plan::Plan;
use halide_ze_abi::thresholds::{
    COPY_ENGINE_FROM, NARROWEST_DIRECT_ROW, PARALLEL_ABOVE, STAGED_UP_TO,
};
use std::borrow::Cow;

/// How bytes travel between the host and a device.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Route {
    /// The device's commands read or write the caller's memory. The method is never the kernel.
    Direct(Method),
    /// The host packs or unpacks staging memory, piece by piece. The method moves a piece between
    /// that and its place on the device; the kernel does so by way of dense device memory.
    Staged(Method),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Direction {
    Upload,
    Download,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Pace {
    /// The caller may reuse the host memory as soon as the call returns.
    Blocking,
    /// The caller may reuse the host memory once it has waited for the transfer.
    Background,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum HostKind {
    Ordinary,
    /// The driver has allocated or imported it for this device.
    Pinned,
    /// The device must not access it directly, for one of these reasons: it is pinned for another
    /// device, it is only partly pinned, it lies in an allocation above 4 GiB, the driver cannot
    /// pin it, or a download would write part of a cache line.
    OutOfReach,
}

/// Everything about a copy between the host and a device except its shape.
#[derive(Clone, Copy, Debug)]
pub struct Transfer {
    pub direction: Direction,
    pub pace: Pace,
    pub host: HostKind,
    /// How large the device's allocation is.
    pub addressing: Addressing,
}

/// What a route depends on in a device, its driver, the caller's stream and the settings.
#[derive(Clone, Copy, Debug)]
pub struct Traits {
    pub discrete: bool,
    /// The stream can hand work to a copy engine.
    pub copy_engine: bool,
    /// The driver maps the gaps between a region's rows in ordinary memory.
    pub maps_gaps: bool,
    /// The largest plain upload of ordinary memory before which the driver would wait for the
    /// stream's list to drain.
    pub longest_waiting_upload: u64,
    /// Several threads pack staging memory.
    pub parallel_staging: bool,
    /// `HL_ZE_SAFE`: staging memory, plain copies and the compute engine.
    pub plain_only: bool,
}

impl Route {
    pub fn choose(plan: &Plan, transfer: Transfer, traits: &Traits) -> Route {
        match direct_method(plan, transfer, traits) {
            Some(method) => Route::Direct(method),
            None => Route::Staged(staged_method(plan, transfer, traits)),
        }
    }

    pub fn method(self) -> Method {
        let (Route::Direct(method) | Route::Staged(method)) = self;
        method
    }

    /// The name in the log, the trace and the self-test.
    pub fn name(self) -> &'static str {
        match self {
            Route::Direct(method) => method.name(),
            Route::Staged(Method::Plain(EngineKind::Compute)) => "staged",
            Route::Staged(Method::Plain(EngineKind::Copy)) => "staged-engine",
            Route::Staged(Method::Rows(EngineKind::Compute)) => "staged-rows",
            Route::Staged(Method::Rows(EngineKind::Copy)) => "staged-rows-engine",
            Route::Staged(Method::Region) => "staged-region",
            Route::Staged(Method::Kernel) => "staged-kernel",
        }
    }
}

/// The method for a copy between two allocations of one device.
pub fn within_device(plan: &Plan, addressing: Addressing, plain_only: bool) -> Method {
    let rows = if plain_only { Rows::All } else { Rows::FewOrLong };
    Method::choose(plan, EngineKind::Compute, rows, addressing)
}

/// Orients a plan from the host to the device, whichever way the bytes go. Its loops then follow
/// the device's addresses, so that each piece is as dense there as possible.
pub fn towards_device(plan: &Plan, direction: Direction) -> Cow<'_, Plan> {
    match direction {
        Direction::Upload => Cow::Borrowed(plan),
        Direction::Download => Cow::Owned(plan.clone().reversed()),
    }
}

fn direct_method(plan: &Plan, transfer: Transfer, traits: &Traits) -> Option<Method> {
    if traits.plain_only || transfer.host == HostKind::OutOfReach {
        return None;
    }
    let ordinary = transfer.host == HostKind::Ordinary;
    let background = transfer.pace == Pace::Background;
    // The driver pins ordinary memory anew for each command, so many rows are quicker staged.
    let rows = if ordinary { Rows::FewOrLong } else { Rows::Wide };
    let method = Method::choose(plan, engine(plan, transfer, traits), rows, transfer.addressing);
    let driver_suits = match method {
        Method::Kernel => false,
        Method::Region => {
            !ordinary || traits.maps_gaps || is_dense_on_host(plan, transfer.direction)
        }
        Method::Plain(engine) | Method::Rows(engine) => {
            let on_the_stream = ordinary && engine == EngineKind::Compute;
            let upload = transfer.direction == Direction::Upload;
            !(on_the_stream && upload && plan.run <= traits.longest_waiting_upload)
        }
    };
    (driver_suits && (background || beats_staging(plan, transfer, traits))).then_some(method)
}

fn beats_staging(plan: &Plan, transfer: Transfer, traits: &Traits) -> bool {
    let bytes = plan.bytes();
    match transfer.host {
        // A staged upload returns at once, where a direct one has to be waited for.
        HostKind::Pinned => transfer.direction == Direction::Download || bytes > STAGED_UP_TO,
        _ => {
            bytes > STAGED_UP_TO
                && plan.run >= NARROWEST_DIRECT_ROW
                && !(traits.parallel_staging && bytes > PARALLEL_ABOVE)
        }
    }
}

fn staged_method(plan: &Plan, transfer: Transfer, traits: &Traits) -> Method {
    let (_, on_device) = towards_device(plan, transfer.direction).through_dense();
    let rows = if traits.plain_only { Rows::All } else { Rows::FewOrLong };
    let blocking = Transfer { pace: Pace::Blocking, ..transfer };
    Method::choose(&on_device, engine(plan, blocking, traits), rows, transfer.addressing)
}

/// An integrated GPU's compute engine copies faster than its copy engine, from the same memory. But
/// only a copy engine works beside the kernels, and only its plain copies reach beyond 4 GiB.
fn engine(plan: &Plan, transfer: Transfer, traits: &Traits) -> EngineKind {
    let wanted = transfer.pace == Pace::Background
        || transfer.addressing == Addressing::Beyond4Gib
        || (traits.discrete && plan.bytes() >= COPY_ENGINE_FROM);
    if wanted && traits.copy_engine && !traits.plain_only {
        EngineKind::Copy
    } else {
        EngineKind::Compute
    }
}

fn is_dense_on_host(plan: &Plan, direction: Direction) -> bool {
    let [src, dst] = plan.spans();
    let on_host = if direction == Direction::Upload { src } else { dst };
    (on_host.end - on_host.start) as u64 <= plan.bytes()
}
