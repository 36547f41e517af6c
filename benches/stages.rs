//! Each stage, each engine, and loading rules. `EGGFOLD_BENCH_INPUT` names a module to use in place of random functions.

#[path = "../tests/properties/program.rs"]
mod program;

use std::hint::black_box;

use criterion::{Criterion, Throughput, criterion_group, criterion_main};
use eggfold::ir::Module;
use eggfold::{Engine, Optimizer, RuleSet, Source, Stage};
use program::Program;
use quickcheck::{Arbitrary, Gen};

const RANDOM_FUNCTIONS: usize = 200;
const MANY_RULES: usize = 5000;

fn input() -> Source {
    if let Some(path) = std::env::var_os("EGGFOLD_BENCH_INPUT") {
        return Source::read(path).unwrap_or_else(|error| panic!("{error}"));
    }
    let mut generator = Gen::from_size_and_seed(100, 1);
    let function = |index| Program::arbitrary(&mut generator).function(&format!("f{index}"));
    Source::new(
        "random.ll",
        program::DECLARATIONS.to_owned() + &(0..RANDOM_FUNCTIONS).map(function).collect::<String>(),
    )
}

fn stages(criterion: &mut Criterion) {
    let (source, optimizer) = (input(), Optimizer::default().with_statistics(true));
    let report = || optimizer.optimize(source.clone()).unwrap().report;
    let mut group = criterion.benchmark_group("stage");
    group.sample_size(10).throughput(Throughput::Elements(report().before.instructions));
    group.bench_function("TopLevel", |bencher| bencher.iter(|| Module::read(source.clone()).unwrap()));
    for stage in [Stage::Read, Stage::CleanUp, Stage::Rewrite, Stage::Extract, Stage::Write] {
        group.bench_function(format!("{stage:?}"), |bencher| {
            bencher.iter_custom(|runs| (0..runs).map(|_| report().times[&stage]).sum())
        });
    }
}

fn engines(criterion: &mut Criterion) {
    let module = Module::read(input()).unwrap();
    let mut group = criterion.benchmark_group("engine");
    for engine in [Engine::EGraph, Engine::Greedy] {
        let optimizer = Optimizer::default().with_engine(engine);
        let report = optimizer.optimize_module(&module).unwrap().report;
        println!("{engine:?}: {:?} becomes {:?}", report.before, report.after);
        group.sample_size(10).bench_function(format!("{engine:?}"), |bencher| {
            bencher.iter(|| optimizer.optimize_module(&module).unwrap())
        });
    }
}

fn rules(criterion: &mut Criterion) {
    let tiny = Source::new("greeting.ll", include_str!("../examples/greeting.ll"));
    let rule = |index| format!("rule-{index}: (sub (add (mul ?x:i64 {index}) ?y) ?y) => (mul ?x {index})\n");
    let many = Source::new("many.rules", (2..MANY_RULES + 2).map(rule).collect::<String>());
    let with_many = || {
        let mut rules = RuleSet::default();
        rules.add(many.clone()).unwrap();
        Optimizer::new(rules)
    };
    let (module, loaded) = (Module::read(input()).unwrap(), with_many());
    let mut group = criterion.benchmark_group("rules");
    group.sample_size(10).bench_function("cold start", |bencher| {
        bencher.iter(|| Optimizer::default().optimize(black_box(tiny.clone())))
    });
    group.bench_function("load 5000", |bencher| bencher.iter(with_many));
    group.bench_function("run with 5000 more", |bencher| bencher.iter(|| loaded.optimize_module(&module).unwrap()));
}

criterion_group!(benches, stages, engines, rules);
criterion_main!(benches);
