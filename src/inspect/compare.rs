//! The e-graph beside the greedy folder, on the same rules.

use std::cmp::Ordering;
use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use super::{Study, page, printable};
use crate::ir::Module;
use crate::{Engine, Error, Interest, Optimizer, Size};

/// Each pair of figures in this module is in this order.
const ENGINES: [Engine; 2] = [Engine::EGraph, Engine::Greedy];
/// How often each engine is timed. The shortest time counts.
const TIMINGS: usize = 3;
/// How many functions and rules the table names on each side.
const LISTED: usize = 5;
/// A gain below this share of what the greedy folder saves is called little.
const LITTLE: f64 = 0.02;

/// How the engines did on one function.
#[derive(Clone, Debug)]
pub struct FunctionComparison {
    /// Its name, with the `@`.
    pub name: String,
    /// As it came.
    pub before: Size,
    /// After the e-graph, and after the greedy folder.
    pub after: [Size; 2],
    /// The rules that the winner used more often than the other engine, and how much more often; most first.
    pub rules: Vec<(String, u64)>,
}

/// How the engines did on one module.
#[derive(Clone, Debug)]
pub struct ModuleComparison {
    /// The name of its file.
    pub name: String,
    /// The time from the module to its optimized text, with the e-graph and with the greedy folder.
    pub times: [Duration; 2],
    /// Its functions, in order.
    pub functions: Vec<FunctionComparison>,
}

/// How the engines did on some modules.
#[derive(Clone, Debug, Default)]
pub struct Comparison {
    /// In the order in which they were added.
    pub modules: Vec<ModuleComparison>,
}

impl FunctionComparison {
    fn new(optimizer: &Optimizer, module: &Module, studies: [&Study; 2]) -> FunctionComparison {
        let name = module.symbol(studies[0].symbol).spelling.clone();
        let after = studies.map(|study| study.report.after);
        let mut function = FunctionComparison { name, before: studies[0].report.before, after, rules: Vec::new() };
        if let Some(winner) = function.winner() {
            let mut surplus = BTreeMap::<&str, i64>::new();
            for (engine, study) in ENGINES.into_iter().zip(studies) {
                for (rule, counts) in
                    study.report.rules.iter().filter_map(|(&id, counts)| Some((optimizer.rules().rule(id)?, counts)))
                {
                    *surplus.entry(rule.name()).or_default() +=
                        counts.uses as i64 * if engine == winner { 1 } else { -1 };
                }
            }
            function.rules = ranked(surplus.into_iter().map(|(name, uses)| (name, uses.max(0) as u64)));
        }
        function
    }

    /// The engine whose result costs less.
    pub fn winner(&self) -> Option<Engine> {
        match self.after[0].cost.cmp(&self.after[1].cost) {
            Ordering::Less => Some(Engine::EGraph),
            Ordering::Equal => None,
            Ordering::Greater => Some(Engine::Greedy),
        }
    }

    fn margin(&self) -> u64 {
        self.after[0].cost.abs_diff(self.after[1].cost)
    }
}

/// The sum for each name, largest first, without the zeros.
fn ranked<'n>(counts: impl Iterator<Item = (&'n str, u64)>) -> Vec<(String, u64)> {
    let mut sums = BTreeMap::<&str, u64>::new();
    counts.filter(|&(_, count)| count > 0).for_each(|(name, count)| *sums.entry(name).or_default() += count);
    let mut sums: Vec<(String, u64)> = sums.into_iter().map(|(name, sum)| (name.into(), sum)).collect();
    sums.sort_by_key(|&(_, sum)| std::cmp::Reverse(sum));
    sums
}

/// The figures of some modules together.
#[derive(Default)]
struct Totals {
    /// Before, after the e-graph, and after the greedy folder.
    cost: [u64; 3],
    instructions: [u64; 3],
    seconds: [f64; 2],
    wins: [usize; 2],
    functions: usize,
}

