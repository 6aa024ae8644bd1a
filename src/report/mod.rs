//! One HTML page from the decisions in a log, a replay or an evaluation.

mod tally;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use sha2::{Digest, Sha256};

pub use tally::Tally;

const SCRIPT: &str = include_str!("page.js");

pub fn page(tally: Tally) -> String {
    // With no `<`, nothing in the data can end its element. It goes in last, so it is never read as a placeholder.
    let data = tally.into_data().to_string().replace('<', r"\u003c");
    include_str!("page.html")
        .replace("{{hash}}", &BASE64_STANDARD.encode(Sha256::digest(SCRIPT)))
        .replace("{{style}}", include_str!("page.css"))
        .replace("{{script}}", SCRIPT)
        .replace("{{data}}", &data)
}
