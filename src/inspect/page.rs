//! Self-contained HTML pages. A page is fixed text around one JSON value, which its script shows as text alone.

use serde_json::Value;

/// A page with this body and script, whose `DATA` is `data`.
pub fn page(title: &'static str, body: &'static str, script: &'static str, data: &Value) -> String {
    // Only `<` could end the element that holds the data, and in JSON it stands only inside strings.
    let data = data.to_string().replace('<', "\\u003c");
    format!(
        include_str!("pages/frame.html"),
        title = title,
        style = include_str!("pages/style.css"),
        body = body,
        data = data,
        common = include_str!("pages/common.js"),
        script = script,
    )
}
