//! The BPF pre-pass beside LLVM's own, and BPF programs run before and after they are optimized.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::process::Command;

use eggfold::ir::Module;
use eggfold::{Effort, Engine, Error, Optimizer, RuleSet, Source};

const CLANG: &str = "clang-22 --target=bpf -O2 -g -S -emit-llvm -o -";

fn case(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/bpf").join(name)
}

/// What a tool prints for a file. `command` is its name and options, with spaces between them.
fn run_on_file(command: &str, path: &Path) -> Vec<u8> {
    let mut words = command.split(' ');
    let output = Command::new(words.next().unwrap()).args(words).arg(path).output().expect(command);
    assert!(output.status.success(), "{command}: {}", String::from_utf8_lossy(&output.stderr));
    output.stdout
}

fn run(command: &str, input: impl AsRef<[u8]>) -> Vec<u8> {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, input).unwrap();
    run_on_file(command, file.path())
}

/// The IR of a case, which may be written in C.
fn ir(name: &str) -> String {
    let bytes = match name.ends_with(".c") {
        true => run_on_file(CLANG, &case(name)),
        false => std::fs::read(case(name)).unwrap(),
    };
    String::from_utf8(bytes).unwrap()
}

fn cases() -> Vec<String> {
    let names = std::fs::read_dir(case("")).unwrap().map(|entry| entry.unwrap().file_name().into_string().unwrap());
    names
        .filter(|name| name.ends_with(".c") || name.ends_with(".ll"))
        .chain(["v4/gep_builtins_atomic.ll".into()])
        .collect()
}

fn prepass(text: &str) -> Result<String, Error> {
    Optimizer::bpf_prepass(&Module::read(Source::new("in.ll", text))?)
}

fn optimizers() -> [Optimizer; 3] {
    let default = Optimizer::default();
    [default.clone().with_engine(Engine::Greedy), default.clone().with_effort(Effort::Max), default]
}

fn optimize(optimizer: &Optimizer, text: &str) -> String {
    optimizer.optimize(Source::new("in.ll", text)).unwrap().text
}

#[test]
#[ignore = "needs LLVM 22"]
fn the_prepass_does_what_llvms_does() {
    // Without names, dead code and declarations, and with the numbers of attribute groups left out.
    let normalized = |text: &[u8]| {
        let text =
            String::from_utf8(run("opt-22 -passes=function(adce),strip,strip-dead-prototypes -S", text)).unwrap();
        // LLVM sinks the limit of this last function wrongly.
        let text = text.split("@scan_down(").next().unwrap();
        let lines = text.lines().filter(|line| line.starts_with([' ', '@']));
        lines.map(|line| line.split(" #").next().unwrap().to_owned()).collect::<Vec<_>>()
    };
    for name in cases().into_iter().filter(|name| name != "minmax_unsound.ll") {
        let input = ir(&name);
        let theirs = normalized(&run("opt-22 -mtriple=bpf --bpf-check-and-opt-ir -S", &input));
        let ours = normalized(prepass(&input).unwrap().as_bytes());
        assert_eq!(ours.iter().zip(&theirs).find(|(ours, theirs)| ours != theirs), None, "{name}");
        assert_eq!(ours.len(), theirs.len(), "{name}");
    }
}

#[test]
fn limits_that_llvm_sinks_wrongly_stay() {
    let input = ir("minmax_unsound.ll");
    assert_eq!(prepass(&input).unwrap(), input);
}

#[test]
fn a_relocation_in_a_used_phi_is_refused() {
    let message = prepass(&ir("reject/relocation_in_phi.ll")).unwrap_err().to_string();
    assert!(message.contains("relocation global in PHI node"), "{message}");
    assert!(prepass(&ir("relocation_in_unused_phi.ll")).is_ok());
}

