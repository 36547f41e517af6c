//! E-graphs as a page, as Graphviz's dot, and as egraph-serialize's JSON.

use std::collections::{BTreeMap, BTreeSet};

use egraph_serialize::{ClassData, Cost, EGraph, Node};
use serde_json::{Value, json};

use super::{PictureEdge, PictureNode, Study, explain, page, printable, rule_place};
use crate::ir::Module;
use crate::{Error, Interest, Optimizer, RuleSet};

/// The e-graph of each selected function of a module.
pub struct Graphs<'g> {
    module: &'g Module,
    rules: &'g RuleSet,
    studies: Vec<Study>,
}

/// Text as a dot string, in which neither a quote nor one of dot's escapes or entities keeps its meaning.
fn quoted(text: &str) -> String {
    let text = printable(text).replace('\\', "\\\\").replace('"', "\\\"").replace('&', "&amp;");
    format!("\"{}\"", text.replace('\n', "\\n"))
}

impl<'g> Graphs<'g> {
    /// Optimizes a module, and keeps its graphs.
    pub fn new(optimizer: &'g Optimizer, module: &'g Module) -> Result<Graphs<'g>, Error> {
        Ok(Graphs { module, rules: optimizer.rules(), studies: optimizer.study(module, Interest::Graph)? })
    }

    fn name(&self, study: &Study) -> &str {
        &self.module.symbol(study.symbol).spelling
    }

    fn rule_name(&self, edge: &PictureEdge) -> String {
        edge.rule.and_then(|rule| self.rules.rule(rule)).map_or("congruence".into(), |rule| rule.name().into())
    }

    /// One page that loads nothing, with the code before and after beside each graph.
    pub fn html(&self) -> String {
        let node = |node: &PictureNode| {
            let PictureNode { label, ty, names, facts, operands, class, cost, is_constant, is_root, is_chosen } = node;
            json!([label, ty, names, facts, operands, class, cost, is_constant, is_root, is_chosen])
        };
        let edge =
            |edge: &PictureEdge| json!([edge.from, edge.to, edge.rule, edge.is_equality, edge.is_local, edge.is_taken]);
        let function = |study: &Study| {
            let Study { symbol, report, body, changes, picture, .. } = study;
            let before = self.module.source.slice(self.module.symbol(*symbol).body.unwrap_or_default());
            let change =
                |change: &super::Change| json!([change.summary, change.cost, explain::steps(change, self.rules)]);
            json!({
                "name": self.name(study),
                "cost": [report.before.cost, report.after.cost],
                "before": before,
                "after": body,
                "changes": changes.iter().map(change).collect::<Value>(),
                "nodes": picture.nodes.iter().map(node).collect::<Value>(),
                "edges": picture.edges.iter().map(edge).collect::<Value>(),
            })
        };
        let edges = self.studies.iter().flat_map(|study| &study.picture.edges);
        let ids: BTreeSet<u32> = edges.filter_map(|edge| edge.rule).collect();
        let rules = ids.into_iter().filter_map(|id| self.rules.rule(id));
        let data = json!({
            "file": self.module.source.name(),
            "rules": rules.map(|rule| (rule.id.to_string(), json!([rule.name(), rule_place(rule)]))).collect::<Value>(),
            "functions": self.studies.iter().map(function).collect::<Value>(),
        });
        page::page("eggfold: e-graph", include_str!("pages/graph.html"), include_str!("pages/graph.js"), &data)
    }

    /// One digraph, with a cluster for each function and for each class of several nodes.
    pub fn dot(&self) -> String {
        let mut out = String::from("digraph eggfold {\n  node [shape=box, style=rounded, fontname=monospace];\n");
        for (index, study) in self.studies.iter().enumerate() {
            out += &format!("  subgraph cluster_{index} {{\n    label={};\n", quoted(self.name(study)));
            let mut classes = BTreeMap::<usize, Vec<String>>::new();
            for (id, node) in study.picture.nodes.iter().enumerate() {
                let label = [&node.label].into_iter().chain(&node.names).cloned().collect::<Vec<_>>().join("\n");
                let fill = if node.is_chosen { ", style=\"rounded,filled\", fillcolor=palegreen" } else { "" };
                out += &format!("    n{index}_{id} [label={}{fill}];\n", quoted(&label));
                for (position, operand) in node.operands.iter().enumerate() {
                    out += &format!("    n{index}_{id} -> n{index}_{operand} [taillabel={position}, fontsize=8];\n");
                }
                classes.entry(node.class).or_default().push(format!("n{index}_{id};"));
            }
            for (class, members) in classes.iter().filter(|(_, members)| members.len() > 1) {
                let members = members.join(" ");
                out += &format!("    subgraph cluster_{index}_{class} {{ label=\"\"; style=dotted; {members} }}\n");
            }
            for edge @ PictureEdge { from, to, is_equality, is_local, .. } in &study.picture.edges {
                let (style, dir) =
                    (if *is_local { "dotted" } else { "dashed" }, if *is_equality { "both" } else { "forward" });
                let looks = format!("style={style}, dir={dir}, color=blue, fontcolor=blue, constraint=false");
                out += &format!(
                    "    n{index}_{from} -> n{index}_{to} [label={}, {looks}];\n",
                    quoted(&self.rule_name(edge))
                );
            }
            out += "  }\n";
        }
        out + "}\n"
    }

    /// The format of `egraph-serialize`, which extraction-gym and the e-graph visualizer read.
    ///
    /// A refinement is a `refine` node of no cost in the class of its source. Those that hold only at some sites are
    /// left out. The roots are the instructions that stay in their place.
    pub fn json(&self) -> String {
        let mut graph = EGraph::default();
        for (index, study) in self.studies.iter().enumerate() {
            let nodes = &study.picture.nodes;
            let class = |id: usize| format!("{index}.{}", nodes[id].class);
            let node = |op: &str, id: usize, operands: &[usize], cost: u32| Node {
                op: op.into(),
                children: operands.iter().map(|operand| format!("{index}.{operand}").into()).collect(),
                eclass: class(id).into(),
                cost: Cost::from(cost),
                subsumed: false,
            };
            for (id, shown) in nodes.iter().enumerate() {
                graph.add_node(format!("{index}.{id}"), node(&shown.label, id, &shown.operands, shown.cost));
                let extra = [("function".into(), self.name(study).into())].into();
                graph.class_data.insert(class(id).into(), ClassData { typ: Some(shown.ty.clone()), extra });
                graph.root_eclasses.extend(shown.is_root.then(|| class(id).into()));
            }
            let refinements = study.picture.edges.iter().filter(|edge| !edge.is_equality && !edge.is_local);
            for (position, edge) in refinements.enumerate() {
                let op = format!("refine {}", self.rule_name(edge));
                graph.add_node(format!("{index}.refine.{position}"), node(&op, edge.from, &[edge.to], 0));
            }
        }
        serde_json::to_string_pretty(&graph).unwrap_or_default() + "\n"
    }
}
