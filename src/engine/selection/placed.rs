//! From the e-graph to [`Choices`], and from a selection back to code.
//!
//! Each value of the function is a class, at its own index. A node that a form needs and the code lacks is a class once
//! for each site that may need it, and is emitted just before that site. A class may reuse any that dominates it.

use egg::Id;
use hashbrown::HashMap;

use super::{Alternative, Choices, Extractor};
use crate::engine::graph::{Form, Forms, Node};
use crate::engine::session::Session;
use crate::engine::trace::{Link, links};
use crate::ir::{Flags, Instruction, Op, Value};

/// How many forms of one node become alternatives.
const FORMS_PER_CLASS: usize = 32;
/// How many new classes one site may have.
const CLASSES_PER_SITE: usize = 128;
/// How many earlier classes of one node are offered for reuse.
const REUSES: usize = 4;

#[derive(Default)]
struct Builder {
    choices: Choices,
    /// The form behind each alternative that is not in the code, and the edges that lead to it.
    forms: HashMap<(usize, usize), (Id, Vec<Link>)>,
    /// The site of each class after those of the values.
    sites: Vec<Value>,
    /// For each node, the classes of earlier sites that compute it, with those sites.
    providers: HashMap<Id, Vec<(usize, Value)>>,
    /// The classes that the current site has added.
    added: Vec<(Id, usize)>,
    /// For each node without its flags, the earlier sites that compute it with any.
    twins: HashMap<Node, Vec<Value>>,
    /// For each site that a twin may merge with, the class of just its instruction as it stands.
    instructions: HashMap<Value, usize>,
}

fn without_flags(node: &Node) -> Node {
    Node::new(node.op, Flags::empty(), node.ty, node.operands())
}

/// Whether what is computed at an earlier site can be used at the current one.
fn reaches(session: &Session, site: Value) -> bool {
    match session.function[site].block {
        block if session.context.module.is_bpf() => block == session.block,
        block => session.dominators.dominates(block, session.block),
    }
}

impl Builder {
    fn new(session: &Session) -> Builder {
        let function = &*session.function;
        let operands = |value: Value| function[value].operands.iter().map(|&operand| function.resolve(operand).index());
        let as_it_stands = |value: Value| Alternative {
            op: Some((function[value].op, function[value].ty)),
            cost: session.context.cost(function, value),
            // The inputs of a phi are roots instead, since they may depend on it.
            operands: operands(value).filter(|_| function[value].op != Op::Phi).collect(),
        };
        let classes = (0..function.value_count() as u32).map(|index| vec![as_it_stands(Value(index))]).collect();
        let mut roots = Vec::new();
        for value in function.instructions().filter(|&value| session.reached[function[value].block.index()]) {
            match function[value].op {
                Op::Phi if !session.is_dormant(value) => roots.extend(operands(value).chain([value.index()])),
                op if op != Op::Removed && !function[value].is_removable() => roots.push(value.index()),
                _ => {}
            }
        }
        Builder { choices: Choices { classes, roots }, ..Builder::default() }
    }

    /// The classes that have a node's result at the current site, nearest first.
    fn reusable(&self, session: &Session, id: Id) -> Vec<usize> {
        if session.graph.node(id).value().is_some() {
            return Vec::from_iter(session.available(id).map(Value::index));
        }

        let earlier = self.providers.get(&id).into_iter().flatten().rev();
        earlier.filter(|provider| reaches(session, provider.1)).map(|provider| provider.0).take(REUSES).collect()
    }

    /// The class of an earlier instruction that differs from a node only in its flags.
    ///
    /// The site's own class will not do, since it may take a form that rests on its flags.
    fn twin(&mut self, session: &Session, node: &Node) -> Option<usize> {
        let sites = self.twins.get(&without_flags(node)).filter(|_| node.value().is_none())?;
        let site = *sites.iter().find(|&&site| reaches(session, site))?;
        Some(*self.instructions.entry(site).or_insert_with(|| {
            let classes = &mut self.choices.classes;
            let link = Alternative { op: None, cost: 0, operands: vec![classes.len()] };
            let instruction = std::mem::replace(&mut classes[site.index()][0], link);
            classes.push(vec![instruction]);
            self.sites.push(site);
            classes.len() - 1
        }))
    }

    fn add_site(&mut self, session: &Session, site: Value) {
        let Some(id) = session.known_node(site).filter(|_| session.function[site].op.is_pure()) else { return };
        let mut forms = Forms::from_slice(&[Form::itself(id)]);
        let local = session.local_edges.get(&site).into_iter().flatten();
        forms.extend(local.map(|edge| Form { from: (0, edge.rule), ..Form::itself(edge.to) }));
        session.graph.close(&mut forms, FORMS_PER_CLASS);
        self.add_forms(session, site, site.index(), &forms);
        let mut next = 0;
        while let Some(&(node, class)) = self.added.get(next) {
            self.add_forms(session, site, class, &session.graph.forms(node, FORMS_PER_CLASS));
            next += 1;
        }
        if session.graph.node(id).value().is_none() {
            self.twins.entry(without_flags(session.graph.node(id))).or_default().push(site);
        }
        // Annotated calls share a node whatever they promise, so none may stand for another.
        let own = (!session.graph.node(id).flags.contains(Flags::ANNOTATED)).then_some((id, site.index()));
        for (node, class) in self.added.drain(..).chain(own) {
            self.providers.entry(node).or_default().push((class, site));
        }
    }

