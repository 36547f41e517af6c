//! The types at which a rule is checked.

use std::sync::LazyLock;

use hashbrown::HashSet;

use super::Coverage;
use crate::ir::{Compound, DataLayout, Domain, FloatFormat, Kind, Module, Op, Shape, Type};
use crate::rules::{Literal, Rule, Scalar, Term, TermKind, TypeId, VariableKind};
use crate::target::library::Library;

const WIDTHS: [u32; 18] = [1, 2, 3, 4, 5, 6, 7, 8, 9, 16, 17, 32, 33, 64, 65, 128, 129, 256];
/// A literal up to this may be meant as a width.
const MAX_LITERAL_WIDTH: u32 = 1024;
/// The most assignments that are drawn from one palette, and the most of them that are kept.
const MAX_DRAWN: usize = 4096;
const MAX_KEPT: usize = 24;

/// A data layout, and what tells it from the usual one.
pub struct Target {
    pub module: Module,
    library: Library,
    pub description: &'static str,
}

static TARGETS: LazyLock<[Target; 4]> = LazyLock::new(|| {
    [("e", ""), ("e-p:32:32", "32-bit pointers"), ("e-p:8:8", "8-bit pointers"), ("E", "big-endian")].map(
        |(text, description)| {
            let mut module = Module::empty();
            module.layout = DataLayout::parse(text).unwrap_or_default();
            Target { library: Library::new(&module), module, description }
        },
    )
});

/// A rule with a type for each of its type variables.
#[derive(Clone)]
pub struct Instance {
    pub target: &'static Target,
    types: Vec<Type>,
    /// The types that the rule leaves open, or else that of its result.
    open: Vec<Type>,
}

impl Instance {
    pub fn type_of(&self, term: &Term) -> Type {
        self.types[usize::from(term.ty)]
    }

    /// The widest lane, in bits.
    pub fn width(&self) -> u32 {
        let width = |ty: &Type| self.target.module.layout.width_of(ty.scalar()) as u32;
        self.open.iter().map(width).max().unwrap_or(0)
    }

    pub fn has_vectors(&self) -> bool {
        self.types.iter().any(|ty| ty.lanes() > 0)
    }

    pub fn floats(&self) -> impl Iterator<Item = FloatFormat> {
        self.types.iter().filter_map(|ty| ty.format())
    }

    /// Whether its types are tiny, or those that programs mostly use.
    pub fn is_common(&self) -> bool {
        let is_common =
            |ty: &Type| matches!(ty.width(), 0..=8 | 16 | 32 | 64) && ty.format() != Some(FloatFormat::BFloat);
        self.open.iter().all(is_common)
    }

    pub fn name(&self) -> String {
        let mut names: Vec<String> = self.open.iter().map(|&ty| self.target.module.type_name(ty)).collect();
        names.extend(Some(self.target.description.to_owned()).filter(|description| !description.is_empty()));
        if names.len() == 1 { names.concat() } else { format!("({})", names.join(", ")) }
    }

    /// Whether the engine could fire the rule at these types.
    fn is_well_typed(&self, rule: &Rule) -> bool {
        let module = &self.target.module;
        rule.terms.iter().all(|term| {
            let ty = self.type_of(term);
            let operands: Vec<Type> = term.operands.iter().map(|&operand| self.type_of(&rule[operand])).collect();
            let has_member = |aggregate, wanted| {
                (0..module.types.member_count(aggregate).unwrap_or(0))
                    .any(|index| module.types.member(aggregate, index) == Some(wanted))
            };
            match &term.kind {
                TermKind::Literal(Literal::Text(_)) => ty.is_pointer(),
                TermKind::Literal(literal) => literal.constant(ty).is_some(),
                TermKind::Variable(VariableKind::Number) => ty.width() > 0,
                TermKind::Width => self.width_literal(rule, term).constant(ty).is_some(),
                TermKind::Resize { .. } => ty.same_shape(operands[0]),
                TermKind::Given => operands.iter().all(|&operand| operand == Type::BOOL),
                TermKind::Op { op, .. }
                    if is_identity(*op, ty, operands[0]) && (!term.is_matched || term.is_constant) =>
                {
                    true
                }
                TermKind::Op { op, flags, .. } => {
                    op.accepts(ty, &operands)
                        && match op {
                            Op::Gep => operands[1] == module.layout.index_type(ty),
                            Op::Select => flags.is_empty() || ty.is_float(),
                            Op::ExtractValue => has_member(operands[0], ty),
                            Op::InsertValue => has_member(ty, operands[1]),
                            _ => true,
                        }
                }
                _ => true,
            }
        })
    }

