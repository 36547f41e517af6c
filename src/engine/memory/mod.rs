//! Memory: which accesses can overlap, forwarding loads and stores, and removing dead stores.

pub mod alias;
mod copies;
mod dead_stores;
mod forward;

pub use dead_stores::remove_dead_stores;
pub use forward::{KnownMemory, Moment};
