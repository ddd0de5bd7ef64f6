//! When submitted work runs: later, and in a seeded order among streams that do not wait for
//! each other.
//!
//! A call that waits runs only what it depends on. Other calls run a little of anything, and a
//! thread runs what has been left for long, so that a program which polls memory goes on.
//!
//! One kernel runs at a time, so one that waits for another, or for the program, never ends.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Condvar, MutexGuard, Once};
use std::time::{Duration, Instant};

use crate::error::{Error, Status};
use crate::runtime::{Handle, Runtime};
use crate::stream::{NON_BLOCKING, Queue};
use crate::work::Work;

/// Later jobs have larger numbers.
pub type JobId = u64;

/// With more pending, each call runs some.
const BACKLOG: usize = 32;
const PATIENCE: Duration = Duration::from_millis(50);

/// Signals the end of a job, or the start of a shared one.
static PROGRESS: Condvar = Condvar::new();

struct Job {
    after: Vec<JobId>,
    /// `None` while one of the program's functions runs, and until a shared job is started.
    work: Option<Work>,
    submitted: Instant,
}

#[derive(Default)]
pub struct Schedule {
    pending: BTreeMap<JobId, Job>,
    /// By device and stream.
    last: BTreeMap<(usize, Option<Handle>), JobId>,
    count: JobId,
    pub random: u64,
    pub is_eager: bool,
    pub has_background: bool,
    /// What the current call has submitted in eager mode. It ends before the call does, but HIP
    /// would not have waited, so only later calls report its fault.
    hastened: Vec<JobId>,
    /// What the current call waits for, and whether it has done so and is being run again.
    awaited: Vec<JobId>,
    has_waited: bool,
}

impl Schedule {
    fn below(&mut self, bound: usize) -> usize {
        self.random = self
            .random
            .wrapping_mul(6_364_136_223_846_793_005)
            .wrapping_add(1_442_695_040_888_963_407);
        (self.random >> 33) as usize % bound
    }

    pub fn is_pending(&self, job: JobId) -> bool {
        self.pending.contains_key(&job)
    }

    /// Those of the jobs, and of all that they wait for, that are not over.
    pub fn needed_for(&self, jobs: &[JobId]) -> BTreeSet<JobId> {
        let (mut needed, mut unseen) = (BTreeSet::new(), jobs.to_vec());
        while let Some(id) = unseen.pop() {
            if let Some(job) = self.pending.get(&id).filter(|_| needed.insert(id)) {
                unseen.extend(&job.after);
            }
        }
        needed
    }

    fn pick(&mut self, is_wanted: impl Fn(JobId, &Job) -> bool) -> Option<JobId> {
        let is_ready =
            |job: &Job| job.work.is_some() && !job.after.iter().any(|id| self.is_pending(*id));
        let ready = self
            .pending
            .iter()
            .filter(|(id, job)| is_wanted(**id, job) && is_ready(job));
        let ready: Vec<_> = ready.map(|(id, _)| *id).collect();
        (!ready.is_empty()).then(|| ready[self.below(ready.len())])
    }
}

impl Runtime {
    /// The jobs that the next one of a stream follows. A device's null stream and its blocking
    /// streams wait for each other.
    pub fn frontier(&self, queue: Queue) -> Vec<JobId> {
        let blocks = |stream: Option<Handle>| {
            stream
                .and_then(|it| self.streams.get(&it))
                .is_some_and(|it| it.flags != NON_BLOCKING)
        };
        self.last_jobs(queue.device, |stream| match (queue.stream, stream) {
            (own, other) if own == other => true,
            (None, other) | (other, None) => blocks(other),
            _ => false,
        })
    }

    pub fn device_frontier(&self, device: usize) -> Vec<JobId> {
        self.last_jobs(device, |_| true)
    }

    fn last_jobs(&self, device: usize, is_chosen: impl Fn(Option<Handle>) -> bool) -> Vec<JobId> {
        let last = self.schedule.last.iter();
        last.filter(|((owner, stream), _)| *owner == device && is_chosen(*stream))
            .map(|(_, id)| *id)
            .collect()
    }

    pub fn submit(&mut self, queue: Queue, work: Work) -> JobId {
        let mut after = self.frontier(queue);
        static BACKGROUND: Once = Once::new();
        if self.schedule.has_background {
            BACKGROUND.call_once(|| drop(std::thread::spawn(run_neglected)));
        }
        self.schedule.count += 1;
        let id = self.schedule.count;
        match work {
            Work::WaitEvent(event) => {
                after.extend(self.events.get(&event).and_then(|event| event.job))
            }
            Work::RecordEvent(event) => {
                _ = self
                    .events
                    .entry(event)
                    .and_modify(|event| event.job = Some(id))
            }
            _ => {}
        }
        let (work, submitted) = (Some(work), Instant::now());
        self.schedule.pending.insert(
            id,
            Job {
                after,
                work,
                submitted,
            },
        );
        self.schedule.last.insert((queue.device, queue.stream), id);
        if self.schedule.is_eager {
            self.schedule.hastened.push(id);
        }
        id
    }

