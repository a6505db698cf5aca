//! Threads, cancellation and progress of long calls.

use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use rand::SeedableRng;
use rand::rngs::ChaCha8Rng;
use rayon::ThreadPool;
use rayon::prelude::*;

use super::error::{Error, Result, refuse};

/// Steers a long call. Clones share cancellation and progress, so another thread can watch.
///
/// The number of threads never changes a result.
#[derive(Debug, Clone, Default)]
pub struct Control {
    threads: Option<Arc<SharedThreads>>,
    shared: Arc<Shared>,
    /// Whether it leaves the progress to a caller that counts larger steps.
    is_quiet: bool,
}

#[derive(Debug, Default)]
struct Shared {
    cancelled: AtomicBool,
    stage: Mutex<String>,
    done: AtomicUsize,
    total: AtomicUsize,
}

/// How far a call has come.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Progress {
    /// What is being computed, such as "pass 3".
    pub stage: String,
    /// Steps of this stage that are done.
    pub done: usize,
    /// Steps in this stage.
    pub total: usize,
}

impl Control {
    /// Runs calls on `threads` threads, which end with the last clone. The default uses rayon's
    /// current pool.
    pub fn with_threads(threads: usize) -> Self {
        let pool = SharedThreads { count: threads, started: Mutex::default() };
        Self { threads: Some(Arc::new(pool)), ..Self::default() }
    }

    /// A control for another call on the same threads. It is not cancelled with this one.
    pub fn renewed(&self) -> Self {
        Self { threads: self.threads.clone(), ..Self::default() }
    }

    /// Makes the call return [`Error::Interrupted`] soon. Its inputs stay usable.
    pub fn cancel(&self) {
        self.shared.cancelled.store(true, Relaxed);
    }

    /// The state of the running call.
    pub fn progress(&self) -> Progress {
        let total = self.shared.total.load(Relaxed);
        let done = self.shared.done.load(Relaxed).min(total);
        Progress { stage: lock(&self.shared.stage).clone(), done, total }
    }

    #[doc(hidden)]
    pub fn check(&self) -> Result<()> {
        if self.shared.cancelled.load(Relaxed) { Err(Error::Interrupted) } else { Ok(()) }
    }

    pub(crate) fn begin(&self, stage: impl Into<String>, total: usize) {
        if self.is_quiet {
            return;
        }
        *lock(&self.shared.stage) = stage.into();
        self.shared.done.store(0, Relaxed);
        self.shared.total.store(total, Relaxed);
    }

    #[doc(hidden)]
    pub fn advance(&self, steps: usize) {
        if !self.is_quiet {
            self.shared.done.fetch_add(steps, Relaxed);
        }
    }

    /// The same control for a part of the work that reports no progress of its own.
    pub(crate) fn quiet(&self) -> Self {
        Self { is_quiet: true, ..self.clone() }
    }

    /// Runs `work` on the threads asked for.
    pub(crate) fn install<T: Send>(&self, work: impl FnOnce() -> Result<T> + Send) -> Result<T> {
        let mut result = None;
        self.run_on_threads(Box::new(|| work().map(|found| result = Some(found))))?;
        Ok(result.expect("the work has succeeded"))
    }

    /// It is not generic, since rayon's code is slow to compile.
    fn run_on_threads(&self, work: Box<dyn FnOnce() -> Result<()> + Send + '_>) -> Result<()> {
        self.check()?;
        match &self.threads {
            None => work(),
            Some(pool) => pool.threads()?.install(work),
        }
    }
}

const MAX_THREADS: usize = 1024;

/// Threads that start when they are first needed.
#[derive(Debug)]
struct SharedThreads {
    count: usize,
    /// With the process that they belong to. A forked child must not wait for its parent's.
    started: Mutex<Option<(u32, Arc<ThreadPool>)>>,
}

impl SharedThreads {
    fn threads(&self) -> Result<Arc<ThreadPool>> {
        let count = self.count;
        if !(1..=MAX_THREADS).contains(&count) {
            refuse!("ncores is {count}; it must be between 1 and the limit of {MAX_THREADS}");
        }
        let mut started = self.of_this_process();
        if let Some((_, threads)) = &*started {
            return Ok(threads.clone());
        }
        let threads = rayon::ThreadPoolBuilder::new().num_threads(count).build();
        let threads = threads
            .map_err(|e| Error::Input(format!("cannot start {count} threads (ncores): {e}")))?;
        Ok(started.insert((std::process::id(), Arc::new(threads))).1.clone())
    }

