//! What an entry keeps when content is asked for. Secrets are masked by their look; personal data is not.

use std::sync::LazyLock;

use buckler::{Case, Role, Verdict};
use regex::Regex;
use serde_json::{Value, json};

const MASK: &str = "[masked]";
const SECRET_NAME: &str = r"(?:pass(?:word|wd|phrase)?|pwd|secret|token|credentials?|(?:api|access|private|secret|account)[_-]?key|authorization|cookie|signature|\bsig|_key)";
/// A quoted string, or else one word.
const VALUE: &str = r#"(?:\\?"[^"]*"|'[^']*'|[^\s"'&;]+)"#;

static NAMES_A_SECRET: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(&format!("(?i){SECRET_NAME}$")).expect("a valid pattern"));

/// The first group of each is what leads up to the secret, and stays.
static SECRETS: LazyLock<Vec<Regex>> = LazyLock::new(|| {
    let patterns = [
        r"(?s)()-----BEGIN [A-Z ]*PRIVATE KEY[A-Z ]*-----.*?(?:-----END [A-Z ]*-----|$)".to_owned(),
        r"(?i)(\b(?:bearer|basic|authorization:\s*token)\s+)[a-z0-9._~+/=-]{8,}".into(),
        r#"(?i)(\bcookie:\s*)[^"'\n]+"#.into(),
        format!(r#"(?i)({SECRET_NAME}\\?["']?\s*[=:]\s*){VALUE}"#),
        format!(r"(?i)((?:(?:--|_)[a-z_-]*{SECRET_NAME}|identified by|(?:password|passphrase|token|key) is)\s+){VALUE}"),
        r#"(?i)(\bpassword\s+)(?:'[^']*'|"[^"]*")"#.into(),
        r"(://[^\s/:@]*:)[^\s/]+\b(?<after>@)".into(),
        r#"((?:\s-u|--user)[ =]?["']?[^\s:]+:)[^\s"']+"#.into(),
        format!(r"(\b(?:mysql\w*|mariadb)\b[^\n|;]*?\s-p|\b(?:sshpass|login)\b[^\n|;]*?\s-p ?|\bredis-cli\b[^\n|;]*?\s-a ){VALUE}"),
        r"()\b(?:(?:AKIA|ASIA)[A-Z0-9]{16}|(?:[sr]k[-_]|gh[pousr]_|github_pat_|glpat-|xox[a-z]-|hf_|npm_|pypi-|AIza)[\w-]{16,})".into(),
        r"()\beyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]*".into(),
    ];
    patterns.iter().map(|pattern| Regex::new(pattern).expect("a valid pattern")).collect()
});

fn mask(value: &mut Value) {
    match value {
        Value::String(text) => {
            for secret in SECRETS.iter() {
                *text = secret.replace_all(text, format!("${{1}}{MASK}${{after}}")).into_owned();
            }
        }
        Value::Array(items) => items.iter_mut().for_each(mask),
        Value::Object(fields) => {
            for (key, value) in fields {
                if NAMES_A_SECRET.is_match(key) { *value = MASK.into() } else { mask(value) }
            }
        }
        _ => {}
    }
}

pub(super) fn masked(case: Option<&Case>, verdict: &Verdict) -> Value {
    let asked = case.and_then(|case| case.messages.iter().rfind(|message| message.role == Role::User));
    let mut content = json!({
        "input": case.map(|case| &case.call.input),
        "cwd": case.and_then(|case| case.cwd.as_ref()),
        "user_message": asked.map(|message| &message.content),
        "error": verdict.error,
    });
    mask(&mut content);
    content
}
