//! The page's files, which are part of the binary.

macro_rules! embedded {
    ($($name:literal)*) => { &[$(($name, include_str!(concat!("../page/", $name)))),*] };
}

const FILES: &[(&str, &str)] = embedded! {
    "colours.js" "commands.js" "dom.js" "follow.js" "hover.js" "icon.svg" "index.html" "labels.js" "legend.js"
    "link.js" "main.js" "overview.js" "picture.js" "pointer.js" "rows.js" "search.js" "selection.js" "server.js"
    "state.js" "statistics.js" "style.css" "table.js" "timeline.js" "toolbar.js" "trace.js" "words.js" "zoom.js"
    "draw/arrows.js" "draw/calls.js" "draw/canvas.js" "draw/columns.js" "draw/marks.js" "draw/ruler.js"
    "panels/causes.js" "panels/findings.js" "panels/matrix.js" "panels/selection.js" "panels/source.js"
    "panels/statistics.js" "panels/tabs.js"
};

/// Its media type and its text.
pub fn find(name: &str) -> Option<(&'static str, &'static str)> {
    let name = if name.is_empty() { "index.html" } else { name };
    let (_, text) = FILES.iter().find(|(known, _)| *known == name)?;
    let media_type = match name.rsplit_once('.')?.1 {
        "html" => "text/html; charset=utf-8",
        "css" => "text/css; charset=utf-8",
        "svg" => "image/svg+xml",
        _ => "text/javascript; charset=utf-8",
    };
    Some((media_type, text))
}
