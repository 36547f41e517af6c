//! Debug records, which hang beside the instructions.

use smallvec::SmallVec;

use super::Value;
use super::tables::Row;
use crate::Span;

/// A debug record, or a call of `llvm.dbg.*`. It follows its values but does not use them.
#[derive(Clone, Debug)]
pub(super) struct Record {
    pub(super) span: Span,
    /// Each local value, and where it is spelt.
    pub(super) values: SmallVec<[(Span, Value); 1]>,
    /// The `!DIExpression` of a record with a single value, which can make up for a removed instruction.
    pub(super) expression: Option<Span>,
    /// The records before one instruction form a ring: the last leads to the first.
    pub(super) next: Row,
}

/// Makes one ring of two, each given by its last record.
pub(super) fn join_records(records: &mut [Record], earlier: Option<Row>, later: Option<Row>) -> Option<Row> {
    if let Some((earlier, later)) = earlier.zip(later) {
        let first = records[earlier.index()].next;
        records[earlier.index()].next = std::mem::replace(&mut records[later.index()].next, first);
    }
    later.or(earlier)
}
