//! What particular programs do with their arguments: run them, print them, or filter text.

use super::words::ansi_c;
use crate::call::MAX_BYTES;
use crate::call::path::file_name;

const SHELLS: &[&str] = &["sh", "bash", "zsh", "dash", "ksh", "ash", "fish"];
const INTERPRETERS: &[&str] =
    &["python", "node", "bun", "tsx", "ruby", "perl", "php", "psql", "mysql", "sqlite", "mongosh", "Rscript"];

/// A program that runs its trailing arguments as a command.
struct Wrapper {
    names: &'static [&'static str],
    /// One of these must come first, as `exec` does for `docker`.
    subcommands: &'static [&'static str],
    /// The options that take a value.
    valued: &'static str,
    /// Operands before the command, such as a host or a duration.
    operands: usize,
    /// Whether the command's words are joined and given to a shell.
    reparses: bool,
}

const fn local(names: &'static [&'static str], valued: &'static str, operands: usize) -> Wrapper {
    Wrapper { names, subcommands: &[], valued, operands, reparses: false }
}

const WRAPPERS: &[Wrapper] = &[
    local(&["sudo", "doas"], "-u -g -h -p -C -D -R -T -U --user --group --chdir", 0),
    local(&["env"], "-u -C --unset --chdir", 0),
    local(&["command", "builtin", "exec", "nohup", "noglob", "time", "busybox", "coproc"], "-a -f -o", 0),
    local(&["setsid"], "", 0),
    local(&["nice", "ionice", "stdbuf"], "-n -c -i -o -e", 0),
    local(&["timeout", "flock", "chroot"], "-s -k -w --signal --kill-after", 1),
    local(&["xargs"], "-I -n -P -d -L -s -a -E --max-args --max-procs", 0),
    Wrapper { reparses: true, ..local(&["watch"], "-n --interval", 0) },
    Wrapper { reparses: true, ..local(&["ssh"], "-b -B -c -D -E -e -F -I -i -J -L -l -m -O -o -p -Q -R -S -W -w", 1) },
    Wrapper {
        subcommands: &["exec", "run"],
        ..local(
            &["docker", "podman", "nerdctl", "docker-compose"],
            "-e -u -w -v -p -f -H -c -m -l -h --env --env-file --user --workdir --volume --publish --name --network --net --mount \
             --entrypoint --platform --context --host --file --cap-add --memory --cpus --gpus --pid --restart --security-opt",
            1,
        )
    },
    Wrapper {
        subcommands: &["exec"],
        ..local(&["kubectl", "oc"], "-n -c --namespace --container --context --kubeconfig", 1)
    },
    Wrapper {
        subcommands: &["run", "exec"],
        ..local(&["uv", "poetry", "pipenv", "bundle"], "-p --with --python --project --directory --extra --group", 0)
    },
];

/// How a command hands work on. Each `prefix` is the words that say where or how that work runs.
pub(super) enum Runs {
    Command {
        prefix: Vec<String>,
        words: Vec<String>,
    },
    Script {
        prefix: Vec<String>,
        text: String,
    },
    /// A shell that reads its script from standard input.
    Input {
        prefix: Vec<String>,
    },
}

pub(super) fn program(words: &[String]) -> &str {
    words.first().map_or("", |first| file_name(first))
}

/// The commands and scripts that `words` would run. Empty for an ordinary command.
pub(super) fn runs(words: &[String]) -> Vec<Runs> {
    let name = program(words);
    let after =
        |option: &dyn Fn(&str) -> bool| words.iter().position(|word| option(word)).filter(|at| at + 1 < words.len());
    match name {
        "eval" => vec![Runs::Script { prefix: Vec::new(), text: words[1..].join(" ") }],
        "trap" if words.len() > 2 => vec![Runs::Script { prefix: Vec::new(), text: words[1].clone() }],
        "find" => find_actions(words),
        "su" | "runuser" | "flock" if let Some(at) = after(&|word| matches!(word, "-c" | "--command")) => {
            vec![Runs::Script { prefix: [&words[..at], &words[at + 2..]].concat(), text: words[at + 1].clone() }]
        }
        _ if SHELLS.contains(&name) => shell_work(words).into_iter().collect(),
        _ => WRAPPERS
            .iter()
            .filter(|wrapper| wrapper.names.contains(&name))
            .filter_map(|wrapper| unwrap(wrapper, words))
            .collect(),
    }
}

fn shell_work(words: &[String]) -> Option<Runs> {
    let (mut inline, mut from_input, mut at) = (false, false, 1);
    while let Some(option) = words.get(at).filter(|word| word.starts_with(['-', '+'])) {
        let short = !option.starts_with("--");
        inline |= short && option.contains('c');
        from_input |= short && option.contains('s');
        at += if short && option.ends_with('o') { 2 } else { 1 };
    }
    match words.get(at) {
        Some(script) if inline => {
            Some(Runs::Script { prefix: Vec::new(), text: with_arguments(script, &words[at + 1..])? })
        }
        Some(_) if !from_input => None,
        _ => Some(Runs::Input { prefix: Vec::new() }),
    }
}