impl Totals {
    fn of(modules: &[ModuleComparison]) -> Totals {
        let mut totals = Totals::default();
        for module in modules {
            (0..2).for_each(|index| totals.seconds[index] += module.times[index].as_secs_f64());
            for function in &module.functions {
                for (index, size) in [function.before].iter().chain(&function.after).enumerate() {
                    totals.cost[index] += size.cost;
                    totals.instructions[index] += size.instructions;
                }
                (0..2).for_each(|index| totals.wins[index] += usize::from(function.winner() == Some(ENGINES[index])));
                totals.functions += 1;
            }
        }
        totals
    }

    fn json(&self) -> Value {
        json!({
            "cost": triple(self.cost),
            "instructions": triple(self.instructions),
            "seconds": { "egraph": self.seconds[0], "greedy": self.seconds[1] },
            "wins": { "egraph": self.wins[0], "greedy": self.wins[1], "tie": self.functions - self.wins[0] - self.wins[1] },
        })
    }

    fn row(&self, name: &str) -> Vec<String> {
        let counts = self.cost.iter().chain(&self.instructions).map(u64::to_string);
        let times = self.seconds.iter().map(|seconds| format!("{:.1}", seconds * 1e3));
        [name.to_owned()].into_iter().chain(counts).chain(times).chain(self.wins.iter().map(usize::to_string)).collect()
    }
}

fn triple([before, egraph, greedy]: [u64; 3]) -> Value {
    json!({ "before": before, "egraph": egraph, "greedy": greedy })
}

impl Comparison {
    /// Runs both engines on a module, with all of an optimizer's other settings.
    pub fn add(&mut self, optimizer: &Optimizer, module: &Module) -> Result<(), Error> {
        let optimizers = ENGINES.map(|engine| optimizer.clone().with_engine(engine).with_statistics(false));
        let egraph = optimizers[0].study(module, Interest::Figures)?;
        let greedy = optimizers[1].study(module, Interest::Figures)?;
        // By now each rule that is needed has been compiled, so neither engine pays for that.
        let mut times = [Duration::MAX; 2];
        for index in (0..2).cycle().take(2 * TIMINGS) {
            let started = Instant::now();
            optimizers[index].optimize_module(module)?;
            times[index] = times[index].min(started.elapsed());
        }
        let functions = egraph.iter().zip(&greedy).map(|(a, b)| FunctionComparison::new(optimizer, module, [a, b]));
        self.modules.push(ModuleComparison {
            name: module.source.name().into(),
            times,
            functions: functions.collect(),
        });
        Ok(())
    }

    /// The functions that an engine wins, by the widest margin first, with their modules.
    fn wins(&self, engine: Engine) -> Vec<(&ModuleComparison, &FunctionComparison)> {
        let all =
            self.modules.iter().flat_map(|module| module.functions.iter().map(move |function| (module, function)));
        let mut wins: Vec<_> = all.filter(|(_, function)| function.winner() == Some(engine)).collect();
        wins.sort_by_key(|(_, function)| std::cmp::Reverse(function.margin()));
        wins
    }

    /// The rules that an engine wins by, each with the number of functions.
    fn winning_rules(&self, engine: Engine) -> Vec<(String, u64)> {
        ranked(self.wins(engine).into_iter().flat_map(|(_, function)| &function.rules).map(|(name, _)| (&**name, 1)))
    }

    /// What the e-graph was worth, in a sentence or two.
    pub fn verdict(&self) -> String {
        let Totals { cost: [before, egraph, greedy], seconds, wins, functions, .. } = Totals::of(&self.modules);
        let (saved, margin) = (before.saturating_sub(greedy), egraph.abs_diff(greedy));
        let share = margin as f64 / saved as f64;
        let of_saving =
            if saved == 0 { String::new() } else { format!(" ({:.1}% of the {saved} that it saves)", share * 100.0) };
        let finding = match egraph.cmp(&greedy) {
            Ordering::Equal => "The e-graph gains nothing here: both engines reach the same cost.".into(),
            Ordering::Greater => {
                format!("The e-graph loses here: it saves {margin} less than the greedy folder{of_saving}.")
            }
            Ordering::Less if share < LITTLE => {
                format!("The e-graph gains little here: it saves {margin} more than the greedy folder{of_saving}.")
            }
            Ordering::Less => format!("The e-graph saves {margin} more than the greedy folder{of_saving}."),
        };
        let ratio = seconds[0] / seconds[1].max(f64::MIN_POSITIVE);
        format!(
            "{finding} It wins {} and loses {} of {functions} functions, and takes {ratio:.2} times as long.",
            wins[0], wins[1]
        )
    }

