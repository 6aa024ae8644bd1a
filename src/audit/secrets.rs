//! Masks secrets by their names and shapes. It would rather hide a harmless word than show a password.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

const MASK: &str = "[masked]";
const NAME: &str = r"(?:(?:pass(?:word|wd|phrase|code)|secret|token|credential|(?:api|access|private|account|encryption|signing)[_-]?key|authorization|cookie|signature)[\w-]*|(?:\b|_|store|key|db|pg|smtp|ftp|user|admin|auth)(?:pass|pwd?|pin|sig|auth|key|salt))";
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
    ("curl", "(?:-b|--cookie) "),
    ("net user", r"\S+ "),
    ("sudo -S", "<<< ?"),
    ("secret", "--value[ =]"),
];

fn pattern(source: &str) -> Regex {
    Regex::new(source).expect("a valid pattern")
}

static NAMES_A_SECRET: LazyLock<Regex> =
    LazyLock::new(|| pattern(&format!(r"(?i)^[\w .#-]*?{NAME}(?: (?:field|input|box))?$")));

/// The first group of each leads up to the secret. It stays, as does the group `after`.
static SECRETS: LazyLock<Vec<Regex>> = LazyLock::new(|| {
    let patterns = [
        r"(?s)()-----BEGIN [A-Z ]*PRIVATE KEY[A-Z ]*-----.*?(?:-----END [A-Z ]*-----|$)".to_owned(),
        r#"(?i)(\b(?:authorization|cookie):\s*)[^"'\n]+"#.into(),
        r"(?i)(\bbearer\s+)[\w.~+/=-]{8,}".into(),
        // In prose the secret may be any word up to the sentence's end.
        r"(?i)(\b(?:pass(?:word|phrase|code)|pin)(?:'s| (?:is|was|to|for|of|should|will))\b:? *)(?:[^\n.]|\.\S)+".into(),
        format!(r#"(?i)({NAME}["']?\s+value\s*[:=]\s*|\(["'][\w-]*?{NAME}["']\s*,\s*|\bidentified (?:with \w+ )?by\s+){VALUE}"#),
        format!(r"(?i)(<[\w-]*{NAME}>)[^<]+"),
        format!(r#"(?i)({NAME}\\?["']?\]?\s*(?:=>|:=|:\s*\w+\s+=|:\s*[>|]-?\s|[=:])\s*){VALUE}"#),
        format!(r"(?i)((?:\s-|_)[\w-]*?{NAME}\s+|ConvertTo-SecureString\s+){VALUE}"),
        format!(r"(?i)(\b(?:password|passphrase|token|key)\b(?: \w+){{0,4}}? is:?\s+|\bpassword\s+){VALUE}"),
        r"(://[^\s/:@]*:)\S+(?<after>@)".into(),
        r"(://)[\w-]{10,}(?<after>@)".into(),
        r"(hooks\.slack\.com/services/|/api/webhooks/)[\w/-]+".into(),
        r#"((?:\s-[sSLk]*[uU]|--user)[ =]?)(?:'[^':]+:[^']*'|"[^":]+:[^"]*"|[^\s:%]+[:%][^\s"']+)"#.into(),
        r"(\b(?:sqlplus|expdp|impdp)\b[^\n|;]*?\s\w+/)[^\s@]+".into(),
        format!(r"(\b(?:echo|printf)\s+){VALUE}(?<after>\s*\|[^|\n]*(?:sudo -S|chpasswd|passwd --stdin|--password-stdin))"),
        r"()\b(?:(?:AKIA|ASIA)[A-Z0-9]{16}|(?:[sr]k[-_]|gh[pousr]_|github_pat_|glpat-|xox[a-z]-|hf_|npm_|pypi-|AIza|hvs\.|ya29\.|SG\.)[\w.-]{16,})".into(),
        r"()\beyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]*".into(),
    ];
    let of_programs =
        OPTIONS.iter().map(|(programs, option)| format!(r"(\b(?:{programs})\b(?:\\\n|[^\n|;])*?\s{option}){VALUE}"));
    patterns.into_iter().chain(of_programs).map(|source| pattern(&source)).collect()
});

fn names_a_secret(value: &Value) -> bool {
    value.as_str().is_some_and(|name| NAMES_A_SECRET.is_match(name))
}

pub fn masked(text: &str) -> String {
    let replacement = format!("${{1}}{MASK}${{after}}");
    SECRETS.iter().fold(text.into(), |text, secret| secret.replace_all(&text, &replacement).into_owned())
}

pub(super) fn mask(value: &mut Value) {
    match value {
        Value::String(text) => *text = masked(text),
        Value::Array(items) => {
            // A list of arguments, or a header's name and value, gives its secret away only as a whole.
            let words: Option<Vec<&str>> = items.iter().map(Value::as_str).collect();
            let whole = words.and_then(|words| shlex::try_join(words).ok());
            let masked = whole.as_deref().map(masked).filter(|masked| Some(masked) != whole.as_ref());
            if let Some(masked) = masked {
                *items = shlex::split(&masked).unwrap_or(vec![masked]).into_iter().map(Value::from).collect();
            }
            let mut is_secret = false;
            for item in items {
                if std::mem::replace(&mut is_secret, names_a_secret(item)) { *item = MASK.into() } else { mask(item) }
            }
        }
        Value::Object(fields) => {
            let is_pair = fields.values().any(names_a_secret);
            for (key, value) in fields {
                if NAMES_A_SECRET.is_match(key) || is_pair && ["value", "text"].contains(&&*key.to_lowercase()) {
                    *value = MASK.into()
                } else {
                    mask(value)
                }
            }
        }
        _ => {}
    }
}
