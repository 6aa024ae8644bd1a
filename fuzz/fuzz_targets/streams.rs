//! JSON Lines as what an upstream sends. A line that is no object stands for `[DONE]`.

#![no_main]

use std::sync::LazyLock;

use buckler::internals::parse_json;
use buckler_fuzz::{Mutator, relay};
use libfuzzer_sys::{fuzz_mutator, fuzz_target};
use serde_json::Value;

const SOURCES: &[&str] =
    &["server/gateway/chat.rs", "server/gateway/items.rs", "server/gateway/messages.rs", "server/gateway/responses.rs"];
/// The APIs have these, though the dialects do not name them.
const UNNAMED: &[&str] = &["apply_patch_call", "computer_call", "text_delta", "response.function_call_arguments.delta"];

static MUTATOR: LazyLock<Mutator> = LazyLock::new(|| Mutator::new(SOURCES, UNNAMED));

fuzz_target!(|text: &str| {
    relay(&text.lines().map(|line| parse_json(line).ok().filter(Value::is_object)).collect::<Vec<_>>());
});

fuzz_mutator!(|data: &mut [u8], size: usize, max_size: usize, seed: u32| {
    MUTATOR.mutate(data, size, max_size, seed)
});
