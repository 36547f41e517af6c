//! `eggfold graph`.

mod pages;
mod support;

use support::{attempt, folder_with, run};

const RULES: &str = "times-eight: (mul ?x 8) => (shl ?x 3)";

fn folder() -> tempfile::TempDir {
    folder_with(&[("in.ll", pages::HOSTILE), ("r.rules", RULES), ("empty.ll", ""), ("bad.ll", "define i32 @f() { ret")])
}

fn graph(options: &str) -> String {
    run(folder().path(), &format!("eggfold graph in.ll --no-default-rules --rules r.rules {options}"))
}

#[test]
fn the_page_holds_the_code_and_marks_the_chosen_form() {
    let data = pages::data(&graph("--format html"));
    let function = &data["functions"][0];
    assert_eq!(function["name"], "@\"</script><img src=x id=injected>\"");
    assert!(function["before"].as_str().unwrap().contains("mul i32"));
    assert!(function["after"].as_str().unwrap().contains("shl i32"));
    let is_chosen =
        |label| function["nodes"].as_array().unwrap().iter().find(|node| node[0] == label).unwrap()[9] == true;
    assert_eq!(["mul", "shl", "xor", "ret"].map(is_chosen), [false, true, true, true]);
}

#[test]
fn names_stay_inside_their_strings_in_dot() {
    let dot = graph("--format dot");
    assert!(dot.contains(r#"[label="%\"a\\22\\5C &amp;lt;\"""#), "{dot}");
    assert!(dot.contains("label=\"times-eight\""));
    let unescaped = dot.replace("\\\\", "").replace("\\\"", "");
    assert!(unescaped.split('"').step_by(2).all(|outside| !outside.contains(['<', '%', '@'])), "{dot}");
}

#[test]
fn egraph_serialize_reads_the_json() {
    let graph: egraph_serialize::EGraph = serde_json::from_str(&graph("--format json")).unwrap();
    let node = |op: &str| graph.nodes.values().find(|node| node.op == op).unwrap();
    let refinement = node("refine times-eight");
    assert_eq!(refinement.eclass, node("mul").eclass);
    assert_eq!(graph[&refinement.children[0]].op, "shl");
    assert_eq!(graph.root_eclasses, [node("ret").eclass.clone()]);
    assert!(node("%\"</script><!--\"").is_leaf());
    assert!(graph.nodes.values().flat_map(|node| &node.children).all(|child| graph.nodes.contains_key(child)));
}

#[test]
fn the_extension_picks_the_format_and_a_failure_writes_nothing() {
    let folder = folder();
    run(folder.path(), "eggfold graph in.ll -o out.dot");
    assert!(std::fs::read_to_string(folder.path().join("out.dot")).unwrap().starts_with("digraph"));
    assert_eq!(pages::data(&run(folder.path(), "eggfold graph empty.ll"))["functions"], serde_json::json!([]));
    assert_eq!(attempt(folder.path(), "eggfold graph bad.ll -o out.html").status.code(), Some(1));
    assert!(!folder.path().join("out.html").exists());
}

#[test]
#[ignore = "needs Chromium"]
fn chromium_draws_the_graph_with_names_as_text() {
    let folder = folder();
    run(folder.path(), "eggfold graph in.ll --no-default-rules --rules r.rules -o out.html");
    let body = pages::rendered(folder.path(), "out.html");
    for part in ["&lt;/script&gt;&lt;img", "class=\"node chosen\"", "class=\"rewrite\"", "times-eight (r.rules:1)"] {
        assert!(body.contains(part), "{part} is not in {body}");
    }
    assert!(!body.contains("NaN") && !body.contains("undefined"), "{body}");
}
