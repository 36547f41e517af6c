//! What the tests of the pages share.

use std::path::Path;

/// A function whose names would end a script, start an element, or close a dot string if they were not escaped.
pub const HOSTILE: &str = r#"
define i32 @"</script><img src=x id=injected>"(i32 %"</script><!--", i32 %"a\22\5C &lt;") {
  %"<b id=injected>" = mul i32 %"</script><!--", 8
  %r = xor i32 %"<b id=injected>", %"a\22\5C &lt;"
  ret i32 %r
}
"#;

/// The value that a page holds for its script.
pub fn data(page: &str) -> serde_json::Value {
    assert_eq!(page.matches("</script").count(), 2, "a name ends a script");
    assert!(!page.contains("<!--") && !page.contains("<img"));
    let (_, rest) = page.split_once("type=\"application/json\">").unwrap();
    serde_json::from_str(rest.split_once("</script>").unwrap().0).unwrap()
}

/// The body of a page once Chromium has run its script, without the scripts.
pub fn rendered(folder: &Path, name: &str) -> String {
    let profile = tempfile::tempdir().unwrap();
    let is_root = crate::support::run(folder, "id -u").trim() == "0";
    let output = std::process::Command::new("chromium")
        .args(["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking"])
        .args(["--disable-component-update", "--disable-sync", "--dump-dom"])
        .args(is_root.then_some("--no-sandbox"))
        .arg(format!("--user-data-dir={}", profile.path().display()))
        .arg(format!("file://{}", folder.join(name).display()))
        .output()
        .expect("chromium is on PATH");
    let page = String::from_utf8(output.stdout).unwrap();
    let body = page.split_once("<body>").unwrap_or_else(|| panic!("{}", String::from_utf8_lossy(&output.stderr))).1;
    let body = body.split_once("<script").unwrap().0;
    assert!(!body.contains("id=\"injected\""), "a name became an element");
    body.into()
}
