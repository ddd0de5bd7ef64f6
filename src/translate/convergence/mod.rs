//! Gives lanes their own progress wherever a wave's way of running branches could show.
//!
//! A kernel is flattened, its uniformity is found, and each branch that may part lanes is checked
//! for hazards. Without any, the kernel stays as it is. Otherwise the regions around them get a
//! scheduler, and the flattened copy takes the kernel's place.

pub mod code;
mod flatten;
mod hazards;
pub mod loop_forms;
mod plan;
mod regions;
mod scheduler;
mod sharing;
mod survey;
#[cfg(test)]
mod tests;

pub use plan::{Cost, Lanes, Layout};
