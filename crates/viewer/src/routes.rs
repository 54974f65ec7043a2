//! The page's questions, by name. Each is JSON, and names the edition of the trace whose numbers it uses.

use std::sync::atomic::AtomicBool;

use anyhow::{Result, ensure};
use hyper::StatusCode;
use hyper::body::Bytes;
use serde::{Deserialize, Serialize};

use crate::loader::{Loader, Status};
use crate::query::{self, Reading};

const LARGEST_SOURCE: usize = 8 << 20;

pub struct Reply {
    pub status: StatusCode,
    pub media_type: &'static str,
    pub body: Bytes,
}

impl Reply {
    pub fn refusal(status: StatusCode, reason: &str) -> Self {
        Self { status, media_type: "text/plain; charset=utf-8", body: reason.to_owned().into() }
    }

    pub fn not_found() -> Self {
        Self::refusal(StatusCode::NOT_FOUND, "There is nothing by that name.")
    }

    fn json(answer: impl Serialize) -> Result<Self> {
        Ok(Self { status: StatusCode::OK, media_type: "application/json", body: serde_json::to_vec(&answer)?.into() })
    }
}

#[derive(Deserialize)]
struct Envelope {
    edition: u64,
}

#[derive(Serialize)]
struct News {
    #[serde(flatten)]
    status: Status,
    /// Of the newest edition, unless the page has it.
    summary: Option<serde_json::Value>,
}

#[derive(Deserialize)]
struct SourceQuestion {
    file: String,
}

pub fn answer(loader: &Loader, name: &str, body: &[u8], is_cancelled: &AtomicBool) -> Reply {
    let refuse = |error| Reply::refusal(StatusCode::BAD_REQUEST, &format!("{error:#}"));
    try_answer(loader, name, body, is_cancelled).unwrap_or_else(refuse)
}

fn try_answer(loader: &Loader, name: &str, body: &[u8], is_cancelled: &AtomicBool) -> Result<Reply> {
    use serde_json::from_slice as parse;
    let Envelope { edition } = parse(body)?;
    if name == "status" {
        let status = loader.status(edition);
        let newer = loader.edition(status.edition).filter(|newest| newest.number != edition);
        let summary = newer.map(|newer| query::summary(&Reading::new(&newer, is_cancelled)));
        return Reply::json(News { status, summary });
    }
    let Some(edition) = loader.edition(edition) else {
        return Ok(Reply::refusal(StatusCode::GONE, "The trace has been read again."));
    };
    let reading = Reading::new(&edition, is_cancelled);
    match name {
        "picture" => {
            let body = query::picture(&reading, &parse(body)?)?.into();
            Ok(Reply { status: StatusCode::OK, media_type: "application/octet-stream", body })
        }
        "statistics" => Reply::json(query::statistics(&reading, &parse(body)?)?),
        "matrix" => Reply::json(query::matrix(&reading, &parse(body)?)?),
        "samples" => Reply::json(query::samples(&reading, &parse(body)?)?),
        "search" => Reply::json(query::search(&reading, &parse(body)?)?),
        "inspect" => Reply::json(query::inspect(&reading, &parse(body)?)?),
        "site" => Reply::json(query::site(&reading, &parse(body)?)?),
        "source" => {
            let text = loader.run.source(&parse::<SourceQuestion>(body)?.file);
            ensure!(text.as_ref().is_none_or(|text| text.len() <= LARGEST_SOURCE), "the source file is too large");
            Reply::json(text)
        }
        _ => Ok(Reply::not_found()),
    }
}
