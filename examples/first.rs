//! A first optimization: `cargo run --example first`.

use eggfold::{Error, Optimizer, Source};

const INPUT: &str = "\
define i32 @low_bits(i32 %x) {
  %up = shl i32 %x, 24
  %down = lshr i32 %up, 24
  %same = add i32 %down, 0
  ret i32 %same
}
";

fn main() -> Result<(), Error> {
    let optimized = Optimizer::default().optimize(Source::new("low_bits.ll", INPUT))?;
    print!("{}", optimized.text);
    println!("; cost {} -> {}", optimized.report.before.cost, optimized.report.after.cost);
    Ok(())
}
