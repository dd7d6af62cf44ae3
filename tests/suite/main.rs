//! The tests that use only what a user can: the binary and the public API. One program, so that it is linked once.

mod calc;
mod check;
mod cli;
mod common;
mod defences;
mod docs;
mod fleets;
mod models;
mod requirements;
mod searches;
mod simulator;