    fn add_forms(&mut self, session: &Session, site: Value, class: usize, forms: &[Form]) {
        for (position, form) in forms.iter().enumerate() {
            let (node, mut reusable) = (session.graph.node(form.id), self.reusable(session, form.id));
            reusable.retain(|&other| other != site.index());
            let is_in_code = reusable.iter().any(|&other| other < session.function.value_count());
            reusable.extend((!is_in_code).then(|| self.twin(session, node)).flatten());
            let mut alternatives: Vec<Alternative> =
                reusable.into_iter().map(|other| Alternative { op: None, cost: 0, operands: vec![other] }).collect();
            if !is_in_code && node.value().is_none() && session.known_node(site) != Some(form.id) {
                let operands = node.operands().iter().map(|&operand| self.class_of(session, site, operand));
                let (op, cost) = (Some((node.op, node.ty)), session.context.settings.costs.cost(node.op, node.ty));
                alternatives.extend(operands.collect::<Option<_>>().map(|operands| Alternative { op, cost, operands }));
            }
            for alternative in alternatives {
                self.forms.insert((class, self.choices.classes[class].len()), (form.id, links(forms, position)));
                self.choices.classes[class].push(alternative);
            }
        }
    }

    /// The class that gives an operand at a site.
    fn class_of(&mut self, session: &Session, site: Value, id: Id) -> Option<usize> {
        let is_in_code = |&class: &usize| class < session.function.value_count() && class != site.index();
        let known = self.reusable(session, id).into_iter().find(is_in_code);
        known.or_else(|| self.added.iter().find(|added| added.0 == id).map(|added| added.1)).or_else(|| {
            (self.added.len() < CLASSES_PER_SITE).then(|| {
                self.added.push((id, self.choices.classes.len()));
                self.sites.push(site);
                self.choices.classes.push(Vec::new());
                self.choices.classes.len() - 1
            })
        })
    }
}

impl Session<'_> {
    fn visit_blocks(&mut self, mut visit: impl FnMut(&mut Self, Value)) {
        for position in 0..self.dominators.preorder().len() {
            self.block = self.dominators.preorder()[position];
            if self.reached[self.block.index()] {
                self.visit_instructions(&mut visit);
            }
        }
    }

    fn builder(&mut self) -> Builder {
        let mut builder = Builder::new(self);
        self.visit_blocks(|session, site| builder.add_site(session, site));
        builder
    }

    /// All the ways to compute the function that the graph holds by now.
    pub fn choices(&mut self) -> Choices {
        self.builder().choices
    }

    /// Emits what an extractor selects, and merges instructions that differ only in their flags.
    pub fn extract_with(&mut self, extractor: &dyn Extractor) {
        let Builder { choices, forms, sites, instructions, .. } = self.builder();
        let instructions: hashbrown::HashSet<usize> = instructions.into_values().collect();
        let selection = extractor.select(&choices);
        self.progress.report.cut_short += usize::from(selection.is_cut_short);
        let needed = choices.needed(&choices.roots, &selection.picks).unwrap_or_else(|_| {
            self.progress.report.refused += 1;
            Vec::new()
        });
        let count = self.function.value_count();
        let mut work: HashMap<Value, Vec<usize>> = HashMap::new();
        for class in needed.into_iter().filter(|&class| forms.contains_key(&(class, selection.picks[class]))) {
            let site = class.checked_sub(count).map_or(Value(class as u32), |added| sites[added]);
            work.entry(site).or_default().push(class);
        }
        // A site goes last, so that it still holds on to what its new classes use.
        work.iter_mut().for_each(|(site, classes)| classes.sort_by_key(|&class| class == site.index()));
        let mut values: Vec<Value> = (0..choices.classes.len() as u32).map(Value).collect();
        self.visit_blocks(|session, site| {
            for class in work.remove(&site).unwrap_or_default() {
                let pick = selection.picks[class];
                let (alternative, (form, way)) = (&choices.classes[class][pick], &forms[&(class, pick)]);
                // A twin is written out here, and merged below.
                let alternative = match alternative.operands[..] {
                    [twin] if instructions.contains(&twin) => &choices.classes[twin][0],
                    _ => alternative,
                };
                let operands: Vec<Value> =
                    alternative.operands.iter().map(|&operand| session.function.resolve(values[operand])).collect();
                let flags = session.graph.node(*form).flags - Flags::ANNOTATED;
                let instruction = alternative.op.map(|(op, ty)| Instruction::new(op, ty, &operands).with_flags(flags));
                session.trace_links(way);
                way.iter().filter_map(|link| link.2).for_each(|rule| session.count(rule, |counts| counts.uses += 1));
                match (instruction, class == site.index()) {
                    (None, false) => values[class] = operands[0],
                    (Some(instruction), false) => {
                        values[class] = session.function.add_at(site, instruction);
                        session.insert(values[class]);
                        session.set_node(values[class], *form);
                    }
                    (None, true) => session.replace(site, Some(operands[0])),
                    (Some(instruction), true) => session.redefine(site, instruction),
                }
                if class == site.index() {
                    session.set_node(site, *form);
                    session.progress.rewrites += 1;
                    session.progress.unsettled += 1;
                }
            }
        });
        self.visit_blocks(|session, value| {
            if let Some(form) = session.known_node(value).filter(|_| session.function[value].op.is_pure()) {
                session.merge_twin(value, form);
            }
        });
    }
}
