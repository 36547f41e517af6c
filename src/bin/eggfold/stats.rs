//! `--stats`.

use std::cmp::Reverse;
use std::fmt::Write;

use eggfold::{Report, RuleCounts, RuleSet, Size};
use serde_json::{Map, Value, json};

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Format {
    Text,
    Json,
}

/// A rule's name, its `file:line`, and what it did.
type Row = (String, String, RuleCounts);

/// The rules that matched, those that added most nodes first, so that the one behind a blow-up leads.
fn rows(report: &Report, rules: &RuleSet) -> Vec<Row> {
    let row = |(&id, &counts): (&u32, &RuleCounts)| {
        let rule = rules.rule(id)?;
        Some((rule.full_name(), eggfold::inspect::rule_place(rule), counts))
    };
    let mut rows: Vec<Row> = report.rules.iter().filter_map(row).collect();
    rows.sort_by_key(|(_, _, counts)| Reverse((counts.nodes, counts.matches)));
    rows
}

fn word(name: impl std::fmt::Debug) -> String {
    format!("{name:?}").to_lowercase()
}

pub fn render(report: &Report, rules: &RuleSet, format: Format) -> String {
    match format {
        Format::Text => as_text(report, &rows(report, rules)).unwrap_or_default(),
        Format::Json => as_json(report, &rows(report, rules)).to_string(),
    }
}

fn as_text(report: &Report, rows: &[Row]) -> Result<String, std::fmt::Error> {
    let Report { functions, changed, before, after, .. } = report;
    let mut out = format!("functions     {functions}, of which {changed} changed\n");
    writeln!(out, "instructions  {} -> {}", before.instructions, after.instructions)?;
    writeln!(out, "cost          {} -> {}", before.cost, after.cost)?;
    let stops: Vec<String> = report.stops.iter().map(|(reason, count)| format!("{} {count}", word(reason))).collect();
    writeln!(out, "stopped by    {}\n", stops.join(", "))?;
    for (stage, time) in &report.times {
        writeln!(out, "{:10}{:10.2} ms", word(stage), time.as_secs_f64() * 1e3)?;
    }
    write!(out, "\n{:>8} {:>8} {:>8}  rule", "nodes", "matches", "uses")?;
    for (name, place, RuleCounts { matches, nodes, uses }) in rows {
        write!(out, "\n{nodes:8} {matches:8} {uses:8}  {}  {place}", name.escape_debug())?;
    }
    Ok(out)
}

fn as_json(report: &Report, rows: &[Row]) -> Value {
    let size = |size: Size| json!({ "instructions": size.instructions, "cost": size.cost });
    let rule = |(name, place, counts): &Row| json!({ "name": name, "place": place, "matches": counts.matches, "nodes": counts.nodes, "uses": counts.uses });
    json!({
        "functions": report.functions,
        "changed": report.changed,
        "before": size(report.before),
        "after": size(report.after),
        "stops": report.stops.iter().map(|(reason, &count)| (word(reason), count.into())).collect::<Map<_, _>>(),
        "seconds": report.times.iter().map(|(stage, time)| (word(stage), time.as_secs_f64().into())).collect::<Map<_, _>>(),
        "rules": rows.iter().map(rule).collect::<Vec<_>>(),
    })
}
