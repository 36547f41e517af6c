//! Random functions with branches, switches, loops, memory and calls.

use std::fmt::{self, Write};

use fastrand::Rng;
use quickcheck::{Arbitrary, Gen};

/// How many variables a function has. Each is in SSA form, so each may need a phi at each join.
const VARIABLES: usize = 4;
/// The size in bytes of each buffer, and of each local.
pub const BUFFER: usize = 16;

pub const DECLARATIONS: &str = "declare void @use(i8)
declare i8 @source(i8)
declare void @llvm.memcpy.p0.p0.i64(ptr, ptr, i64, i1)
declare void @llvm.memset.p0.i64(ptr, i8, i64, i1)
";

/// A module with one function, `i8 @f(i8, i8, i8, ptr, ptr)`. The two pointers may be the same.
#[derive(Clone)]
pub struct Program {
    pub seed: u64,
    statements: usize,
}

impl Arbitrary for Program {
    fn arbitrary(generator: &mut Gen) -> Program {
        Program { seed: u64::arbitrary(generator), statements: 1 + usize::arbitrary(generator) % 40 }
    }

    fn shrink(&self) -> Box<dyn Iterator<Item = Program>> {
        let seed = self.seed;
        Box::new((1..self.statements).map(move |statements| Program { seed, statements }))
    }
}

impl fmt::Debug for Program {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.text())
    }
}

impl Program {
    pub fn text(&self) -> String {
        DECLARATIONS.to_owned() + &self.function("f")
    }

    pub fn function(&self, name: &str) -> String {
        let variables = ["%x", "%y", "%z", "0"].map(String::from);
        let (rng, statements) = (Rng::with_seed(self.seed), self.statements);
        let mut builder = Builder {
            rng,
            statements,
            text: String::new(),
            names: 0,
            block: "entry".into(),
            variables,
            exits: Vec::new(),
        };
        builder.line(format!("%s = alloca [{BUFFER} x i8]\n  %t = alloca [{BUFFER} x i8]"));
        builder.line(format!("call void @llvm.memset.p0.i64(ptr %s, i8 1, i64 {BUFFER}, i1 false)"));
        builder.line(format!("call void @llvm.memcpy.p0.p0.i64(ptr %t, ptr %p, i64 {BUFFER}, i1 false)"));
        while builder.statements > 0 {
            builder.statement(0);
        }
        let mut exits = std::mem::take(&mut builder.exits);
        exits.push(builder.jump("exit"));
        builder.join("exit", &exits);
        let Builder { text, variables: [result, observed, ..], .. } = builder;
        format!(
            "define i8 @{name}(i8 %x, i8 noundef %y, i8 %z, ptr %p, ptr %q) {{\nentry:\n{text}  call void @use(i8 {observed})\n  ret i8 {result}\n}}\n"
        )
    }
}

/// A block, and the variables at its end.
type Edge = (String, [String; VARIABLES]);

struct Builder {
    rng: Rng,
    statements: usize,
    text: String,
    names: usize,
    block: String,
    variables: [String; VARIABLES],
    /// The early ways out of the function.
    exits: Vec<Edge>,
}

impl Builder {
    fn line(&mut self, line: String) {
        writeln!(self.text, "  {line}").unwrap();
    }

    fn fresh(&mut self, prefix: &str) -> String {
        self.names += 1;
        format!("{prefix}{}", self.names)
    }

    fn define(&mut self, instruction: String) -> String {
        let name = self.fresh("%v");
        self.line(format!("{name} = {instruction}"));
        name
    }

