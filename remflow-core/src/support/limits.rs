//! The stated limits, each checked before the work or allocation that it guards.

use bytesize::ByteSize;
use sysinfo::{ProcessRefreshKind, ProcessesToUpdate, System};

use super::error::{Error, Result, quoted, refuse};

/// The environment variable by which users say how much memory is available.
const MEMORY_VARIABLE: &str = "REMFLOW_MEMORY_LIMIT";

pub(crate) const FORMULA_CHARACTERS: usize = 1_000_000;
pub(crate) const BRACKET_DEPTH: usize = 64;
pub(crate) const FACTORS: usize = 64;
pub(crate) const OPERATIONS: usize = 200;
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
pub(crate) const INTERVALS: f64 = 2e10;
pub(crate) const ACTORS: usize = i32::MAX as usize;
pub(crate) const EVENTS: usize = u32::MAX as usize;
pub(crate) const CELLS: usize = i32::MAX as usize - 1;
/// The receivers or members of one event.
pub(crate) const MEMBERS: usize = 50_000;
/// The members and pairs of members that are read for all sets of one model.
pub(crate) const PARTS_OF_SETS: usize = 20_000_000_000;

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
    check_bytes(what, bytes, available_memory()?, advice)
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
        None => EXPORT_BYTES.min(available_memory()?),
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

/// Infinite if the system does not tell.
fn available_memory() -> Result<f64> {
    match std::env::var(MEMORY_VARIABLE).ok().filter(|given| !given.is_empty()) {
        None => Ok(least_known(system_limits().unwrap_or_default())),
        Some(given) => match given.parse::<ByteSize>() {
            Ok(size) => Ok(size.as_u64() as f64),
            Err(_) => {
                refuse!("{MEMORY_VARIABLE} is {}; it must be a size such as 16GiB", quoted(&given))
            }
        },
    }
}

fn least_known(limits: Vec<Option<u64>>) -> f64 {
    limits.into_iter().flatten().min().map_or(f64::INFINITY, |bytes| bytes as f64)
}

/// What the machine, the process's control group and `ulimit` leave. Batch systems set the last two.
fn system_limits() -> Option<Vec<Option<u64>>> {
    let (mut system, own) = (System::new().ok()?, sysinfo::get_current_pid().ok()?);
    system.refresh_memory();
    let memory = ProcessRefreshKind::nothing().with_memory();
    system.refresh_processes_specifics(ProcessesToUpdate::Some(&[own]), false, memory);
    // A system that cannot tell reports 0.
    let mut limits = vec![Some(system.available_memory()).filter(|&bytes| bytes > 0)];
    let process = system.process(own);
    // A group's page cache counts as used but is given back on demand, so only `rss` is taken.
    let group = process.and_then(|it| it.cgroup_limits()).or_else(|| system.cgroup_limits());
    limits.push(
        group.filter(|it| it.total_memory > 0).map(|it| it.total_memory.saturating_sub(it.rss)),
    );
    #[cfg(unix)]
    if let Some(process) = process {
        use rlimit::Resource;
        let used = [(Resource::AS, process.virtual_memory()), (Resource::DATA, process.memory())];
        limits.extend(used.map(|(kind, used)| Some(kind.get_soft().ok()?.saturating_sub(used))));
    }
    Some(limits)
}

/// The steps into which all periods of a cyclic term are cut.
pub const GRID_STEPS: usize = 10_000_000;
