//! Merging the nets of a circuit that are equal as polynomials.
//!
//! A solver that works on bits cannot see that `x * (y + z)` is `x * y + x * z` beyond about 8 bits. Here each net is
//! written as a polynomial modulo two to its width, over the nets that are no arithmetic, the *atoms*.

use std::collections::BTreeMap;

use hashbrown::HashMap;
use smallvec::SmallVec;

use super::circuit::{Circuit, Gate, Net, Operator};
use crate::ir::{Int, Op};

/// A net whose polynomial has more terms, or more factors in a term, is an atom itself.
const MAX_TERMS: usize = 32;
const MAX_DEGREE: usize = 6;

/// The factors of a term, in order.
type Monomial = SmallVec<[Net; 4]>;

/// A sum of terms, none with the coefficient zero.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
struct Polynomial(BTreeMap<Monomial, Int>);

impl Polynomial {
    fn term(factors: &[Net], coefficient: Int) -> Polynomial {
        Polynomial::default().plus_term(factors.into(), coefficient)
    }

    fn plus_term(mut self, monomial: Monomial, coefficient: Int) -> Polynomial {
        let sum = self.0.remove(&monomial).map_or_else(|| coefficient.clone(), |known| known.add(&coefficient));
        self.0.extend((!sum.is_zero()).then_some((monomial, sum)));
        self
    }

    fn plus(self, other: &Polynomial, factor: i64) -> Polynomial {
        other.0.iter().fold(self, |sum, (monomial, coefficient)| {
            sum.plus_term(monomial.clone(), coefficient.mul(&Int::from_i64(coefficient.width(), factor)))
        })
    }

    /// The product, in which a factor that `is_idempotent` stands only once in a term.
    fn times(&self, other: &Polynomial, is_idempotent: impl Fn(Net) -> bool) -> Polynomial {
        let pairs = self.0.iter().flat_map(|a| other.0.iter().map(move |b| (a, b)));
        pairs.fold(Polynomial::default(), |sum, ((a, x), (b, y))| {
            let mut factors: Monomial = a.iter().chain(b).copied().collect();
            factors.sort_unstable();
            factors.dedup_by(|a, b| a == b && is_idempotent(*a));
            sum.plus_term(factors, x.mul(y))
        })
    }

    fn is_small(&self) -> bool {
        self.0.len() <= MAX_TERMS && self.0.keys().all(|monomial| monomial.len() <= MAX_DEGREE)
    }

    fn is_constant(&self) -> bool {
        self.0.keys().all(Monomial::is_empty)
    }
}

struct Algebra<'c, 'm> {
    circuit: &'c Circuit<'m>,
    polynomials: HashMap<Net, Polynomial>,
    /// A bitwise function as what each of its bits is: a polynomial in the same bits of its operands.
    bitwise: HashMap<Net, Polynomial>,
    /// The first net with each polynomial, and the first test of whether it is zero.
    values: HashMap<Polynomial, Net>,
    zero_tests: HashMap<Polynomial, Net>,
}

impl Algebra<'_, '_> {
    fn atom(&self, net: Net) -> Polynomial {
        match self.circuit.as_constant(net) {
            Some(bits) => Polynomial::term(&[], bits),
            None => Polynomial::term(&[net], Int::new(self.circuit.width(net), 1)),
        }
    }

    fn of(&self, net: Net) -> Polynomial {
        self.polynomials.get(&net).cloned().unwrap_or_else(|| self.atom(net))
    }

    /// The operator and first operand of a net, if it is a cast between integers.
    fn cast(&self, net: Net) -> Option<(Op, Net)> {
        let node = &self.circuit.nodes()[net.index()];
        match node.gate {
            Gate::Apply(Operator { op: op @ (Op::ZExt | Op::SExt | Op::Trunc), .. }) => Some((op, node.operands[0])),
            _ => None,
        }
    }

    fn product(&self, a: &Polynomial, b: &Polynomial) -> Polynomial {
        a.times(b, |net| matches!(self.cast(net), Some((Op::ZExt, bit)) if self.circuit.width(bit) == 1))
    }

    /// A net of one bit as zero or one.
    fn indicator(&self, bit: Net, width: u32) -> Polynomial {
        self.atom(self.circuit.resize(Op::ZExt, bit, width))
    }

    /// The low bits of a polynomial, which are a polynomial in the low bits of its atoms.
    fn truncated(&self, polynomial: &Polynomial, width: u32) -> Option<Polynomial> {
        let low = |atom: Net| match self.cast(atom) {
            Some((_, inner)) if self.circuit.width(inner) == width => self.of(inner),
            Some((op, inner)) => self.atom(self.circuit.resize(op, inner, width)),
            None => self.atom(self.circuit.resize(Op::ZExt, atom, width)),
        };
        polynomial.0.iter().try_fold(Polynomial::default(), |sum, (monomial, coefficient)| {
            let start = Polynomial::term(&[], coefficient.zero_resize(width));
            let times = |term, &atom: &Net| Some(self.product(&term, &low(atom))).filter(Polynomial::is_small);
            Some(sum.plus(&monomial.iter().try_fold(start, times)?, 1))
        })
    }