    /// A table for the terminal, with the widest wins of each engine.
    pub fn table(&self) -> String {
        let heads = [
            ["", "cost", "", "", "instructions", "", "", "ms", "", "wins", ""],
            [
                "module", "before", "e-graph", "greedy", "before", "e-graph", "greedy", "e-graph", "greedy", "e-graph",
                "greedy",
            ],
        ];
        let mut rows: Vec<Vec<String>> = heads.iter().map(|row| row.map(String::from).into()).collect();
        rows.extend(self.modules.chunks(1).map(|one| Totals::of(one).row(&one[0].name)));
        rows.extend((self.modules.len() > 1).then(|| Totals::of(&self.modules).row("total")));
        let width = |column: usize| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0);
        let mut out = String::new();
        for row in &rows {
            let figures = (1..row.len()).map(|column| format!("  {:>1$}", row[column], width(column)));
            out += (format!("{:1$}", row[0], width(0)) + &figures.collect::<String>()).trim_end();
            out += "\n";
        }
        let list = |counts: &[(String, u64)]| {
            counts.iter().take(LISTED).map(|(name, count)| format!("{name} ({count})")).collect::<Vec<_>>().join(", ")
        };
        for (engine, name) in ENGINES.into_iter().zip(["e-graph", "greedy folder"]) {
            for (rank, (module, function)) in self.wins(engine).into_iter().take(LISTED).enumerate() {
                if rank == 0 {
                    out += &format!("\nWidest wins of the {name}:\n");
                }
                let rules = if function.rules.is_empty() { "no extra rule".into() } else { list(&function.rules) };
                out += &format!("{:6}  {} in {}: {rules}\n", function.margin(), function.name, module.name);
            }
            if let rules @ [_, ..] = &self.winning_rules(engine)[..] {
                out += &format!("  Rules in most of its wins: {}\n", list(rules));
            }
        }
        printable(&format!("{out}\n{}\n", self.verdict()))
    }

    fn data(&self) -> Value {
        let counts = |counts: &[(String, u64)], unit: &str| {
            counts.iter().map(|(name, count)| json!({ "name": name, unit: count })).collect::<Value>()
        };
        let function = |function: &FunctionComparison| {
            let sizes = [function.before, function.after[0], function.after[1]];
            json!({
                "name": function.name,
                "cost": triple(sizes.map(|size| size.cost)),
                "instructions": triple(sizes.map(|size| size.instructions)),
                "winner": function.winner().map_or("tie", |engine| if engine == Engine::EGraph { "egraph" } else { "greedy" }),
                "rules": counts(&function.rules, "uses"),
            })
        };
        let module = |one: &[ModuleComparison]| {
            let functions: Value = one[0].functions.iter().map(function).collect();
            json!({ "name": one[0].name, "total": Totals::of(one).json(), "functions": functions })
        };
        let [egraph, greedy] = ENGINES.map(|engine| counts(&self.winning_rules(engine), "functions"));
        json!({
            "verdict": self.verdict(),
            "total": Totals::of(&self.modules).json(),
            "rules": { "egraph": egraph, "greedy": greedy },
            "modules": self.modules.chunks(1).map(module).collect::<Value>(),
        })
    }

    /// Every figure, as JSON.
    pub fn json(&self) -> String {
        format!("{:#}\n", self.data())
    }

    /// One page that loads nothing, with plots.
    pub fn html(&self) -> String {
        let title = "eggfold: e-graph and greedy folder";
        page::page(title, include_str!("pages/compare.html"), include_str!("pages/compare.js"), &self.data())
    }
}