    /// Runs one of the program's functions on no stream, before the call returns.
    pub fn run_unordered(&mut self, work: Work) {
        self.schedule.count += 1;
        let (after, work, submitted) = (Vec::new(), Some(work), Instant::now());
        self.schedule.pending.insert(
            self.schedule.count,
            Job {
                after,
                work,
                submitted,
            },
        );
        self.schedule.awaited.push(self.schedule.count);
    }

    /// A job that several streams take part in. It cannot run until it is started.
    pub fn reserve_shared(&mut self) -> JobId {
        self.schedule.count += 1;
        let job = Job {
            after: Vec::new(),
            work: None,
            submitted: Instant::now(),
        };
        self.schedule.pending.insert(self.schedule.count, job);
        self.schedule.count
    }

    /// Puts a shared job after `earlier`, and before what `queue` gets from now on.
    pub fn join_shared(&mut self, shared: JobId, queue: Queue, earlier: Vec<JobId>) {
        let follower = self.submit(queue, Work::Empty);
        let Schedule {
            pending, hastened, ..
        } = &mut self.schedule;
        // The other streams may join in later calls of this thread.
        hastened.retain(|job| *job != follower);
        pending
            .entry(follower)
            .and_modify(|job| job.after.push(shared));
        pending
            .entry(shared)
            .and_modify(|job| job.after.extend(earlier));
    }

    pub fn start_shared(&mut self, shared: JobId, work: Work) {
        self.schedule
            .pending
            .entry(shared)
            .and_modify(|job| job.work = Some(work));
        if self.schedule.is_eager {
            self.schedule.hastened.push(shared);
        }
        PROGRESS.notify_all();
    }

    /// Has the call wait for these before it returns.
    pub fn wait_afterwards(&mut self, jobs: Vec<JobId>) {
        self.schedule.awaited.extend(jobs);
    }

    /// Unless these are over, ends the call's body, which is run again once they are. So it must
    /// have changed nothing yet.
    pub fn wait_first(&mut self, jobs: Vec<JobId>) -> Status {
        if self.schedule.has_waited || !jobs.iter().any(|job| self.schedule.is_pending(*job)) {
            return Ok(());
        }
        self.wait_afterwards(jobs);
        Err(Error::Unfinished)
    }

    /// For a query: takes one step towards these, and tells whether they are over.
    pub fn poll(&mut self, jobs: &[JobId]) -> Status {
        let needed = self.schedule.needed_for(jobs);
        self.start_one(|id, _| needed.contains(&id));
        self.check_usable()?;
        if jobs.iter().any(|job| self.schedule.is_pending(*job)) {
            Err(Error::NotReady)
        } else {
            Ok(())
        }
    }

    fn start_one(&mut self, is_wanted: impl Fn(JobId, &Job) -> bool) -> bool {
        let Some(id) = self.schedule.pick(is_wanted) else {
            return false;
        };
        let work = self
            .schedule
            .pending
            .get_mut(&id)
            .and_then(|job| job.work.take());
        match work.filter(|_| self.fault.is_none()) {
            // The program's functions have a thread each, and no lock: they may wait for it.
            Some(work) if work.is_the_programs() => {
                std::thread::spawn(move || {
                    work.call_the_program();
                    Runtime::lock().end(id);
                });
            }
            work => {
                work.into_iter().for_each(|work| work.run(self));
                self.end(id);
            }
        }
        true
    }

    fn end(&mut self, id: JobId) {
        let Schedule { pending, last, .. } = &mut self.schedule;
        pending.remove(&id);
        last.retain(|_, last| *last != id);
        PROGRESS.notify_all();
    }

    /// At exit: the devices finish, but the program is not called any more.
    pub fn finish_all(&mut self) {
        self.schedule.pending.retain(|_, job| {
            job.work
                .as_ref()
                .is_some_and(|work| !work.is_the_programs())
        });
        while self.start_one(|_, _| true) {}
    }
}

/// Runs the body of a call under the lock, and waits where it asks to.
pub fn run_call<E>(
    mut body: impl FnMut(&mut Runtime) -> Result<(), E>,
    is_unfinished: impl Fn(&E) -> bool,
) -> (MutexGuard<'static, Runtime>, Result<(), E>, bool) {
    let mut rt = Runtime::lock();
    let mut has_waited = false;
    loop {
        rt.schedule.has_waited = has_waited;
        let status = body(&mut rt);
        let mut awaited = std::mem::take(&mut rt.schedule.awaited);
        has_waited |= !awaited.is_empty();
        awaited.append(&mut rt.schedule.hastened);
        loop {
            let needed = rt.schedule.needed_for(&awaited);
            if needed.is_empty() {
                break;
            }
            if !rt.start_one(|id, _| needed.contains(&id)) {
                rt = PROGRESS.wait(rt).expect("a panic aborts");
            }
        }
        if status
            .as_ref()
            .err()
            .is_none_or(|error| !is_unfinished(error))
        {
            while (rt.schedule.pending.len() > BACKLOG || rt.schedule.below(8) == 0)
                && rt.start_one(|_, _| true)
            {}
            return (rt, status, has_waited);
        }
    }
}

fn run_neglected() {
    loop {
        std::thread::sleep(PATIENCE / 2);
        while Runtime::lock().start_one(|_, job| job.submitted.elapsed() > PATIENCE) {}
    }
}
