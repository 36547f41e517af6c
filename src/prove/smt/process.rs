//! A solver as a child process.

use std::io::{BufRead, BufReader, Write};
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::time::{Duration, Instant};
use std::{env, thread};

use num_bigint::BigInt;

use super::encode::Query;
use crate::ir::Int;
use crate::prove::circuit::Net;

/// What the solver echoes at the end of each reply.
const END: &str = "end-of-reply";
/// About how many of z3's resource units one of cvc5's is worth.
const CVC5_UNIT: u64 = 40;

/// An SMT solver that is installed: z3 or cvc5.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Solver {
    /// The program. It is taken for cvc5 if its name says so, and otherwise for z3.
    pub program: PathBuf,
    /// How long one query may take, should the limit on resources fail to stop it.
    pub patience: Duration,
}

impl Solver {
    /// The solver that this program is.
    pub fn new(program: impl Into<PathBuf>) -> Solver {
        Solver { program: program.into(), patience: Duration::from_secs(30) }
    }

    /// The first of z3 and cvc5 that is on the `PATH`.
    pub fn find() -> Option<Solver> {
        let path = env::var_os("PATH")?;
        let names = ["z3", "cvc5"].map(|name| format!("{name}{}", env::consts::EXE_SUFFIX));
        let mut programs = names.iter().flat_map(|name| env::split_paths(&path).map(move |folder| folder.join(name)));
        programs.find(|program| program.is_file()).map(Solver::new)
    }

    fn is_cvc5(&self) -> bool {
        self.program.file_name().is_some_and(|name| name.to_string_lossy().contains("cvc5"))
    }
}

/// What a solver says of a query.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Answer {
    /// With the value of each input.
    Satisfiable(Vec<(Net, Int)>),
    Unsatisfiable,
    TooHard,
    Failed(String),
}

/// A running solver. Threads of its own write and read, so that a solver which hangs blocks nobody.
struct Process {
    child: Child,
    requests: Sender<String>,
    lines: Receiver<String>,
    /// The resources that it has used since it started.
    count: u64,
}

