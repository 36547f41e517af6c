//! Reading LLVM's text, of versions 15 to 22.

mod attributes;
mod body;
mod call;
mod constants;
mod index;
mod instruction;
mod lexer;
mod parser;
mod scan;
mod scope;
mod symbols;
mod top_level;
mod types;
mod validate;

pub(crate) use lexer::unquote;

type Result<T> = std::result::Result<T, crate::Error>;