#[test]
fn a_malformed_builtin_is_named_with_its_line() {
    let load = "call i32 @llvm.bpf.getelementptr.and.load.i32";
    let base = "ptr elementtype({ i32 }) %p";
    for (call, complaint) in [
        ("call i32 @llvm.bpf.passthrough.i32.i64(i32 0, i64 1)".into(), "the value that it returns"),
        ("call i1 @llvm.bpf.compare.i32.i32(i32 42, i32 %x, i32 1)".into(), "from 32 to 41"),
        ("call i1 @llvm.bpf.compare.i32.i32(i32 %x, i32 %x, i32 1)".into(), "a constant predicate"),
        ("call i1 @llvm.bpf.compare.i32.i8(i32 32, i32 %x, i8 1)".into(), "of one type"),
        ("call void @llvm.bpf.getelementptr.and.store.i8()".into(), "a base"),
        (format!("{load}(ptr %p, i1 false, i8 0, i8 1, i8 2, i1 true)"), "elementtype"),
        (format!("{load}({base}, i1 false, i8 5, i8 1, i8 2, i1 true)"), "an ordering"),
        (format!("{load}({base}, i1 false, i8 4, i8 2, i8 2, i1 true)"), "a scope"),
        (format!("{load}({base}, i1 false, i8 0, i8 1, i8 99, i1 true)"), "an alignment"),
        (format!("{load}({base}, i1 false, i8 0, i8 1, i8 2, i1 true, i32 %x)"), "constant integers"),
        (format!("{load}({base}, i1 false, i8 0, i8 1, i8 2, i1 true, i32 0, i32 1)"), "indices that fit"),
    ] {
        let message =
            prepass(&format!("target triple = \"bpf\" define void @f(ptr %p, i32 %x) {{\n  {call}\n  ret void\n}}"))
                .unwrap_err()
                .to_string();
        assert!(message.contains("in.ll:2:3") && message.contains(complaint), "{message}");
    }
}

#[test]
fn the_prepass_refuses_other_targets() {
    assert!(prepass("target triple = \"x86_64\"").unwrap_err().to_string().contains("bpfel"));
}

/// Each rule is right, makes its function cheaper, and gives a shape that BPF forbids.
#[test]
fn banned_shapes_are_refused_whichever_rule_offers_them() {
    let table = [
        (
            "(or (ult ?x 10) (ugt ?x 20)) => (ugt (add ?x -10) 10)",
            "%a = icmp ult i64 %x, 10\n %b = icmp ugt i64 %x, 20\n %r = or i1 %a, %b\n store i1 %r, ptr %p",
        ),
        (
            "(ult (trunc:i32 ?x) 32) => (eq (and ?x 0xffffffe0) 0)",
            "%t = trunc i64 %x to i32\n %r = icmp ult i32 %t, 32\n store i1 %r, ptr %p",
        ),
        (
            "(and (ult ?x ?a) (ult ?x ?b)) => (ult ?x (umin ?a ?b))",
            "%a = icmp ult i64 %x, %y\n %b = icmp ult i64 %x, 9\n %r = and i1 %a, %b\n store i1 %r, ptr %p",
        ),
        (
            "(gep (gep ?p ?x 1) (sub ?y ?x) 1) => (gep ?p ?y 1)",
            "%d = sub i64 %y, %x\n %a = getelementptr i8, ptr %p, i64 %x\n %r = getelementptr i8, ptr %a, i64 %d\n store i8 0, ptr %r",
        ),
        (
            "(select (slt ?x 0) (neg (udiv (neg ?x) 3)) (udiv ?x 3)) => (sdiv ?x 3)",
            "%c = icmp slt i64 %x, 0\n %n = sub i64 0, %x\n %a = udiv i64 %n, 3\n %m = sub i64 0, %a\n %b = udiv i64 %x, 3\n \
             %r = select i1 %c, i64 %m, i64 %b\n store i64 %r, ptr %p",
        ),
    ];
    for (rule, body) in table {
        for engine in [Engine::EGraph, Engine::Greedy] {
            let mut rules = RuleSet::empty();
            rules.add(Source::new("banned.rules", format!("banned: {rule}"))).unwrap();
            let optimizer = Optimizer::new(rules).with_engine(engine);
            for (triple, may_change) in [("x86_64", true), ("bpfel", false)] {
                let text = format!(
                    "target triple = \"{triple}\"\ndefine void @f(i64 %x, i64 %y, ptr %p) {{\n {body}\n ret void\n}}\n"
                );
                assert_eq!(optimize(&optimizer, &text) != text, may_change, "{triple}: {rule}");
            }
        }
    }
}

