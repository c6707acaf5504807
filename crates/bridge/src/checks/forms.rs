//! `HL_ZE_BRIDGE_FORMS`: decides how the tuner's trials end, whatever this machine's own times are.
//!
//! A rewritten kernel is known by its name. Only batches are held up.

use super::call::Call;
use super::objects::written_to;
use super::report::lock;
use crate::argument::Lift;
use crate::result::Result;
use std::collections::BTreeMap;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{LazyLock, Mutex};
use std::thread::sleep;
use std::time::Duration;
use ze_sys::{Status, ZE_MODULE_FORMAT_OCLC, ze_group_count_t};

const REWRITTEN: &str = "halide_ze_kernel";
/// What is added to each launch of a kernel that is to lose.
const HANDICAP: Duration = Duration::from_millis(20);
/// It gives a test the time to act while a form is being compiled.
const COMPILE_TIME: Duration = Duration::from_millis(60);

#[derive(Clone, Copy, PartialEq)]
enum Fate {
    Quick,
    Slow,
    /// Quick, but its last groups along the longest axis do not run.
    Wrong,
    Refused,
    Unlaunchable,
}

static FATE: LazyLock<Option<Fate>> = LazyLock::new(|| {
    std::env::var("HL_ZE_BRIDGE_FORMS").ok().map(|word| match word.as_str() {
        "quick" => Fate::Quick,
        "slow" => Fate::Slow,
        "wrong" => Fate::Wrong,
        "refused" => Fate::Refused,
        "unlaunchable" => Fate::Unlaunchable,
        _ => panic!("HL_ZE_BRIDGE_FORMS: unknown word {word:?}"),
    })
});
/// By each kernel's handle.
static IS_REWRITTEN: Mutex<BTreeMap<usize, bool>> = Mutex::new(BTreeMap::new());
/// What each execution of a list is held up by, by its handle.
static DELAYS: Mutex<BTreeMap<usize, Duration>> = Mutex::new(BTreeMap::new());
static COMPILES: AtomicUsize = AtomicUsize::new(0);
static LAUNCHES: AtomicUsize = AtomicUsize::new(0);

/// How many compiles of rewritten kernels have begun.
#[unsafe(no_mangle)]
extern "C" fn halide_ze_bridge_form_compiles() -> usize {
    COMPILES.load(SeqCst)
}

/// How many of their launches have been appended.
#[unsafe(no_mangle)]
extern "C" fn halide_ze_bridge_form_launches() -> usize {
    LAUNCHES.load(SeqCst)
}

pub fn intercept(mut call: Call, pass_on: fn(Call) -> Result) -> Result {
    let Some(fate) = *FATE else { return pass_on(call) };
    let fewer;
    match &mut call {
        Call::zeModuleCreate { desc, .. } if desc.get()?.format == ZE_MODULE_FORMAT_OCLC => {
            let source = desc.member(|desc| desc.pInputModule)?;
            if String::from_utf8_lossy(source.slice(desc.get()?.inputSize)?).contains(REWRITTEN) {
                COMPILES.fetch_add(1, SeqCst);
                sleep(COMPILE_TIME);
                if fate == Fate::Refused {
                    return Err(Status::ERROR_MODULE_BUILD_FAILURE);
                }
            }
        }
        &mut Call::zeKernelCreate { desc, out, .. } => {
            pass_on(call)?;
            let name = desc.member(|desc| desc.pKernelName)?;
            let is_rewritten = name.text().to_bytes() == REWRITTEN.as_bytes();
            lock(&IS_REWRITTEN).extend(written_to(out).map(|kernel| (kernel.0, is_rewritten)));
            return Ok(());
        }
        Call::zeCommandListAppendLaunchKernel { list, kernel, groups, .. } => {
            let is_rewritten = lock(&IS_REWRITTEN).get(&kernel.0) == Some(&true);
            LAUNCHES.fetch_add(is_rewritten.into(), SeqCst);
            *lock(&DELAYS).entry(list.0).or_default() += match (is_rewritten, fate) {
                (false, _) => HANDICAP,
                (true, Fate::Slow) => 4 * HANDICAP,
                (true, Fate::Unlaunchable) => return Err(Status::ERROR_INVALID_ARGUMENT),
                (true, _) => Duration::ZERO,
            };
            if is_rewritten && fate == Fate::Wrong {
                fewer = without_the_last(*groups.get()?);
                // SAFETY: `fewer` outlives the call.
                *groups = unsafe { std::ptr::from_ref(&fewer).lift() };
            }
        }
        Call::zeCommandQueueExecuteCommandLists { lists, .. } => {
            let delay = lock(&DELAYS).get(&lists.get()?.0).copied();
            sleep(delay.unwrap_or_default());
        }
        Call::zeCommandListReset { list } | Call::zeCommandListDestroy { list } => {
            lock(&DELAYS).remove(&list.0);
        }
        _ => {}
    }
    pass_on(call)
}

fn without_the_last(mut groups: ze_group_count_t) -> ze_group_count_t {
    let axes = [&mut groups.groupCountX, &mut groups.groupCountY, &mut groups.groupCountZ];
    axes.into_iter().max().into_iter().for_each(|longest| *longest -= 1);
    groups
}
