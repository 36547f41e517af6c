//! `eggfold compare`.

mod pages;
mod support;

use serde_json::json;
use support::{folder_with, run};

/// The first rule is dearer on its own, so only the e-graph reaches the second.
const RULES: &str = "
uphill:   (shl ?x 1) => (mul ?x 2)
downhill: (sub (mul ?x 2) ?x) => ?x
times-eight: (mul ?x 8) => (shl ?x 3)
";
const UPHILL: &str = r#"
define i32 @"</script><img src=x id=injected>"(i32 %x) {
  %a = shl i32 %x, 1
  %b = sub i32 %a, %x
  ret i32 %b
}
"#;
const COMPARE: &str = "eggfold compare --no-default-rules --rules r.rules";

fn folder() -> tempfile::TempDir {
    let large = (0..100).map(|index| format!("  %v{} = mul i32 %v{index}, 8\n", index + 1)).collect::<String>();
    let large = format!("define i32 @large(i32 %v0) {{\n{large}  ret i32 %v100\n}}\n");
    folder_with(&[
        ("r.rules", RULES),
        ("up.ll", UPHILL),
        ("tie.ll", pages::HOSTILE),
        ("large.ll", &large),
        ("empty.ll", ""),
    ])
}

#[test]
fn it_says_who_wins_each_function_and_by_which_rules() {
    let text = run(folder().path(), &format!("{COMPARE} up.ll tie.ll --format json"));
    let data: serde_json::Value = serde_json::from_str(&text).unwrap();
    let function = &data["modules"][0]["functions"][0];
    assert_eq!(function["cost"], json!({ "before": 3, "egraph": 1, "greedy": 3 }));
    assert_eq!(function["winner"], "egraph");
    assert_eq!(function["rules"], json!([{ "name": "downhill", "uses": 1 }]));
    assert_eq!(data["total"]["wins"], json!({ "egraph": 1, "greedy": 0, "tie": 1 }));
    assert_eq!(data["total"]["instructions"], json!({ "before": 6, "egraph": 4, "greedy": 6 }));
}

#[test]
fn the_verdict_admits_a_small_gain_or_none() {
    let folder = folder();
    for (inputs, verdict) in [
        ("up.ll", "The e-graph saves 2 more than the greedy folder."),
        (
            "up.ll large.ll tie.ll",
            "gains little here: it saves 2 more than the greedy folder (2.0% of the 101 that it saves)",
        ),
        ("tie.ll", "gains nothing here"),
        ("empty.ll", "wins 0 and loses 0 of 0 functions"),
    ] {
        let table = run(folder.path(), &format!("{COMPARE} {inputs}"));
        assert!(table.contains(verdict), "{table}");
    }
}

#[test]
fn names_stay_text_in_the_page() {
    let data = pages::data(&run(folder().path(), &format!("{COMPARE} up.ll --format html")));
    assert_eq!(data["modules"][0]["functions"][0]["name"], "@\"</script><img src=x id=injected>\"");
}

#[test]
#[ignore = "needs Chromium"]
fn chromium_draws_the_plots_with_names_as_text() {
    let folder = folder();
    run(folder.path(), &format!("{COMPARE} up.ll tie.ll empty.ll -o out.html"));
    let body = pages::rendered(folder.path(), "out.html");
    assert_eq!(body.matches("<svg").count(), 4, "{body}");
    assert!(body.contains("&lt;/script&gt;&lt;img") && body.contains("downhill (1)"), "{body}");
    assert!(!body.contains("NaN") && !body.contains("undefined"), "{body}");
}
