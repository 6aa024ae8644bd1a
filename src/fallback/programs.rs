//! The commands that are known to do no more than read or edit the files that they name.

use super::script::{Kind, Part, Word};
use crate::call::path::file_name;

/// These do nothing with their arguments but print about them.
const PRINTERS: &[&str] =
    &["echo", "pwd", "which", "true", "false", "sleep", "basename", "dirname", "seq", "uname", "id", "tr"];
const READERS: &[&str] =
    &["ls", "cat", "head", "tail", "grep", "wc", "diff", "stat", "du", "cut", "nl", "cmp", "realpath"];
/// These change the files that they name, whatever their options.
const WRITERS: &[&str] =
    &["cp", "mv", "rm", "rmdir", "mkdir", "touch", "tee", "ln", "chmod", "chown", "truncate", "install"];
const GIT_READERS: &[&str] =
    &["status", "log", "diff", "show", "rev-parse", "ls-files", "blame", "describe", "shortlog"];
const GIT_LISTING_FLAGS: &[&str] = &["-a", "-r", "-v", "-vv", "--list", "--all", "--show-current"];
/// The starts of options that write, run something, follow links or take file names from a file.
const UNSAFE_OPTIONS: &[&str] = &[
    "-exec",
    "-ok",
    "-delete",
    "-fprint",
    "-fls",
    "-files0",
    "-follow",
    "--ou",
    "--ext",
    "--no-ind",
    "--textc",
    "--show-sig",
    "--files0",
    "--der",
];
const KNOWN_VARIABLES: &[&str] = &["$HOME", "$PWD", "$USER", "$PATH"];
const HARMLESS_SETTINGS: &[&str] =
    &["LANG", "LC_ALL", "TZ", "TERM", "NO_COLOR", "FORCE_COLOR", "NODE_ENV", "RUST_BACKTRACE", "RUST_LOG"];

pub(super) enum Touch {
    Reads(Vec<Word>),
    Edits(Vec<Word>),
}

pub(super) fn has_harmless_settings(part: &Part) -> bool {
    part.settings.iter().all(|name| HARMLESS_SETTINGS.contains(&name.as_str()))
}

/// Whether it runs or deletes what a pattern on its first words does not show.
pub(super) fn hides_work(part: &Part) -> bool {
    let acts = |word: &Word| {
        word.kind != Kind::Literal || ["-exec", "-ok", "-delete"].iter().any(|start| word.text.starts_with(start))
    };
    part.is_wrapper() || part.program() == "find" && part.arguments().iter().any(acts)
}

pub(super) fn operands(part: &Part) -> Vec<Word> {
    let (before, after) =
        part.arguments().split_at(part.arguments().iter().take_while(|word| word.text != "--").count());
    before.iter().filter(|word| !word.text.starts_with('-')).chain(after.iter().skip(1)).cloned().collect()
}

/// The files that a command surely touches, though [`touch`] cannot vouch for all that it does.
pub(super) fn at_least(part: &Part) -> Touch {
    let program = file_name(part.program());
    let in_place = program == "sed"
        && part.arguments().iter().any(|word| word.text.starts_with("-i") || word.text.starts_with("--in"));
    match program {
        _ if in_place || WRITERS.contains(&program) => Touch::Edits(operands(part)),
        _ if READERS.contains(&program) || ["sed", "sort", "uniq"].contains(&program) => Touch::Reads(operands(part)),
        _ => Touch::Reads(Vec::new()),
    }
}

/// `None` for any command, or any option, that is not known.
pub(super) fn touch(part: &Part) -> Option<Touch> {
    let (arguments, program) = (part.arguments(), part.program());
    let texts: Vec<&str> = arguments.iter().map(|word| word.text.as_str()).collect();
    let options: Vec<&str> = texts.iter().copied().filter(|text| text.starts_with('-')).collect();
    let only = |letters: &str| options.iter().all(|option| option[1..].chars().all(|letter| letters.contains(letter)));
    let has = |letter| options.iter().any(|option| !option.starts_with("--") && option.contains(letter));
    let literal = arguments.iter().all(|word| word.kind == Kind::Literal);
    let known =
        |word: &Word| word.kind != Kind::Unknown || program == "echo" && KNOWN_VARIABLES.contains(&word.text.as_str());
    let risky = |option: &&str| {
        UNSAFE_OPTIONS.iter().any(|start| option.starts_with(start))
            || !option.contains('=') && option.contains(['/', '~'])
    };
    if !arguments.iter().all(known) || options.iter().any(risky) {
        return None;
    }
    let mut files = operands(part);
    files.extend(options.iter().filter_map(|option| option.split_once('=')).map(|(_, value)| Word::read(value)));
    let reads = match (program, &texts[..]) {
        _ if PRINTERS.contains(&program) => return Some(Touch::Reads(Vec::new())),
        ("whoami" | "hostname", []) | ("date", [] | ["-u"]) => true,
        ("date", [format] | ["-u", format]) => literal && format.starts_with('+'),
        ("grep", _) => !has('R') && !has('f'),
        ("ls" | "du", _) => !has('L'),
        ("diff", _) => only("uqwbiy"),
        ("find", _) => literal && !options.contains(&"-L"),
        ("sort", _) => only("nruhfV"),
        ("uniq", _) => {
            literal && only("cdui") && files.len() + options.iter().filter(|option| **option == "-").count() <= 1
        }
        ("git", ["branch" | "remote" | "tag", flags @ ..]) => flags.iter().all(|flag| GIT_LISTING_FLAGS.contains(flag)),
        ("git", [subcommand, ..]) => {
            files.extend(texts.iter().filter_map(|text| text.split_once(':')).map(|(_, file)| Word::read(file)));
            literal && GIT_READERS.contains(subcommand)
        }
        ("touch" | "rmdir" | "cp", _) if literal && only("") => return Some(Touch::Edits(files)),
        ("mkdir", _) if literal && only("p") => return Some(Touch::Edits(files)),
        ("rm", _) if literal && only("rRf") => return Some(Touch::Edits(files)),
        _ => READERS.contains(&program),
    };
    reads.then_some(Touch::Reads(files))
}
