//! JSON Lines as a recording for `buckler replay`, and each line as a request to the gateway.

#![no_main]

use std::sync::LazyLock;

use buckler::internals::parse_json;
use buckler_fuzz::replay::Recording;
use buckler_fuzz::{Mutator, read_request};
use libfuzzer_sys::{fuzz_mutator, fuzz_target};
use serde_json::Value;

const SYNTAX: &[&str] =
    &["<task>", "</task>", "<bash-stdout>", "</bash-stdout>", "<a </b>", "\\ud83d", "\n\n", "é", "😀"];

static MUTATOR: LazyLock<Mutator> =
    LazyLock::new(|| Mutator::new(&["transcript.rs", "replay.rs", "server/gateway"], SYNTAX));

fuzz_target!(|text: &str| {
    let mut recording = Recording::default();
    for line in text.lines() {
        recording.read(line, &mut drop).ok();
        if let Some(request) = parse_json(line).ok().filter(Value::is_object) {
            read_request(&request);
        }
    }
});

fuzz_mutator!(|data: &mut [u8], size: usize, max_size: usize, seed: u32| {
    MUTATOR.mutate(data, size, max_size, seed)
});
