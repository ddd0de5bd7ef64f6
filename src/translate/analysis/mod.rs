//! Questions about the IR that passes and lowering ask. Nothing here changes it.

pub mod barriers;
pub mod budget;
pub mod definitions;
pub mod denormals;
pub mod graph;
pub mod jumps;
pub mod loops;
pub mod meetings;
pub mod origins;
pub mod provenance;
pub mod reach;
mod retries;
pub mod spread;
pub mod summaries;
#[cfg(test)]
mod tests;
pub mod twins;
pub mod uniformity;
pub mod waits;
pub mod zones;