    /// The value of a `(width ?x)`.
    pub fn width_literal(&self, rule: &Rule, term: &Term) -> Literal {
        Literal::Int(self.target.module.layout.width_of(self.type_of(&rule[term.operands[0]]).scalar()) as i64)
    }
}

/// Whether an operator is a cast between equal types, which the engine leaves out.
pub fn is_identity(op: Op, ty: Type, first: Type) -> bool {
    matches!(op.shape(), Shape::Convert(..) | Shape::BitCast) && ty == first
}

fn shapes(rule: &Rule) -> impl Iterator<Item = Shape> {
    rule.terms.iter().filter_map(|term| if let TermKind::Op { op, .. } = term.kind { Some(op.shape()) } else { None })
}

/// The widths at which a literal starts to fit or is itself the width, those of pinned types, and their neighbours.
fn special_widths(rule: &Rule) -> Vec<u32> {
    let mut widths = Vec::new();
    for term in &rule.terms {
        match &term.kind {
            TermKind::Literal(Literal::Int(value)) => {
                widths.push(u64::BITS - value.unsigned_abs().leading_zeros());
                widths.extend(u32::try_from(*value));
            }
            TermKind::Literal(Literal::Wide(value)) => widths.extend(u32::try_from(value.bits())),
            _ => {}
        }
    }
    widths.extend(
        rule.types.iter().filter_map(|ty| if let Scalar::Fixed(ty) = ty.scalar { Some(ty.width()) } else { None }),
    );
    widths.retain(|width| (8..=MAX_LITERAL_WIDTH).contains(width));
    widths.sort_unstable();
    widths.dedup();
    widths
}

/// Sets of scalar types, each with the lane counts to try. Type variables take all combinations from each set.
fn palettes(rule: &Rule, open: usize) -> Vec<(Vec<Type>, &'static [u16])> {
    let [half, bfloat, float, double, x87, quad, _] = FloatFormat::ALL.map(Type::float);
    let (pointer, far) = (Type::PTR, Type::pointer(1));
    let mix = |widths: &[u32], others: &[Type]| -> Vec<Type> {
        widths.iter().map(|&width| Type::int(width)).chain(others.iter().copied()).collect()
    };
    let needs_vectors = shapes(rule)
        .any(|shape| matches!(shape, Shape::Reduce | Shape::ExtractElement | Shape::InsertElement | Shape::Shuffle));
    let reshapes = needs_vectors || shapes(rule).any(|shape| shape == Shape::BitCast);
    let (lanes, few_lanes): (&[u16], &[u16]) =
        if needs_vectors { (&[0, 2], &[0, 1, 2, 3, 4]) } else { (&[0], &[0, 2]) };
    let special = special_widths(rule);
    let widths = WIDTHS.into_iter().chain(special.iter().flat_map(|&width| width - 1..=width + 1));
    let mut palettes: Vec<_> = widths.map(|width| (mix(&[width], &[pointer]), lanes)).collect();
    palettes.extend([half, bfloat, float, double, x87, quad, far].map(|ty| (vec![ty], lanes)));
    if open > 1 {
        let mixes = [
            mix(&[1, 2, 3, 4], &[half, pointer, far]),
            mix(&[1, 8, 16, 32], &[half, float, pointer]),
            mix(&[8, 32, 64], &[float, double, pointer]),
            mix(&[5, 9, 17], &[half, bfloat, float]),
            mix(&[33, 64, 65], &[double, x87, pointer]),
            mix(&[128, 129, 256], &[half, double, quad, pointer]),
        ];
        palettes.extend(mixes.map(|mix| (mix, lanes)));
        palettes.extend(special.iter().map(|&width| (mix(&[width / 2, width, width + 1, 2 * width], &[]), lanes)));
    }
    let vectors = if open > 1 { mix(&[2, 3, 4], &[half, float, pointer]) } else { mix(&[2, 16], &[half, pointer]) };
    palettes.push((vectors, few_lanes));
    if reshapes {
        palettes.push((mix(&[1, 8, 16, 32], &[half, float]), &[0, 1, 2, 4]));
    }
    palettes
}