impl Process {
    fn start(solver: &Solver) -> Result<Process, String> {
        let arguments: &[&str] = if solver.is_cvc5() { &["--lang=smt2", "--incremental"] } else { &["-in"] };
        let mut command = Command::new(&solver.program);
        command.args(arguments).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null());
        let mut child = command.spawn().map_err(|error| format!("cannot be started: {error}"))?;
        let (Some(mut input), Some(output)) = (child.stdin.take(), child.stdout.take()) else {
            return Err("has no pipes".into());
        };
        let ((requests, pending), (replies, lines)) = (mpsc::channel::<String>(), mpsc::channel());
        thread::spawn(move || pending.iter().try_for_each(|text| input.write_all(text.as_bytes())));
        thread::spawn(move || {
            BufReader::new(output).lines().map_while(Result::ok).try_for_each(|line| replies.send(line))
        });
        Ok(Process { child, requests, lines, count: 0 })
    }

    fn exchange(&mut self, request: &str, patience: Duration) -> Result<String, String> {
        let ended = || "ended without an answer".to_owned();
        self.requests.send(format!("{request}\n(echo \"{END}\")\n")).map_err(|_| ended())?;
        let (mut reply, deadline) = (String::new(), Instant::now() + patience);
        loop {
            let left = deadline.checked_duration_since(Instant::now()).ok_or(RecvTimeoutError::Timeout);
            match left.and_then(|left| self.lines.recv_timeout(left)) {
                Ok(line) if line.contains(END) => return Ok(reply),
                Ok(line) => reply.extend([&line, "\n"]),
                Err(RecvTimeoutError::Timeout) => return Err(format!("gave no answer within {patience:?}")),
                Err(RecvTimeoutError::Disconnected) => return Err(ended()),
            }
        }
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        // It may have ended already.
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

/// One thread's use of a solver. The process starts with the first query.
pub struct Session {
    solver: Solver,
    process: Option<Process>,
    /// Whether the next query is to find the process as it was at its start.
    must_reset: bool,
    /// The resources that all queries have used.
    pub spent: u64,
}

fn words(reply: &str) -> impl Iterator<Item = &str> {
    reply.split(|c: char| c.is_whitespace() || c == '(' || c == ')').filter(|word| !word.is_empty())
}

fn parse_value(word: &str) -> Option<BigInt> {
    match (word.strip_prefix("#x"), word.strip_prefix("#b")) {
        (Some(digits), _) => BigInt::parse_bytes(digits.as_bytes(), 16),
        (_, Some(digits)) => BigInt::parse_bytes(digits.as_bytes(), 2),
        _ => word.parse::<bool>().ok().map(BigInt::from),
    }
}

impl Session {
    pub fn new(solver: &Solver) -> Session {
        Session { solver: solver.clone(), process: None, must_reset: false, spent: 0 }
    }

    /// Makes later answers independent of earlier queries, which otherwise sway how soon a limit is reached.
    pub fn forget(&mut self) {
        self.must_reset = true;
    }

    /// Whether the solver can turn a float into its bits.
    pub fn has_floats(&self) -> bool {
        !self.solver.is_cvc5()
    }

    pub fn ask(&mut self, query: &Query, limit: u64) -> Answer {
        if limit == 0 {
            return Answer::TooHard;
        }
        self.converse(query, limit.min(u32::MAX.into())).unwrap_or_else(|problem| {
            self.spent += limit;
            Answer::Failed(format!("{} {problem}", self.solver.program.display()))
        })
    }

    /// The process is put back only if all went well, so no later query reads a stale reply.
    fn converse(&mut self, query: &Query, limit: u64) -> Result<Answer, String> {
        let mut process = self.process.take().map_or_else(|| Process::start(&self.solver), Ok)?;
        let (text, patience) = (&query.text, self.solver.patience);
        let request = if self.solver.is_cvc5() {
            let options = format!(
                "(set-option :produce-models true)(set-option :reproducible-resource-limit {})",
                limit / CVC5_UNIT + 1
            );
            format!("(reset){options}(set-logic QF_BV)(push 1){text}(check-sat)")
        } else {
            let tactic = if query.has_floats {
                "(then simplify fpa2bv simplify ackermannize_bv simplify bit-blast smt)"
            } else {
                "(then simplify solve-eqs max-bv-sharing bit-blast sat)"
            };
            let mut reset = "";
            if std::mem::take(&mut self.must_reset) {
                (reset, process.count) = ("(reset)", 0);
            }
            format!(
                "{reset}(push 1){text}(set-option :rlimit {limit})(check-sat-using {tactic})(set-option :rlimit 0)(get-info :rlimit)"
            )
        };
        let reply = process.exchange(&request, patience)?;
        let count =
            words(&reply).skip_while(|&word| word != ":rlimit").nth(1).and_then(|word| word.parse::<u64>().ok());
        // z3 prints the count modulo two to the 32.
        let used = count.map_or(0, |count| count.wrapping_sub(std::mem::replace(&mut process.count, count)) as u32);
        self.spent += u64::from(used);
        let answer = match words(&reply).next() {
            Some("unsat") => Answer::Unsatisfiable,
            Some("sat") if query.inputs.is_empty() => Answer::Satisfiable(Vec::new()),
            Some("sat") => {
                let names: Vec<String> = query.inputs.iter().map(|input| format!("n{}", input.0.index())).collect();
                let model = process.exchange(&format!("(get-value ({}))", names.join(" ")), patience)?;
                let values: Vec<BigInt> = words(&model).filter_map(parse_value).collect();
                if values.len() != names.len() {
                    return Err("gave a model that cannot be read".into());
                }
                Answer::Satisfiable(
                    query
                        .inputs
                        .iter()
                        .zip(&values)
                        .map(|(&(net, width), value)| (net, Int::from_big(width, value)))
                        .collect(),
                )
            }
            Some("unknown") => Answer::TooHard,
            _ if u64::from(used) >= limit => Answer::TooHard,
            _ => return Err(format!("said: {}", reply.lines().next().unwrap_or("nothing"))),
        };
        if process.requests.send("(pop 1)".into()).is_ok() {
            self.process = Some(process);
        }
        Ok(answer)
    }
}