    fn pick<'t>(&mut self, choices: &'t str) -> &'t str {
        self.rng.choice(choices.split(',').collect::<Vec<_>>()).unwrap()
    }

    fn operand(&mut self) -> String {
        match self.rng.u8(..10) {
            0..6 => self.variables[self.rng.usize(..VARIABLES)].clone(),
            6..9 => self.pick("0,1,2,3,4,7,8,15,-1,-2,127,-128").into(),
            _ => self.rng.i8(..).to_string(),
        }
    }

    fn condition(&mut self, depth: u32) -> String {
        if depth > 0 && self.rng.u8(..4) == 0 {
            let (a, b) = (self.condition(depth - 1), self.condition(depth - 1));
            let forms = [
                format!("and i1 {a}, {b}"),
                format!("or i1 {a}, {b}"),
                format!("select i1 {a}, i1 {b}, i1 false"),
                format!("select i1 {a}, i1 true, i1 {b}"),
            ];
            let form = self.rng.choice(forms).unwrap();
            return self.define(form);
        }
        let (predicate, a, b) =
            (self.pick("eq,eq,ne,ne,ult,ule,ugt,uge,slt,sle,sgt,sge"), self.expression(depth), self.operand());
        self.define(format!("icmp {predicate} i8 {a}, {b}"))
    }

    fn address(&mut self) -> String {
        let base = self.pick("%p,%p,%q,%s,%t");
        let index = match self.rng.u8(..4) {
            0 => {
                let operand = self.operand();
                let masked = self.define(format!("and i8 {operand}, 3"));
                self.define(format!("zext i8 {masked} to i64"))
            }
            _ => self.rng.u8(..3).to_string(),
        };
        let (element, field) = (self.pick("[1 x i8],[2 x i8]"), self.rng.u8(..2));
        self.define(format!("getelementptr inbounds {element}, ptr {base}, i64 {index}, i64 {field}"))
    }

    fn expression(&mut self, depth: u32) -> String {
        if depth == 0 {
            return self.operand();
        }
        let inner = self.rng.u32(..depth);
        let (a, b) = (self.expression(depth - 1), self.expression(inner));
        let instruction = match self.rng.u8(..16) {
            0..6 => format!(
                "{} i8 {a}, {b}",
                self.pick("add,add,sub,mul,and,and,or,xor,add nsw,add nuw,sub nsw,or disjoint")
            ),
            6 | 7 => format!(
                "{} i8 {a}, {}",
                self.pick("shl,lshr,ashr,shl nuw,lshr exact,udiv,urem,sdiv,srem"),
                self.rng.u8(1..8)
            ),
            8 => format!("select i1 {}, i8 {a}, i8 {b}", self.condition(inner)),
            9 => format!("{} i1 {} to i8", self.pick("zext,sext"), self.condition(inner)),
            10 => format!("call i8 @llvm.{}.i8(i8 {a}, i8 {b})", self.pick("umin,umax,smin,smax,usub.sat,sadd.sat")),
            11 => {
                let [a, b] = [a, b].map(|operand| {
                    let extension = self.pick("zext,sext");
                    self.define(format!("{extension} i8 {operand} to i32"))
                });
                let op = self.pick("add nsw,sub,mul,and,or,xor");
                let (wide, amount) = (self.define(format!("{op} i32 {a}, {b}")), self.pick("0,0,1,8"));
                format!("trunc i32 {} to i8", self.define(format!("lshr i32 {wide}, {amount}")))
            }
            12 => format!("call i8 @source(i8 {a})"),
            _ => format!("load i8, ptr {}", self.address()),
        };
        self.define(instruction)
    }

    fn edge(&self) -> Edge {
        (self.block.clone(), self.variables.clone())
    }

    fn jump(&mut self, target: &str) -> Edge {
        self.line(format!("br label %{target}"));
        self.edge()
    }

    fn start(&mut self, block: &str, variables: &[String; VARIABLES]) {
        writeln!(self.text, "{block}:").unwrap();
        (self.block, self.variables) = (block.into(), variables.clone());
    }

    fn join(&mut self, block: &str, edges: &[Edge]) {
        self.start(block, &edges[0].1);
        for index in 0..VARIABLES {
            let inputs: Vec<String> =
                edges.iter().map(|(from, values)| format!("[ {}, %{from} ]", values[index])).collect();
            self.variables[index] = self.define(format!("phi i8 {}", inputs.join(", ")));
        }
    }

    fn statements(&mut self, depth: u32) {
        (0..self.rng.u8(..3)).for_each(|_| self.statement(depth + 1));
    }

    /// Arms that often start or end alike, so that there is equal work to hoist and sink.
    fn arms(&mut self, arms: &[String], depth: u32) {
        let (join, before, common) = (self.fresh("join"), self.variables.clone(), self.rng.fork());
        let shared_at = self.rng.u8(..4);
        let mut edges = Vec::new();
        for arm in arms {
            self.start(arm, &before);
            for position in 0..2 {
                if position == shared_at {
                    let own = std::mem::replace(&mut self.rng, common.clone());
                    self.simple_statement();
                    self.rng = own;
                } else {
                    self.statements(depth);
                }
            }
            edges.push(self.jump(&join));
        }
        self.join(&join, &edges);
    }

    fn counted_loop(&mut self, depth: u32) {
        let [head, exit, counter, next] = ["head", "after", "%i", "%next"].map(|prefix| self.fresh(prefix));
        let (entry, initial) = self.jump(&head);
        let phis: [String; VARIABLES] = std::array::from_fn(|_| self.fresh("%v"));
        self.start(&head, &phis);
        let top = self.text.len();
        self.variables[VARIABLES - 1] = counter.clone();
        self.statements(depth);
        self.statements(depth);
        self.line(format!("{next} = add nuw nsw i8 {counter}, 1"));
        let turns = self.rng.u8(1..4);
        let more = self.define(format!("icmp ult i8 {next}, {turns}"));
        self.line(format!("br i1 {more}, label %{head}, label %{exit}"));
        let (latch, last) = self.edge();
        for (phi, (first, later)) in
            phis.iter().zip(initial.iter().zip(&last)).chain([(&counter, (&"0".into(), &next))])
        {
            self.text.insert_str(top, &format!("  {phi} = phi i8 [ {first}, %{entry} ], [ {later}, %{latch} ]\n"));
        }
        self.start(&exit, &last);
    }

    fn simple_statement(&mut self) {
        let depth = self.rng.u32(..4);
        match self.rng.u8(..12) {
            0..6 => self.variables[self.rng.usize(..VARIABLES)] = self.expression(depth),
            6..9 => {
                let (value, address) = (self.expression(depth), self.address());
                self.line(format!("store i8 {value}, ptr {address}"));
            }
            9 => {
                let (pair, size) = (
                    self.pick("%s ptr %t,%t ptr %s,%s ptr %p,%q ptr %s,%q ptr %t").replacen(' ', ", ", 1),
                    self.pick("2,3,6,16"),
                );
                self.line(format!("call void @llvm.memcpy.p0.p0.i64(ptr {pair}, i64 {size}, i1 false)"));
            }
            _ => {
                let value = self.expression(depth);
                self.line(format!("call void @use(i8 {value})"));
            }
        }
    }

    fn statement(&mut self, depth: u32) {
        self.statements = self.statements.saturating_sub(1);
        let arms: Vec<String> = (0..3).map(|_| self.fresh("arm")).collect();
        match self.rng.u8(..14) {
            _ if depth > 3 || self.statements == 0 => self.simple_statement(),
            0..3 => {
                let size = self.rng.u32(..3);
                let condition = self.condition(size);
                self.line(format!("br i1 {condition}, label %{}, label %{}", arms[0], arms[1]));
                self.arms(&arms[..2], depth);
            }
            3 => {
                let (subject, case) = (self.operand(), self.rng.i8(-1..3));
                self.line(format!(
                    "switch i8 {subject}, label %{} [ i8 {case}, label %{} i8 {}, label %{} ]",
                    arms[0],
                    arms[1],
                    case + 1,
                    arms[2]
                ));
                self.arms(&arms, depth);
            }
            4 => {
                let condition = self.condition(0);
                self.line(format!("br i1 {condition}, label %exit, label %{}", arms[0]));
                self.exits.push(self.edge());
                self.start(&arms[0], &self.variables.clone());
            }
            5 => self.counted_loop(depth),
            _ => self.simple_statement(),
        }
    }
}