    /// Each bit of a net. A negative constant is the complement of another, so that masks come in pairs.
    fn bits_of(&self, net: Net) -> Polynomial {
        let c = self.circuit;
        let leaf = |net: Net| match c.as_constant(net) {
            Some(bits) if bits.is_zero() => Polynomial::default(),
            _ => Polynomial::term(&[net], Int::new(c.width(net), 1)),
        };
        match c.as_constant(net).filter(Int::is_negative) {
            Some(bits) => Polynomial::term(&[], Int::new(bits.width(), 1)).plus(&leaf(c.constant(bits.not())), -1),
            None => self.bitwise.get(&net).cloned().unwrap_or_else(|| leaf(net)),
        }
    }

    /// The bitwise `and` of some nets.
    fn conjunction(&self, nets: &[Net], width: u32) -> Polynomial {
        let c = self.circuit;
        let mask = nets.iter().filter_map(|&net| c.as_constant(net)).fold(Int::all_ones(width), |a, b| a.and(&b));
        let variables = nets.iter().copied().filter(|&net| c.as_constant(net).is_none());
        let Some(whole) = variables.clone().reduce(|a, b| c.and(a, b)) else { return Polynomial::term(&[], mask) };
        let unmasked = if variables.count() == 1 { self.of(whole) } else { self.atom(whole) };
        match mask.count_ones() {
            kept if kept == width => unmasked,
            kept if kept > 0 && kept + mask.leading_zeros() == width => {
                unmasked.plus(&Polynomial::term(&[c.with_number(Op::LShr, whole, kept.into())], mask.not()), 1)
            }
            _ => self.atom(c.and(whole, c.constant(mask))),
        }
    }

    fn logic(&mut self, net: Net, op: Op, [a, b]: [Net; 2]) -> Option<Polynomial> {
        let (a, b) = (self.bits_of(a), self.bits_of(b));
        let both = a.times(&b, |_| true);
        let bits = match op {
            Op::And => both,
            _ => a.plus(&b, 1).plus(&both, if op == Op::Or { -1 } else { -2 }),
        };
        bits.is_small().then_some(())?;
        let sum = bits.0.iter().fold(Polynomial::default(), |sum, (nets, coefficient)| {
            let scale = Polynomial::term(&[], coefficient.clone());
            sum.plus(&self.product(&scale, &self.conjunction(nets, coefficient.width())), 1)
        });
        self.bitwise.insert(net, bits);
        Some(sum)
    }

    /// The polynomial of a gate of more than one bit, unless it is an atom.
    fn expand(&mut self, net: Net, op: Op, operands: &[Net]) -> Option<Polynomial> {
        let (c, width) = (self.circuit, self.circuit.width(net));
        Some(match (op, operands) {
            (Op::Add, &[a, b]) => self.of(a).plus(&self.of(b), 1),
            (Op::Sub, &[a, b]) => self.of(a).plus(&self.of(b), -1),
            (Op::Mul, &[a, b]) => self.product(&self.of(a), &self.of(b)),
            (Op::Shl, &[a, b]) => self.product(&self.of(a), &self.atom(c.binary(Op::Shl, c.number(width, 1), b))),
            (Op::URem | Op::SRem, &[a, b]) => {
                let quotient = c.binary(if op == Op::URem { Op::UDiv } else { Op::SDiv }, a, b);
                self.of(a).plus(&self.product(&self.atom(quotient), &self.of(b)), -1)
            }
            (Op::Select, &[condition, a, b]) => {
                let difference = self.of(a).plus(&self.of(b), -1);
                self.of(b).plus(&self.product(&self.indicator(condition, width), &difference), 1)
            }
            (Op::SExt, &[bit]) if c.width(bit) == 1 => Polynomial::default().plus(&self.indicator(bit, width), -1),
            (Op::Trunc, &[a]) => self.truncated(&self.of(a), width)?,
            (Op::And | Op::Or | Op::Xor, &[a, b]) => self.logic(net, op, [a, b])?,
            _ => return None,
        })
    }

    /// Whether two nets are equal.
    fn equality(&mut self, a: Net, b: Net) -> Net {
        let difference = self.of(a).plus(&self.of(b), -1);
        if difference.is_constant() {
            return if difference.0.is_empty() { Net::TRUE } else { Net::FALSE };
        }
        let mirrored = self.zero_tests.get(&Polynomial::default().plus(&difference, -1)).copied();
        mirrored.unwrap_or_else(|| *self.zero_tests.entry(difference).or_insert_with(|| self.circuit.equal(a, b)))
    }

