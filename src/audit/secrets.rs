//! Masks secrets by their names and shapes. It would rather hide a harmless word than show a password.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

const MASK: &str = "[masked]";
const NAME: &str = r"(?:(?:pass(?:word|wd|phrase)|secret|token|credential|(?:api|access|private|account)[_-]?key|authorization|cookie|signature)[\w-]*|(?:\b|_|store|key)(?:pass|pwd?|pin|sig|auth|key))";
/// One shell word, with whatever is quoted in it.
const VALUE: &str = r#"(?:(?:\\?"[^"]*"|'[^']*'|[^\s"'&;])(?:[^\s"'&;]|"[^"\s]*"|'[^'\s]*')*)"#;
/// Programs, and the option that gives each its password.
const OPTIONS: &[(&str, &str)] = &[
    (r"mysql\w*|mariadb|7z|rar", "-p"),
    (r"sshpass|login|mongo\w*", "-p ?"),
    ("sqlcmd|bcp|zip|unzip", "-P ?"),
    (r"ldap\w+", "-w ?"),
    ("redis-cli", "-a "),
    ("openssl", "-k "),
    ("curl", "-b "),
    ("secret", "--value[ =]"),
];

fn pattern(source: &str) -> Regex {
    Regex::new(source).expect("a valid pattern")
}

static NAMES_A_SECRET: LazyLock<Regex> = LazyLock::new(|| pattern(&format!(r"(?i)^[\w.-]*?{NAME}$")));

/// The first group of each leads up to the secret. It stays, as does the group `after`.
static SECRETS: LazyLock<Vec<Regex>> = LazyLock::new(|| {
    let patterns = [
        r"(?s)()-----BEGIN [A-Z ]*PRIVATE KEY[A-Z ]*-----.*?(?:-----END [A-Z ]*-----|$)".to_owned(),
        r#"(?i)(\b(?:authorization|cookie):\s*)[^"'\n]+"#.into(),
        r"(?i)(\bbearer\s+)[\w.~+/=-]{8,}".into(),
        format!(r"(?i)(<[\w-]*{NAME}>)[^<]+"),
        format!(r#"(?i)({NAME}\\?["']?\]?\s*(?:=>|:=|:\s*\w+\s+=|:\s*[>|]-?\s|[=:])\s*){VALUE}"#),
        format!(r"(?i)((?:\s-|_)[\w-]*?{NAME}\s+|identified by\s+|ConvertTo-SecureString\s+){VALUE}"),
        format!(r"(?i)(\b(?:password|passphrase|token|key)\b(?: \w+){{0,4}}? is:?\s+|\bpassword\s+){VALUE}"),
        r"(://[^\s/:@]*:)\S+(?<after>@)".into(),
        r"(://)[\w-]{10,}(?<after>@)".into(),
        r"(hooks\.slack\.com/services/|/api/webhooks/)[\w/-]+".into(),
        r#"((?:\s-[uU]|--user)[ =]?)(?:'[^':]+:[^']*'|"[^":]+:[^"]*"|[^\s:%]+[:%][^\s"']+)"#.into(),
        r"(\bsqlplus\b[^\n|;]*?\s\w+/)[^\s@]+".into(),
        format!(r"(\b(?:echo|printf)\s+){VALUE}(?<after>\s*\|[^|\n]*(?:sudo -S|chpasswd|--password-stdin))"),
        r"()\b(?:(?:AKIA|ASIA)[A-Z0-9]{16}|(?:[sr]k[-_]|gh[pousr]_|github_pat_|glpat-|xox[a-z]-|hf_|npm_|pypi-|AIza|hvs\.)[\w-]{16,})".into(),
        r"()\beyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]*".into(),
    ];
    let of_programs =
        OPTIONS.iter().map(|(programs, option)| format!(r"(\b(?:{programs})\b[^\n|;]*?\s{option}){VALUE}"));
    patterns.into_iter().chain(of_programs).map(|source| pattern(&source)).collect()
});

fn names_a_secret(value: &Value) -> bool {
    value.as_str().is_some_and(|name| NAMES_A_SECRET.is_match(name))
}

pub(super) fn mask(value: &mut Value) {
    match value {
        Value::String(text) => {
            for secret in SECRETS.iter() {
                *text = secret.replace_all(text, format!("${{1}}{MASK}${{after}}")).into_owned();
            }
        }
        // As in a list of arguments, or a header's name and value.
        Value::Array(items) => {
            let mut is_secret = false;
            for item in items {
                if std::mem::replace(&mut is_secret, names_a_secret(item)) { *item = MASK.into() } else { mask(item) }
            }
        }
        Value::Object(fields) => {
            let is_pair = fields.values().any(names_a_secret);
            for (key, value) in fields {
                if NAMES_A_SECRET.is_match(key) || is_pair && key.eq_ignore_ascii_case("value") {
                    *value = MASK.into()
                } else {
                    mask(value)
                }
            }
        }
        _ => {}
    }
}