/// The few palettes of [`Coverage::Sketch`].
fn sketch(rule: &Rule, open: usize) -> Vec<(Vec<Type>, &'static [u16])> {
    let narrowest = special_widths(rule).last().map_or(3, |&width| width.min(8));
    let palette = |width: u32, format: FloatFormat| {
        let widths = [width, 2 * width].into_iter().take(open.max(1));
        (widths.map(Type::int).chain([Type::float(format), Type::PTR]).collect(), &[0][..])
    };
    vec![palette(narrowest, FloatFormat::Half), palette(32, FloatFormat::Double)]
}

/// Chooses the types that the left side binds.
struct Chooser<'r> {
    rule: &'r Rule,
    target: &'static Target,
    /// The variables whose scalar is open, and those that stand for a lane count.
    open: Vec<usize>,
    groups: Vec<usize>,
}

impl Chooser<'_> {
    fn is_operand_of(&self, variable: usize, wanted: fn(Op) -> bool, position: usize) -> bool {
        self.rule.terms.iter().any(|term| {
            matches!(term.kind, TermKind::Op { op, .. } if wanted(op))
                && usize::from(self.rule[term.operands[position]].ty) == variable
        })
    }

    fn options(&self, variable: usize, palette: &[Type]) -> Vec<Type> {
        let types = &self.target.module.types;
        if self.is_operand_of(variable, |op| op == Op::Gep, 1) {
            return vec![self.target.module.layout.index_type(Type::PTR)];
        }
        if self.is_operand_of(variable, |op| matches!(op, Op::ExtractValue | Op::InsertValue), 0) {
            let fields = vec![palette[0], palette[palette.len() - 1], palette[0]];
            return vec![types.array(2, palette[0]), types.intern(Compound::Struct { fields, packed: false })];
        }
        palette.iter().copied().filter(|&ty| self.rule.types[variable].domain.contains(ty)).collect()
    }

    fn instance(&self, scalars: &[Type], lanes: &[u16]) -> Option<Instance> {
        let (rule, library) = (self.rule, &self.target.library);
        let mut matched = vec![Type::VOID; rule.types.len()];
        // One type may follow from another, in any order.
        for _ in 0..3 {
            for (id, variable) in rule.types.iter().enumerate().filter(|(_, variable)| variable.is_matched) {
                let scalar = match variable.scalar {
                    _ if self.open.contains(&id) => scalars[self.open.iter().position(|&open| open == id)?],
                    Scalar::Free => return None,
                    Scalar::Fixed(ty) => ty,
                    Scalar::C(c_type) => library.resolve(c_type),
                    Scalar::LaneOf(other) => rule.resolve_type(other, &matched, library),
                    Scalar::CheckedOf(other) => rule.resolve_type(other, &matched, library).checked(),
                };
                let group = self.groups.iter().position(|&group| Some(group as TypeId) == variable.lanes_of);
                matched[id] = scalar.vector(group.map_or(0, |group| lanes[group]), false);
            }
        }
        let types: Vec<Type> =
            (0..rule.types.len()).map(|id| rule.resolve_type(id as TypeId, &matched, library)).collect();
        let is_admitted = |(id, &ty): (usize, &Type)| {
            rule.admits(id as TypeId, ty, library)
                && ty.kind() != Kind::Void
                && (ty.lanes() == 0 || ty.kind() != Kind::Compound)
        };
        let is_open = |id: &usize| self.open.contains(id) || self.groups.contains(id) && types[*id].is_vector();
        let mut open: Vec<Type> = (0..types.len()).filter(is_open).map(|id| types[id]).collect();
        if open.is_empty() {
            open.extend(rule.terms.iter().map(|term| types[usize::from(term.ty)]).max_by_key(|ty| ty.width()));
        }
        let is_admitted = types.iter().enumerate().all(is_admitted);
        Some(Instance { target: self.target, types, open })
            .filter(|instance| is_admitted && instance.is_well_typed(rule))
    }

    fn draw(&self, palette: &[Type], lanes: &[u16]) -> Vec<Instance> {
        let options: Vec<Vec<Type>> = self.open.iter().map(|&variable| self.options(variable, palette)).collect();
        let sizes = options.iter().map(Vec::len).chain(self.groups.iter().map(|_| lanes.len()));
        let count = sizes.fold(1, usize::saturating_mul);
        let mut rng = fastrand::Rng::with_seed(1);
        let instance = |index: usize| {
            let mut rest = if count > MAX_DRAWN { rng.usize(..count) } else { index };
            let mut digit = |base: usize| {
                let digit = rest % base;
                rest /= base;
                digit
            };
            let scalars: Vec<Type> = options.iter().map(|options| options[digit(options.len())]).collect();
            let lanes: Vec<u16> = self.groups.iter().map(|_| lanes[digit(lanes.len())]).collect();
            self.instance(&scalars, &lanes)
        };
        let mut instances: Vec<Instance> = (0..count.min(MAX_DRAWN)).filter_map(instance).collect();
        if instances.len() > MAX_KEPT {
            rng.shuffle(&mut instances);
            instances.truncate(MAX_KEPT);
        }
        instances
    }
}

