//! x
use eggfold::*;
fn main() {
    let a: Vec<String> = std::env::args().collect();
    let r = (|| {
        let m = ir::Module::read(Source::read(&a[1])?)?;
        let mut e = vec![];
        for d in m.definitions() {
            let mut f = m.read_function(d)?;
            f.sweep();
            e.push(m.write_function(&f));
        }
        Ok::<_, Error>(m.write(e))
    })();
    match r {
        Ok(t) => print!("{t}"),
        Err(e) => eprintln!("{e}"),
    }
}
