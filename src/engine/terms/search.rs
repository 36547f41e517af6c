//! Questions to the graph of a term: its cheapest forms, and the way from one term to another.

use egg::Id;
use hashbrown::HashMap;
use symbolic_expressions::Sexp;

use crate::engine::graph::Node;
use crate::engine::session::Session;
use crate::engine::trace::print::Printer;
use crate::engine::trace::{Link, SEARCHED_FORMS, links};
use crate::ir::Constant;

/// How often the lists of trees are improved from each other.
const SWEEPS: usize = 16;

/// The cost of a tree, its number of operators, and its position in the [`Forest`].
type Ranked = (u64, u64, usize);

/// Distinct trees. The operands of a node here are positions in this list.
#[derive(Default)]
struct Forest {
    trees: Vec<Node>,
    positions: HashMap<Node, usize>,
}

impl Forest {
    fn intern(&mut self, node: Node) -> usize {
        let known = node.swapped().and_then(|swapped| self.positions.get(&swapped)).copied();
        known.unwrap_or_else(|| {
            *self.positions.entry(node).or_insert_with(|| {
                self.trees.push(node);
                self.trees.len() - 1
            })
        })
    }

    fn print(&self, printer: &mut Printer, tree: usize) -> Sexp {
        let node = &self.trees[tree];
        match node.value() {
            Some(value) => printer.value(value),
            None => printer.list((node.op, node.flags, node.ty), node.operands(), |printer, &operand| {
                self.print(printer, operand.into())
            }),
        }
    }
}

fn keep_best<T: Ord>(list: &mut Vec<T>, count: usize) {
    list.sort();
    list.dedup();
    list.truncate(count);
}

impl Session<'_> {
    /// The cheapest trees that may stand for a node, with their costs.
    pub(super) fn cheapest_trees(&self, root: Id, count: usize, variables: &[String]) -> Vec<(u64, Sexp)> {
        let ids = || (0..self.graph.len()).map(Id::from);
        let forms: Vec<_> = ids().map(|id| self.graph.forms(id, SEARCHED_FORMS)).collect();
        let mut forest = Forest::default();
        // By node, the best trees that have that very node at their top.
        let mut own: Vec<Vec<Ranked>> = vec![Vec::new(); self.graph.len()];
        let best = |own: &[Vec<Ranked>], id: Id| {
            let mut trees: Vec<Ranked> =
                forms[usize::from(id)].iter().flat_map(|form| &own[usize::from(form.id)]).copied().collect();
            keep_best(&mut trees, count);
            trees
        };
        for _ in 0..SWEEPS {
            let mut changed = false;
            for id in ids() {
                let node = *self.graph.node(id);
                let mut partial = vec![match node.value() {
                    Some(value) => (u64::from(self.context.cost(self.function, value)), 0, Vec::new()),
                    None => (u64::from(self.context.settings.costs.cost(node.op, node.ty)), 1u64, Vec::new()),
                }];
                for &operand in node.operands() {
                    let trees = best(&own, operand);
                    let extend = |(cost, size, operands): &(u64, u64, Vec<Id>)| -> Vec<_> {
                        let with = |tree: &Ranked| [&operands[..], &[tree.2.into()]].concat();
                        trees
                            .iter()
                            .map(|tree| (cost.saturating_add(tree.0), size.saturating_add(tree.1), with(tree)))
                            .collect()
                    };
                    partial = partial.iter().flat_map(extend).collect();
                    keep_best(&mut partial, count);
                }
                let tree =
                    |operands: &[Id]| node.value().map_or(Node::new(node.op, node.flags, node.ty, operands), |_| node);
                let mut trees: Vec<Ranked> = partial
                    .iter()
                    .map(|(cost, size, operands)| (*cost, *size, forest.intern(tree(operands))))
                    .collect();
                keep_best(&mut trees, count);
                changed |= trees != own[usize::from(id)];
                own[usize::from(id)] = trees;
            }
            if !changed {
                break;
            }
        }
        let print = |tree| forest.print(&mut Printer::new(self.context.module, self.function, variables), tree);
        best(&own, root).into_iter().map(|(cost, _, tree)| (cost, print(tree))).collect()
    }

    /// The edges that take one node to another, at its top and then within its operands.
    pub(super) fn derive(
        &self,
        from: Id,
        to: Id,
        known: &mut HashMap<(Id, Id), Option<Vec<Link>>>,
    ) -> Option<Vec<Link>> {
        if let Some(answer) = known.get(&(from, to)) {
            return answer.clone();
        }
        known.insert((from, to), None);
        let (forms, goal) = (self.graph.forms(from, SEARCHED_FORMS), *self.graph.node(to));
        let direct = forms.iter().position(|form| form.id == to).map(|position| links(&forms, position));
        let answer = direct.or_else(|| {
            forms.iter().enumerate().find_map(|(position, form)| {
                let (node, mut way) = (*self.graph.node(form.id), links(&forms, position));
                if self.as_constant(form.id) == Some(&Constant::Poison) {
                    way.push((form.id, to, None));
                    return Some(way);
                }
                let fits = |node: &Node| {
                    node.value().is_none()
                        && (node.op, node.ty) == (goal.op, goal.ty)
                        && node.flags.contains(goal.flags)
                };
                let inner = [Some(node), node.swapped()].into_iter().flatten().filter(fits).find_map(|node| {
                    let pairs = node.operands().iter().zip(goal.operands());
                    let is_alike = |a: Id, b: Id| self.graph.node(a).ty == self.graph.node(b).ty;
                    pairs.map(|(&a, &b)| is_alike(a, b).then(|| self.derive(a, b, known))?).collect::<Option<Vec<_>>>()
                })?;
                way.extend(inner.concat());
                way.extend((node.flags != goal.flags).then_some((form.id, to, None)));
                Some(way)
            })
        });
        known.insert((from, to), answer.clone());
        answer
    }
}
