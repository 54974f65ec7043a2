//! The page's files, which are part of the binary.

macro_rules! embedded {
    ($($name:literal)*) => { &[$(($name, include_str!(concat!("../page/", $name)))),*] };
}

const FILES: &[(&str, &str)] = embedded! {
    "colours.js" "commands.js" "dom.js" "follow.js" "hover.js" "icon.svg" "labels.js" "legend.js"
    "link.js" "main.js" "overview.js" "picture.js" "pointer.js" "rows.js" "samples.js" "search.js" "selection.js"
    "server.js" "state.js" "statistics.js" "style.css" "table.js" "timeline.js" "toolbar.js" "trace.js" "words.js"
    "zoom.js" "draw/arrows.js" "draw/calls.js" "draw/canvas.js" "draw/columns.js" "draw/marks.js" "draw/ruler.js"
    "panels/causes.js" "panels/findings.js" "panels/matrix.js" "panels/selection.js" "panels/source.js"
    "panels/statistics.js" "panels/tabs.js"
};

/// Its media type and its text.
pub fn find(name: &str) -> Option<(&'static str, String)> {
    if name.is_empty() {
        return Some(("text/html; charset=utf-8", page()));
    }
    let (_, text) = FILES.iter().find(|(known, _)| *known == name)?;
    let media_type = match name.rsplit_once('.')?.1 {
        "css" => "text/css; charset=utf-8",
        "svg" => "image/svg+xml",
        _ => "text/javascript; charset=utf-8",
    };
    Some((media_type, (*text).into()))
}

/// It names all modules, or the browser would need a round trip through the tunnel for each level of imports.
fn page() -> String {
    let modules = FILES.iter().filter(|(name, _)| name.ends_with(".js"));
    let links: String = modules.map(|(name, _)| format!("<link rel=\"modulepreload\" href=\"{name}\">\n")).collect();
    include_str!("../page/index.html").replace("</head>", &format!("{links}</head>"))
}
