//! Tests of the simulator that do not involve the translator.

mod against_host;
mod approximate;
mod breakage;
mod cooperation;
mod faults;
mod hazards;
mod identity;
mod lanes;
mod loading;
mod modes;
mod opcodes;
mod support;
mod time;