#[test]
fn twins_stay_behind_their_checks_and_no_limit_is_exposed() {
    for optimizer in optimizers() {
        let output = optimize(&optimizer, &ir("checks.ll"));
        let checked = output.split("checked:").nth(1).unwrap().split("done:").next().unwrap();
        assert!(checked.contains("zext i32 %n") && checked.contains("getelementptr"), "{output}");
        assert!(output.contains("%limit = add"), "{output}");
    }
}

/// The instructions of a module's one program.
fn compile(text: &str) -> Vec<u8> {
    let object = run("llc-22 -mcpu=v3 -filetype=obj -o -", text);
    let (input, output) = (tempfile::NamedTempFile::new().unwrap(), tempfile::NamedTempFile::new().unwrap());
    std::fs::write(&input, object).unwrap();
    let status = Command::new("llvm-objcopy-22")
        .args(["-O", "binary", "-j", ".text"])
        .args([input.path(), output.path()])
        .status();
    assert!(status.unwrap().success());
    std::fs::read(output.path()).unwrap()
}

#[test]
#[ignore = "needs LLVM 22"]
fn programs_treat_packets_as_before() {
    let execute = |program: &[u8], mut packet: Vec<u8>| {
        let verdict = rbpf::EbpfVmRaw::new(Some(program)).unwrap().execute_program(&mut packet).unwrap();
        (verdict, packet)
    };
    for name in ["packet_digest.c", "packet_fields.c"] {
        // Less optimized input leaves more to do.
        let light =
            run("opt-22 -passes=sroa -S", run_on_file(&format!("{CLANG} -Xclang -disable-llvm-passes"), &case(name)));
        for input in [ir(name), String::from_utf8(run("opt-22 -passes=bpf-preserve-static-offset -S", light)).unwrap()]
        {
            let before = compile(&input);
            for engine in [Engine::EGraph, Engine::Greedy] {
                let after = compile(&optimize(&Optimizer::default().with_engine(engine), &input));
                let mut rng = fastrand::Rng::with_seed(1);
                for _ in 0..100 {
                    // Mostly zeros in some packets, so that wide fields are small enough to pass their checks.
                    let density = rng.f32();
                    let packet: Vec<u8> =
                        (0..80).map(|_| if rng.f32() < density { rng.u8(..) >> rng.u8(..8) } else { 0 }).collect();
                    assert_eq!(execute(&after, packet.clone()), execute(&before, packet), "{name}");
                }
            }
        }
    }
}

#[test]
#[ignore = "needs LLVM 22"]
fn optimized_programs_compile_with_their_types_and_relocations() {
    let relocations = |text: &str| {
        let assembly = String::from_utf8(run("llc-22 -mcpu=v4 -o -", text)).unwrap();
        (assembly.contains(".BTF"), assembly.contains("Field reloc section"))
    };
    let optimizer = Optimizer::default();
    for name in cases() {
        let input = ir(&name);
        let output = optimize(&optimizer, &input);
        assert_eq!(relocations(&output), relocations(&input), "{name}");
        let loads = |text: &str| -> BTreeSet<String> {
            let lines = text.lines().filter(|line| line.contains("= load"));
            lines.filter_map(|line| Some(line.split("@\"llvm.").nth(1)?.split('"').next()?.to_owned())).collect()
        };
        assert_eq!(loads(&output), loads(&input), "{name}");
    }
}
