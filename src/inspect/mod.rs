//! Seeing what the optimizer did: explanations, pictures of the e-graph, and comparisons of the engines.

pub use crate::engine::{Attempt, Change, Outcome, Picture, PictureEdge, PictureNode, Study};