    /// The first net that is known to equal this one, whose operands have been through here.
    fn merged(&mut self, net: Net) -> Net {
        let (c, node) = (self.circuit, self.circuit.nodes()[net.index()].clone());
        let polynomial = match (&node.gate, &node.operands[..]) {
            (Gate::Apply(Operator { op: Op::Eq, .. }), &[a, b]) => return self.equality(a, b),
            (Gate::Apply(Operator { op: Op::Ne, .. }), &[a, b]) => return c.not(self.equality(a, b)),
            _ if node.width == 1 => return net,
            (Gate::Apply(operator), operands) => self.expand(net, operator.op, operands).filter(Polynomial::is_small),
            _ => None,
        };
        let polynomial = polynomial.unwrap_or_else(|| self.atom(net));
        if polynomial.is_constant() {
            return c.constant(polynomial.0.into_values().next().unwrap_or(Int::new(node.width, 0)));
        }
        let first = *self.values.entry(polynomial.clone()).or_insert(net);
        self.polynomials.entry(first).or_insert(polynomial);
        first
    }
}

/// For each root a net with the same value, in which what is equal by the laws of arithmetic is computed once.
pub fn simplified(circuit: &Circuit, roots: &[Net]) -> Vec<Net> {
    let (polynomials, bitwise, values, zero_tests) = Default::default();
    let mut algebra = Algebra { circuit, polynomials, bitwise, values, zero_tests };
    let mut replaced: HashMap<Net, Net> = HashMap::new();
    for net in circuit.cone(roots.iter().copied()) {
        let node = circuit.nodes()[net.index()].clone();
        let operands: SmallVec<[Net; 4]> = node.operands.iter().map(|operand| replaced[operand]).collect();
        let rebuilt = if operands == node.operands { net } else { circuit.gate(node.gate, node.width, &operands) };
        replaced.insert(net, algebra.merged(rebuilt));
    }
    roots.iter().map(|root| replaced[root]).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ir::{Module, Type};
    use crate::prove::circuit::Role;

    #[test]
    fn identities_of_wide_products_need_no_solver() {
        let module = Module::empty();
        let c = Circuit::new(&module);
        let [x, y, z] = [(); 3].map(|()| c.input(Role::Free, Type::int(128)));
        let [add, mul] = [Op::Add, Op::Mul].map(|op| {
            let c = &c;
            move |a, b| c.binary(op, a, b)
        });
        let (bit, low) = (c.input(Role::Free, Type::BOOL), |a| c.resize(Op::ZExt, a, 64));
        let identities = [
            (mul(x, add(y, z)), add(mul(z, x), mul(x, y))),
            (mul(x, y), add(mul(c.and(x, y), c.or(x, y)), mul(c.and(x, c.not(y)), c.and(c.not(x), y)))),
            (x, add(mul(c.binary(Op::SDiv, x, y), y), c.binary(Op::SRem, x, y))),
            (mul(c.binary(Op::Shl, x, z), y), c.binary(Op::Shl, mul(x, y), z)),
            (mul(x, c.select(bit, y, z)), c.select(bit, mul(x, y), mul(x, z))),
            (low(mul(x, y)), mul(low(y), low(x))),
        ];
        assert_eq!(simplified(&c, &identities.map(|(a, b)| c.equal(a, b))), [Net::TRUE; 6]);
    }

    #[test]
    fn no_net_of_a_random_circuit_changes_its_value() {
        let (module, mut rng, mut merged) = (Module::empty(), fastrand::Rng::with_seed(1), 0);
        for _ in 0..400 {
            let c = Circuit::new(&module);
            let inputs = [1, 3, 3, 5].map(|width| c.input(Role::Free, Type::int(width)));
            let mut nets = inputs.to_vec();
            nets.extend([3, 3, 5, 5].map(|width| c.number(width, rng.u64(..))));
            for _ in 0..40 {
                let a = nets[rng.usize(..nets.len())];
                let mut like = |width| {
                    let alike: Vec<Net> = nets.iter().copied().filter(|&net| c.width(net) == width).collect();
                    alike[rng.usize(..alike.len())]
                };
                let (b, bit) = (like(c.width(a)), like(1));
                use Op::*;
                let ops = [Add, Sub, Mul, Shl, LShr, And, Or, Xor, Eq, Ne, URem, SRem, UDiv, SDiv, Select, ZExt, SExt];
                nets.push(match ops[rng.usize(..ops.len())] {
                    Select => c.select(bit, a, b),
                    op @ (ZExt | SExt) => c.resize(op, a, [1, 3, 5][rng.usize(..3)]),
                    // An undefined division has no value to keep.
                    op if op.is_division() && c.width(a) == 1 => c.not(a),
                    op if op.is_division() => c.binary(op, a, c.with_number(Or, c.with_number(LShr, b, 1), 1)),
                    op => c.binary(op, a, b),
                });
            }
            let simpler = simplified(&c, &nets);
            merged += nets.iter().zip(&simpler).filter(|(a, b)| a != b).count();
            let (cone, mut values) = (c.cone(nets.iter().chain(&simpler).copied()), c.blank_values());
            for _ in 0..40 {
                inputs.iter().for_each(|net| values[net.index()] = Int::new(c.width(*net), rng.u64(..)));
                c.run(&cone, &mut values).unwrap();
                assert!(nets.iter().zip(&simpler).all(|(a, b)| values[a.index()] == values[b.index()]));
            }
        }
        assert!(merged > 500, "{merged}");
    }
}
