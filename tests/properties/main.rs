//! Properties of the whole optimizer, on seeded random functions. `PROPERTY_SEED` and `PROPERTY_CASES` widen the search.

mod program;

use std::sync::{Arc, LazyLock};

use eggfold::ir::{Constant, Int, Module, Type};
use eggfold::prove::{ExternalCall, Interpreter, Stop};
use eggfold::{Effort, Engine, Optimized, Optimizer, RuleSet, Source};
use program::{BUFFER, Program};
use quickcheck::{Gen, QuickCheck, TestResult};

/// How many sets of arguments each function runs on.
const RUNS: usize = 24;

static RULES: LazyLock<Arc<RuleSet>> = LazyLock::new(Arc::default);

fn holds(cases: u64, property: fn(Program) -> TestResult) {
    let setting = |name: &str| std::env::var(name).ok().map(|value| value.parse::<u64>().unwrap());
    let cases = setting("PROPERTY_CASES").unwrap_or(cases);
    let generator = Gen::from_size_and_seed(100, setting("PROPERTY_SEED").unwrap_or(1));
    QuickCheck::new().rng(generator).tests(cases).max_tests(4 * cases).min_tests_passed(cases).quickcheck(property);
}

fn read(text: &str) -> Module {
    let module = Module::read(Source::new("random.ll", text)).unwrap_or_else(|error| panic!("{error}"));
    module
        .definitions()
        .for_each(|symbol| _ = module.read_function(symbol).unwrap_or_else(|error| panic!("{error}\n{text}")));
    module
}

fn optimize(optimizer: Optimizer, text: &str) -> Optimized {
    optimizer.optimize(Source::new("random.ll", text)).unwrap_or_else(|error| panic!("{error}"))
}

/// Every value that the caller can see, in order, and the names of the functions called.
fn observe(module: &Module, seed: u64) -> Result<(Vec<Constant>, Vec<String>), Stop> {
    let mut rng = fastrand::Rng::with_seed(seed);
    let mut byte = || if rng.bool() { rng.u8(..) } else { rng.choice([0, 1, 2, 3, 127, 128, 255]).unwrap() };
    let mut interpreter = Interpreter::new(module);
    let buffers = [(); 2].map(|()| interpreter.buffer(&[(); BUFFER].map(|()| byte())));
    let mut arguments: Vec<Constant> = (0..3).map(|_| Constant::Bits(Int::new(8, byte().into()))).collect();
    if seed.is_multiple_of(8) {
        arguments[2] = Constant::Poison;
    }
    arguments.extend([buffers[0].clone(), buffers[usize::from(byte() > 2)].clone()]);
    let mut values = vec![interpreter.run("f", &arguments)?];
    for buffer in &buffers {
        let bytes = interpreter.load(Type::I8.vector(BUFFER as u16, false), buffer)?;
        values.extend((0..BUFFER as u64).filter_map(|index| bytes.member(index, Type::I8)));
    }
    let mut names = Vec::new();
    for ExternalCall { name, arguments } in interpreter.calls {
        names.push(name);
        values.extend(arguments);
    }
    Ok((values, names))
}

fn refines(optimizer: Optimizer, program: &Program) -> TestResult {
    let optimized = optimize(optimizer, &program.text()).text;
    let (before, after) = (read(&program.text()), read(&optimized));
    let mut compared = 0;
    for seed in (0..RUNS as u64).map(|run| program.seed.wrapping_add(run)) {
        let (expected, calls) = match observe(&before, seed) {
            Ok(observed) => observed,
            Err(Stop::Undefined(_)) => continue,
            Err(stop) => return TestResult::error(format!("the input does not run: {stop:?}")),
        };
        let found = observe(&after, seed);
        let agrees = |values: &[Constant]| {
            values.iter().zip(&expected).all(|(value, original)| Interpreter::refines(value, original))
        };
        if !found.as_ref().is_ok_and(|(values, names)| *names == calls && agrees(values)) {
            return TestResult::error(
                format!("{optimized}\nexpected {expected:?}\nfound {found:?}").replace("Bits(Int(Narrow(8, ", "((("),
            );
        }
        compared += 1;
    }
    if compared == 0 { TestResult::discard() } else { TestResult::passed() }
}

#[test]
fn the_e_graph_refines_its_input() {
    holds(200, |program| refines(Optimizer::new(RULES.clone()), &program));
}

#[test]
fn the_greedy_folder_refines_its_input() {
    holds(100, |program| refines(Optimizer::new(RULES.clone()).with_engine(Engine::Greedy), &program));
}

#[test]
fn the_maximum_effort_refines_its_input() {
    holds(6, |program| refines(Optimizer::new(RULES.clone()).with_rule_effort(Effort::Max), &program));
}

#[test]
fn writing_and_reading_gives_the_same_module() {
    holds(100, |program| {
        let module = read(&program.text());
        let edits = module.definitions().map(|symbol| module.write_function(&module.read_function(symbol).unwrap()));
        let written = module.write(edits.collect());
        let words = |text: &str| text.split_whitespace().map(String::from).collect::<Vec<_>>();
        TestResult::from_bool(words(read(&written).source.text()) == words(&program.text()))
    });
}

#[test]
fn a_second_run_is_never_dearer() {
    holds(100, |program| {
        let first = optimize(Optimizer::new(RULES.clone()), &program.text());
        let second = optimize(Optimizer::new(RULES.clone()), &first.text).report;
        let first = first.report;
        TestResult::from_bool(
            first.after.cost <= first.before.cost
                && second.before == first.after
                && second.after.cost <= first.after.cost,
        )
    });
}
