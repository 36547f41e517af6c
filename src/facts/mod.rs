//! What is known of values: their bits and ranges, and what a comparison of two says.

mod order;
mod transfer;
mod value;

pub use order::Orders;
pub use transfer::{assume, flags_that_hold, is_safe, transfer};
pub use value::{Definedness, Facts};
