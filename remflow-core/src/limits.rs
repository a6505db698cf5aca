//! The stated limits, each checked before the work or allocation that it guards.

use bytesize::ByteSize;

use crate::error::{Error, Result};

pub(crate) const FORMULA_CHARACTERS: usize = 1_000_000;
pub(crate) const BRACKET_DEPTH: usize = 64;
pub(crate) const FACTORS: usize = 64;
pub(crate) const STATISTICS: usize = 10_000;
pub(crate) const CHAINS: usize = 1000;
pub(crate) const FOLDS: usize = 10_000;
pub(crate) const CLASSES: usize = 100;
pub(crate) const RUNS: usize = 1_000_000;
/// The events of a simulated run that has no number of its own.
pub(crate) const SIMULATED: usize = 20_000_000;
pub(crate) const WINDOWS: usize = 100_000;
pub(crate) const RANDOM_EFFECTS: usize = 32;
pub(crate) const ATTRIBUTE_LEVELS: usize = 100;
/// The rows, or runs of equal rows, that a pass for sums per level may visit.
pub(crate) const SPANS: f64 = 2e10;
pub(crate) const ACTORS: usize = i32::MAX as usize;
pub(crate) const EVENTS: usize = u32::MAX as usize;
pub(crate) const CELLS: usize = i32::MAX as usize - 1;

/// Beyond these, the sums of squares of counts underflow or overflow.
pub(crate) const LARGEST_WEIGHT: std::ops::RangeInclusive<f64> = 1e-60..=1e100;

const BYTES_PER_EVENT: f64 = 120.0;
const BYTES_PER_ACTOR: f64 = 200.0;

const EXPORT_BYTES: f64 = (16u64 << 30) as f64;

/// Smaller requests are granted without the cost of asking the system.
const SMALL_BYTES: f64 = (128 << 20) as f64;

pub(crate) fn check(what: &str, asked: usize, allowed: usize) -> Result<()> {
    if asked <= allowed {
        return Ok(());
    }
    Err(Error::Limit(format!("{what} is {asked}, above the limit of {allowed}")))
}

/// Refuses a computation that needs more memory than is available.
pub fn check_memory(what: &str, bytes: f64) -> Result<()> {
    check_memory_or(
        what,
        bytes,
        "try sampling=True, or a manual risk set of the dyads that can have events",
    )
}

/// The same with other advice.
pub fn check_memory_or(what: &str, bytes: f64, advice: &str) -> Result<()> {
    if bytes <= SMALL_BYTES {
        return Ok(());
    }
    check_bytes(what, bytes, available_memory(), advice)
}

/// Refuses more `events` or `actors` than ids can count, or than fit in memory.
pub fn check_size(events: usize, actors: usize) -> Result<()> {
    check("the number of events", events, EVENTS)?;
    check("the number of actors", actors, ACTORS)?;
    let bytes = BYTES_PER_EVENT * events as f64 + BYTES_PER_ACTOR * actors as f64;
    check_memory_or("a history of this size", bytes, "use fewer events or actors")
}

/// Refuses an export beyond `allowed` bytes: by default 16 GiB, or the available memory if less.
pub(crate) fn check_export(what: &str, bytes: f64, allowed: Option<u64>) -> Result<()> {
    let allowed = match allowed {
        Some(allowed) => allowed as f64,
        None if bytes <= SMALL_BYTES => return Ok(()),
        None => EXPORT_BYTES.min(available_memory()),
    };
    check_bytes(
        what,
        bytes,
        allowed,
        "a fit does not need it; max_bytes= changes the limit of an export",
    )
}

fn check_bytes(what: &str, bytes: f64, allowed: f64, advice: &str) -> Result<()> {
    if bytes <= allowed {
        return Ok(());
    }
    let [bytes, allowed] = [bytes, allowed].map(|size| ByteSize(size as u64));
    Err(Error::Limit(format!(
        "{what} needs {bytes}, above the memory limit of {allowed}; {advice}"
    )))
}

fn available_memory() -> f64 {
    let mut system = sysinfo::System::new();
    system.refresh_memory();
    // A container's page cache counts as used but is given back on demand, so only `rss` is taken.
    let container = system.cgroup_limits().map(|c| c.total_memory.saturating_sub(c.rss));
    let caps = [container, below_process_limits(&mut system)];
    caps.into_iter().flatten().fold(system.available_memory(), u64::min) as f64
}

/// What `ulimit -v` and `ulimit -d` leave, as batch systems set them.
#[cfg(unix)]
fn below_process_limits(system: &mut sysinfo::System) -> Option<u64> {
    use rlimit::{INFINITY, Resource};
    use sysinfo::{ProcessRefreshKind, ProcessesToUpdate};

    let caps =
        [Resource::AS, Resource::DATA].map(|it| it.get_soft().ok().filter(|&cap| cap != INFINITY));
    caps.iter().flatten().next()?;
    let own = sysinfo::get_current_pid().ok()?;
    let memory = ProcessRefreshKind::nothing().with_memory();
    system.refresh_processes_specifics(ProcessesToUpdate::Some(&[own]), false, memory);
    let used = system.process(own).map(|it| [it.virtual_memory(), it.memory()])?;
    caps.iter().zip(used).filter_map(|(cap, used)| Some((*cap)?.saturating_sub(used))).min()
}

#[cfg(not(unix))]
fn below_process_limits(_: &mut sysinfo::System) -> Option<u64> {
    None
}