    fn of_this_process(&self) -> MutexGuard<'_, Option<(u32, Arc<ThreadPool>)>> {
        let mut started = lock(&self.started);
        std::mem::forget(started.take_if(|(process, _)| *process != std::process::id()));
        started
    }
}

impl Drop for SharedThreads {
    fn drop(&mut self) {
        self.of_this_process().take();
    }
}

/// Locks a mutex whose content stays valid even if a holder panicked.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Runs `task` on every chunk, one thread per worker, and returns the results in chunk order.
///
/// A worker takes chunks in rising order, so it only ever replays a tape forwards.
pub(crate) fn map_chunks<W: Send, T: Send>(
    chunks: &[Range<usize>],
    workers: &mut [W],
    task: impl Fn(&mut W, Range<usize>) -> Result<T> + Sync,
) -> Result<Vec<T>> {
    let workers = Vec::from_iter(workers.iter_mut().map(Mutex::new));
    let results = Vec::from_iter(chunks.iter().map(|_| Mutex::new(None)));
    share_out(chunks.len(), workers.len(), &|worker, chunk| {
        let result = task(&mut lock(&workers[worker]), chunks[chunk].clone())?;
        *lock(&results[chunk]) = Some(result);
        Ok(())
    })?;
    Ok(results.iter().filter_map(|result| lock(result).take()).collect())
}

/// Gives `task` each chunk's number after that of a free worker.
fn share_out(
    chunks: usize,
    workers: usize,
    task: &(dyn Fn(usize, usize) -> Result<()> + Sync),
) -> Result<()> {
    let next = AtomicUsize::new(0);
    let run = |worker: usize| {
        let taken = std::iter::repeat_with(|| next.fetch_add(1, Relaxed));
        taken.take_while(|&chunk| chunk < chunks).try_for_each(|chunk| task(worker, chunk))
    };
    match workers {
        0 | 1 => (0..workers).try_for_each(run),
        _ => (0..workers).into_par_iter().with_max_len(1).try_for_each(run),
    }
}

/// The results of `count` jobs in order, of which at most `at_once` run at a time.
pub(crate) fn map_jobs<T: Send>(
    count: usize,
    at_once: usize,
    job: impl Fn(usize) -> Result<T> + Sync,
) -> Result<Vec<T>> {
    let jobs = Vec::from_iter((0..count).map(|index| index..index + 1));
    let workers = &mut vec![(); worker_count(&jobs).min(at_once)];
    map_chunks(&jobs, workers, |(), own| job(own.start))
}

/// Random numbers for one chain, fold or start, whichever thread runs it.
pub(crate) fn random_stream(seed: u64, stream: usize) -> ChaCha8Rng {
    let mut random = ChaCha8Rng::seed_from_u64(seed);
    random.set_stream(stream as u64);
    random
}

/// How many workers `chunks` can keep busy on the current pool.
pub(crate) fn worker_count(chunks: &[Range<usize>]) -> usize {
    rayon::current_num_threads().min(chunks.len())
}

/// Cuts `0..work.len()` into at most `count` chunks of about equal work, at multiples of `step`.
pub(crate) fn cut_evenly(work: &[f64], count: usize, step: usize) -> Vec<Range<usize>> {
    let share = work.iter().sum::<f64>() / count as f64;
    let (mut chunks, mut start, mut done) = (Vec::new(), 0, 0.0);
    let mut goal = share;
    for (end, own) in (1usize..).zip(work) {
        done += own;
        if done >= goal && chunks.len() + 1 < count && end.is_multiple_of(step) {
            chunks.push(start..end);
            (start, goal) = (end, share * (chunks.len() + 1) as f64);
        }
    }
    chunks.extend((start < work.len()).then_some(start..work.len()));
    chunks
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn cuts_follow_the_work() {
        assert_eq!(cut_evenly(&[1.0, 1.0, 1.0, 1.0, 4.0], 2, 1), [0..4, 4..5]);
        assert_eq!(cut_evenly(&[1.0; 10], 8, 4), [0..4, 4..8, 8..10]);
    }
}
