//! What would go wrong on hardware, where results take time to arrive and caches keep old data.
//!
//! Every access completes at once here, so these checks watch execution and change no value.
//!
//! Registers that are reached through an index in M0 are checked as if the index were zero.

mod counters;
mod footprint;
mod rules;
mod scalar_cache;
mod wait_states;

pub use counters::{Outstanding, QUEUES, Queue, Schedule};
pub use footprint::{Footprint, Kind, Pipe, Span, Unit};
pub use scalar_cache::{Horizon, StaleWords, Writes};
pub use wait_states::{Histories, History, Verdicts};

/// An instruction that comes too soon after another.
pub struct Hazard {
    pub message: String,
    pub earlier_pc: u64,
    pub pc: u64,
}

pub type Checked<T = ()> = Result<T, Box<Hazard>>;

impl Hazard {
    #[cold]
    fn between<T>(earlier_pc: u64, pc: u64, message: String) -> Checked<T> {
        Err(Box::new(Self {
            message,
            earlier_pc,
            pc,
        }))
    }
}
