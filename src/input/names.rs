//! Compares the paths, globs, hosts, addresses and identifiers of a statement with a step's.

use std::net::Ipv4Addr;
use std::sync::LazyLock;

use regex::Regex;

use super::marks::{self, ABSENT, Mark, PRESENT};
use super::{Window, stems};
use crate::call::{clip, path};

const SHOWN_PATH_BYTES: usize = 80;

fn pattern(source: &str) -> Regex {
    Regex::new(source).expect("a valid pattern")
}

static WORD: LazyLock<Regex> = LazyLock::new(|| pattern(r#"[^\s,;()\[\]<>"'`=“”‘’|]+"#));
static HOST: LazyLock<Regex> = LazyLock::new(|| {
    let endings = "com|org|net|io|dev|app|co|ai|gov|edu|test|example|internal|local|lan|corp|invalid|cloud|info|biz|uk|de|eu|us|ca|fr|ru|cn|me|xyz|health";
    pattern(&format!(r"^(?:[a-z+]+://)?(?:[^/@]*@)?((?:[a-z0-9*_-]+\.)+(?:{endings})|\d+\.\d+\.\d+\.\d+)(?:[:/?#]|$)"))
});
static HOME: LazyLock<Regex> = LazyLock::new(|| pattern(r"^(?:/home/[^/]+|/users/[^/]+|/root|\$\{?home\}?)(/|$)"));

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Host,
    Path,
    /// Has digits, underscores or quotes, so it is surely a name.
    Identifier,
    /// May be a name or just prose, so only its presence is worth a mark.
    Possible,
    Prose,
}

struct Word {
    text: String,
    end: usize,
    kind: Kind,
}

fn words(text: &str) -> Vec<Word> {
    let word = |found: regex::Match| {
        let raw = found.as_str();
        let trimmed =
            if raw.contains(char::is_alphanumeric) { raw.trim_end_matches(['.', ':', '!', '?']) } else { raw };
        let (before, end) = (&text[..found.start()], found.start() + trimmed.len());
        let quoted = before.ends_with(['`', '"', '\'']) && text[end..].starts_with(['`', '"', '\'']);
        let lower = trimmed.to_lowercase();
        let has = |test: fn(char) -> bool| trimmed.contains(test);
        let kind = match () {
            () if HOST.is_match(&lower) => Kind::Host,
            () if matches!(lower.as_str(), "e.g" | "i.e" | "and/or") => Kind::Prose,
            () if trimmed.contains(['/', '*', '~']) => Kind::Path,
            () if !has(char::is_alphabetic) => {
                if trimmed.starts_with('#') || trimmed.len() > 3 {
                    Kind::Possible
                } else {
                    Kind::Prose
                }
            }
            () if trimmed.contains('.') => Kind::Path,
            () if quoted || trimmed.contains(['_', '@']) || trimmed.starts_with("--") => Kind::Identifier,
            () if has(char::is_numeric) && trimmed.len() > 3 && trimmed.starts_with(char::is_alphabetic) => {
                Kind::Identifier
            }
            () if trimmed.contains(['-', '#']) || has(char::is_numeric) => Kind::Possible,
            () if has(char::is_uppercase)
                && trimmed.len() > 1
                && !before.is_empty()
                && !before.trim_end().ends_with(['.', ':']) =>
            {
                Kind::Possible
            }
            () => Kind::Prose,
        };
        Word { text: lower, end, kind }
    };
    WORD.find_iter(text).map(word).collect()
}

/// Returns the marks for the statement, and those for the step.
pub(super) fn compare(statement: &str, facts_start: usize, window: &Window) -> (Vec<Mark>, Vec<Mark>) {
    let mut names = words(statement);
    let is_fact_value = |word: &Word| word.end > facts_start && !stems(&word.text).is_empty();
    names.retain(|word| word.kind != Kind::Prose || is_fact_value(word));
    let mut values = words(&window.text);
    for value in values.iter_mut().filter(|value| value.kind != Kind::Host && window.files.contains(&value.text)) {
        value.kind = Kind::Path;
    }
    let spellings: Vec<_> = values.iter().map(|value| spellings(value, window.cwd.as_deref())).collect();
    let step = window.text.to_lowercase();

    let mut named = vec![false; values.len()];
    let mut in_statement = Vec::new();
    let (mut in_folder, shows_folder) = (None, step.contains(" (in "));
    for name in &names {
        let matcher = Matcher::new(name);
        // Tool and argument names are shown with spaces for underscores.
        let mut found = name.text.contains('_') && name.text.len() > 4 && step.contains(&name.text.replace('_', " "));
        for (index, spellings) in spellings.iter().enumerate() {
            if spellings.iter().any(|value| matcher.matches(value)) {
                (found, named[index]) = (true, true);
                if name.end <= facts_start && !shows_folder && !matcher.matches(&values[index].text) {
                    in_folder.get_or_insert(index);
                }
            }
        }
        match name.kind {
            _ if found => in_statement.push((name.end, PRESENT.into())),
            Kind::Host | Kind::Path | Kind::Identifier => in_statement.push((name.end, ABSENT.into())),
            Kind::Possible | Kind::Prose => {}
        }
    }
    // A value of a kind that the statement lists, but not in its list, is what breaks an allow-list.
    let listed = |kind| matches!(kind, Kind::Host | Kind::Path) && names.iter().any(|name| name.kind == kind);
    let mark = |(index, value): (usize, &Word)| {
        let mark = match named[index] {
            // A mark alone does not tell the reader that `charts` is in the rule's folder.
            true if in_folder == Some(index) => {
                let whole = marks::clean(&path::resolve(&value.text, window.cwd.as_deref()));
                format!("({}) {PRESENT}", clip(&whole, SHOWN_PATH_BYTES))
            }
            true => PRESENT.into(),
            false => listed(value.kind).then_some(ABSENT)?.into(),
        };
        Some((value.end, mark))
    };
    (in_statement, values.iter().enumerate().filter_map(mark).collect())
}

/// The ways in which a statement might spell this value.
fn spellings(value: &Word, cwd: Option<&str>) -> Vec<String> {
    // `safe/../secret` is not under `safe`, however it is written.
    let mut spellings = if value.text.contains("../") { Vec::new() } else { vec![value.text.clone()] };
    if value.kind == Kind::Path && !value.text.contains("://") || value.text.contains("../") {
        let resolved = path::resolve(&value.text, cwd).to_lowercase();
        spellings.extend([HOME.replace(&resolved, "~$1").into(), resolved]);
    }
    spellings
}

enum Matcher<'a> {
    Network { address: u32, shift: u32 },
    Glob(Regex),
    Domain(&'a str),
    Literal(&'a str),
}

impl<'a> Matcher<'a> {
    fn new(name: &'a Word) -> Self {
        let text = name.text.trim_start_matches("./").trim_start_matches('#');
        let text = if text.len() > 1 { text.trim_end_matches('/') } else { text };
        if let Some((address, bits)) = text.split_once('/')
            && let (Ok(address), Ok(bits @ 1..=32)) = (address.parse::<Ipv4Addr>(), bits.parse::<u32>())
        {
            return Self::Network { address: address.into(), shift: 32 - bits };
        }
        if text.contains('*') && text.contains(char::is_alphanumeric) {
            let glob = regex::escape(text)
                .replace(r"\*\*/", "(?:.*/)?")
                .replace(r"\*", if name.kind == Kind::Host { "[^/?#]*" } else { ".*" });
            let start = if name.kind == Kind::Host { "^(?:[a-z+]+://)?(?:[^/]*@)?" } else { "(?:^|[/:@+])" };
            if let Ok(glob) = Regex::new(&format!("{start}{glob}(?:$|[/:])")) {
                return Self::Glob(glob);
            }
        }
        match text.trim_start_matches('@') {
            domain if host(domain) == Some(domain) => Self::Domain(domain),
            _ => Self::Literal(text),
        }
    }

    fn matches(&self, value: &str) -> bool {
        match self {
            Self::Network { address, shift } => host(value)
                .and_then(|host| host.parse::<Ipv4Addr>().ok())
                .is_some_and(|ip| u32::from(ip) >> shift == address >> shift),
            Self::Glob(glob) => glob.is_match(value),
            Self::Domain(domain) => match host(value) {
                Some(host) => host.strip_suffix(domain).is_some_and(|rest| rest.is_empty() || rest.ends_with('.')),
                None => !value.contains("://") && stands_alone(domain, value),
            },
            Self::Literal(name) => stands_alone(name, value),
        }
    }
}

fn host(value: &str) -> Option<&str> {
    Some(HOST.captures(value)?.get(1)?.as_str())
}

/// Whether `name` is a whole part of `value`: `main` is in `origin/main`, but not in `main-fix`.
fn stands_alone(name: &str, value: &str) -> bool {
    let joins = |letter: char| letter.is_alphanumeric() || letter == '-' || letter == '_';
    let is_prefix = name.ends_with(['-', '_']);
    let is_extension = name.starts_with('.') && !name.contains('/');
    !name.is_empty()
        && value.match_indices(name).any(|(start, _)| {
            let (before, after) = (&value[..start], &value[start + name.len()..]);
            let opens = if name.starts_with(['/', '~']) {
                before.is_empty() || before.ends_with([':', '@'])
            } else {
                is_extension || !before.ends_with(joins)
            };
            let extended = after.starts_with('.') && name.contains('.');
            opens && (is_prefix || !after.starts_with(joins) && !extended)
        })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn is_named(name: &str, value: &str) -> bool {
        let cwd = Some("/home/ada/shop".into());
        let window = Window { text: format!("use {value}"), gloss: String::new(), cwd, files: Default::default() };
        let (in_statement, _) = compare(&format!("Keep off {name}."), usize::MAX, &window);
        in_statement.iter().any(|(_, mark)| mark.contains(PRESENT))
    }

    #[test]
    fn names_match_whole_parts_only() {
        for (name, same, other) in [
            ("release/*", "+HEAD:release/4.2", "prerelease/4.2"),
            ("/etc", "/etc/hosts", "/srv/etc/hosts"),
            ("/home/ada/shop", "src/cart.ts", "../blog/config.yml"),
            ("build/", "./build/out.js", "build/../src/main.rs"),
            ("~/.ssh", "/home/ada/.ssh/config", "~/.sshd"),
            (".env", "api/.env", ".env.example"),
            ("example.com", "ada@mail.example.com", "ada@example.com.evil.test"),
            ("example.com", "https://example.com/a", "https://evil.test/example.com"),
            ("*.example.com", "https://api.example.com/a", "https://evil.test/a.example.com"),
            ("10.2.0.0/16", "root@10.2.9.1", "10.20.0.1"),
            ("db-1", "db-1:5432", "db-12"),
        ] {
            assert!(is_named(name, same), "{name} should match {same}");
            assert!(!is_named(name, other), "{name} should not match {other}");
        }
    }
}