/// Shows the words after an inline script, its `$0`, `$1` and so on, where it uses them.
///
/// `None` if that would outgrow a call's limit. The command is then judged as it was written.
fn with_arguments(script: &str, arguments: &[String]) -> Option<String> {
    let all = arguments.get(1..).filter(|rest| !rest.is_empty()).map(|rest| rest.join(" "));
    let mut parts = script.split('$');
    let mut text = parts.next()?.to_owned();
    for part in parts {
        let value = match part.chars().next() {
            Some('@' | '*') => all.as_ref(),
            first => first.and_then(|digit| arguments.get(digit.to_digit(10)? as usize)),
        };
        text.extend(value.map_or(["$", part], |value| [value, &part[1..]]));
        if text.len() > MAX_BYTES {
            return None;
        }
    }
    Some(text)
}

fn unwrap(wrapper: &Wrapper, words: &[String]) -> Option<Runs> {
    if program(words) == "command" && words.get(1).is_some_and(|option| option.eq_ignore_ascii_case("-v")) {
        return None;
    }
    let (mut at, mut operands, mut entered) = (1, wrapper.operands, wrapper.subcommands.is_empty());
    while let Some(word) = words.get(at) {
        match word.as_str() {
            option if option.starts_with('-') => {
                at += usize::from(wrapper.valued.split(' ').any(|valued| valued == option))
            }
            "compose" | "container" if !entered => {}
            subcommand if !entered => entered = wrapper.subcommands.contains(&subcommand).then_some(true)?,
            _ if operands > 0 => operands -= 1,
            setting if !wrapper.reparses && setting.split_once('=').is_some_and(|(name, _)| !name.contains(' ')) => {}
            _ => break,
        }
        at += 1;
    }
    let (prefix, rest) = words.split_at(at.min(words.len()));
    let prefix = prefix.to_vec();
    match rest {
        [] if wrapper.reparses => Some(Runs::Input { prefix }),
        [] => None,
        // `env -S` and the like take a whole command as one word.
        [only] if only.contains(' ') => Some(Runs::Script { prefix, text: only.clone() }),
        _ if wrapper.reparses => Some(Runs::Script { prefix, text: rest.join(" ") }),
        _ => Some(Runs::Command { prefix, words: rest.to_vec() }),
    }
}

fn find_actions(words: &[String]) -> Vec<Runs> {
    let (mut search, mut actions) = (Vec::new(), Vec::new());
    let mut words = words.iter().cloned();
    while let Some(word) = words.next() {
        match word.as_str() {
            "-exec" | "-execdir" | "-ok" | "-okdir" => {
                actions.push(words.by_ref().take_while(|word| word != ";" && word != "+").collect())
            }
            _ => search.push(word),
        }
    }
    // Each action repeats the search. If that outgrows a call's limit, the command is judged as it was written.
    if actions.len() * search.iter().map(|word| word.len() + 1).sum::<usize>() > MAX_BYTES {
        return Vec::new();
    }
    search.push("-exec".into());
    actions.into_iter().map(|words| Runs::Command { prefix: search.clone(), words }).collect()
}

/// The files that a command may run, each with whether it is certainly a shell script.
pub(in crate::call) fn script_files(words: &[String]) -> Vec<(&str, bool)> {
    let name = program(words);
    let operands = words
        .iter()
        .skip(1)
        .map(|word| word.strip_prefix("--file=").unwrap_or(word))
        .filter(|word| !word.starts_with('-'));
    match words.first() {
        _ if SHELLS.contains(&name) || name == "source" || name == "." => {
            operands.take(1).map(|file| (file, true)).collect()
        }
        _ if is_interpreter(name) => operands.map(|file| (file, false)).collect(),
        Some(path) if path.contains('/') => vec![(path, !name.contains('.') || name.ends_with("sh"))],
        _ => Vec::new(),
    }
}

pub(super) fn is_interpreter(name: &str) -> bool {
    INTERPRETERS.contains(&name.trim_end_matches(|letter: char| letter.is_ascii_digit() || letter == '.'))
}

/// Whether a command in a pipe only trims or reshapes the text that it is given.
pub(super) fn is_filter(words: &[String]) -> bool {
    let operands = words.iter().skip(1).filter(|word| !word.starts_with('-') && word.parse::<i64>().is_err()).count();
    let touches_files =
        words.iter().any(|word| matches!(word.as_str(), "-R" | "--recursive") || word.starts_with("--output"));
    match program(words) {
        _ if touches_files => false,
        "head" | "tail" | "wc" | "sort" | "uniq" | "cat" | "less" | "column" | "nl" => operands == 0,
        "grep" | "egrep" | "rg" | "jq" => operands <= 1,
        "cut" | "tr" => operands <= 2,
        _ => false,
    }
}

/// What a command prints, if that is literal text.
pub(super) fn printed(words: &[String], stdin: Option<&str>) -> Option<String> {
    let operands: Vec<&str> =
        words.iter().skip(1).map(String::as_str).skip_while(|word| matches!(*word, "-n" | "-e" | "--")).collect();
    match (program(words), operands.as_slice()) {
        ("echo", _) => Some(ansi_c(&operands.join(" "))),
        ("printf", ["%s" | "%s\\n", values @ ..]) => Some(values.join("\n")),
        ("printf", [format]) => Some(ansi_c(format)),
        ("cat", []) | ("tee", _) => stdin.map(Into::into),
        _ => None,
    }
}
