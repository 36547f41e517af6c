//! The BPF pre-pass beside LLVM's own, and BPF programs run before and after they are optimized.

use std::path::{Path, PathBuf};
use std::process::Command;

use eggfold::ir::Module;
use eggfold::target::bpf;
use eggfold::{Error, Source};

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
        true => run_on_file("clang-22 --target=bpf -O2 -g -S -emit-llvm -o -", &case(name)),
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
    let module = Module::read(Source::new("in.ll", text))?;
    let mut edits = bpf::global_edits(&module);
    for symbol in module.definitions() {
        let mut function = module.read_function(symbol)?;
        if bpf::prepass(&module, &mut function)? {
            function.sweep();
            edits.push(module.write_function(&function));
        }
    }
    Ok(module.write(edits))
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
            prepass(&format!("define void @f(ptr %p, i32 %x) {{\n  {call}\n  ret void\n}}")).unwrap_err().to_string();
        assert!(message.contains("in.ll:2:3") && message.contains(complaint), "{message}");
    }
}