/// The instances to check, the smallest first.
pub fn instances(rule: &Rule, coverage: Coverage) -> Vec<Instance> {
    let matched = || rule.types.iter().enumerate().filter(|(_, variable)| variable.is_matched);
    // The result of a shuffle may have its operand's own type, which then says nothing of the lanes.
    let is_open = |id: usize, scalar| scalar == Scalar::Free || scalar == Scalar::LaneOf(id as TypeId);
    let open: Vec<usize> = matched().filter(|&(id, variable)| is_open(id, variable.scalar)).map(|(id, _)| id).collect();
    let groups: Vec<usize> =
        matched().filter(|(id, variable)| variable.lanes_of == Some(*id as TypeId)).map(|(id, _)| id).collect();
    let has_addresses =
        rule.types.iter().any(|variable| variable.domain == Domain::Pointer || matches!(variable.scalar, Scalar::C(_)));
    let has_bitcast = shapes(rule).any(|shape| shape == Shape::BitCast);
    let palettes = if coverage == Coverage::Sketch { sketch(rule, open.len()) } else { palettes(rule, open.len()) };
    let (mut instances, mut seen) = (Vec::new(), HashSet::new());
    for (target, _) in TARGETS.iter().zip([true, has_addresses, has_addresses, has_bitcast]).filter(|target| target.1) {
        let chooser = Chooser { rule, target, open: open.clone(), groups: groups.clone() };
        let drawn = palettes.iter().flat_map(|(palette, lanes)| chooser.draw(palette, lanes));
        let drawn = drawn.filter(|instance| !target.module.layout.big_endian || instance.has_vectors());
        instances.extend(drawn.filter(|instance| seen.insert((target.description, instance.types.clone()))));
    }
    match coverage {
        Coverage::Full => {}
        Coverage::Scalars => instances.retain(|instance| !instance.has_vectors()),
        Coverage::Sketch if instances.is_empty() => return self::instances(rule, Coverage::Full),
        Coverage::Sketch => {}
    }
    let total = |instance: &Instance| instance.open.iter().map(|ty| ty.total_width()).sum::<u64>();
    instances.sort_by_cached_key(|instance| (instance.has_vectors(), instance.width(), total(instance)));
    instances
}
