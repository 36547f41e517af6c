//! Places in a function's side tables, and their memory.

use std::num::NonZeroU32;

/// A position in one of the function's side tables. An `Option` of it takes no more room.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Row(NonZeroU32);

impl Row {
    pub(super) fn new(index: usize) -> Row {
        Row(NonZeroU32::MIN.saturating_add(index as u32))
    }

    pub(super) fn index(self) -> usize {
        self.0.get() as usize - 1
    }
}

/// A stretch of one of the function's side tables.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Run {
    pub(super) start: u32,
    pub(super) end: u32,
}

impl Run {
    pub(super) fn of<T>(self, table: &[T]) -> &[T] {
        &table[self.start as usize..self.end as usize]
    }

    /// All that was added to `table` since it had `start` rows.
    pub(super) fn since<T>(start: usize, table: &[T]) -> Run {
        Run { start: start as u32, end: table.len() as u32 }
    }
}

/// An empty table with room for at least so many rows. The allocator keeps pages apart for each size, so sizes are few.
pub(crate) fn with_room<T>(rows: usize) -> Vec<T> {
    Vec::with_capacity((rows * size_of::<T>()).next_power_of_two() / size_of::<T>())
}

/// The same, in the memory of `spent` if that will do, which is likely in the cache.
pub(crate) fn emptied<T>(mut spent: Vec<T>, rows: usize) -> Vec<T> {
    spent.clear();
    if spent.capacity() >= rows { spent } else { with_room(rows) }
}
