//! A shell command as permission rules see it: its simple commands as written. Unlike the reading for the
//! model, it sees through nothing, and says when anything is left that it cannot account for.

use tree_sitter::Node;

use crate::call::parse_bash;

const MAX_CHARACTERS: usize = 10_000;
/// Syntax that only joins or quotes words.
const PLAIN: &[&str] = &[
    "program",
    "list",
    "pipeline",
    "command",
    "command_name",
    "redirected_statement",
    "file_redirect",
    "file_descriptor",
    "word",
    "number",
    "string",
    "string_content",
    "raw_string",
    "concatenation",
    "variable_name",
    "comment",
    "simple_expansion",
];

const WRAPPERS: &[&str] = &[
    "timeout", "time", "nice", "nohup", "stdbuf", "command", "builtin", "noglob", "xargs", "watch", "setsid", "ionice",
    "flock",
];
const MAX_WRAPPER_WORDS: usize = 12;

#[derive(Clone)]
pub(super) struct Word {
    pub written: String,
    /// Without its quotes.
    pub text: String,
    pub kind: Kind,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Kind {
    Literal,
    Glob,
    /// The shell will put something else here.
    Unknown,
}

#[derive(Clone)]
pub(super) struct Part {
    /// The names of the variables set for this command alone.
    pub settings: Vec<String>,
    pub words: Vec<Word>,
}

#[derive(Default)]
pub(super) struct Script {
    /// Every simple command, however deeply nested.
    pub parts: Vec<Part>,
    pub read_from: Vec<Word>,
    pub written_to: Vec<Word>,
    /// Whether those are all that the command does. If not, it can be refused but never approved.
    pub plain: bool,
}

impl Script {
    pub fn parse(source: &str) -> Self {
        let tree = parse_bash(source);
        // The grammar and the shell disagree on where these end a word.
        let odd = source.contains("\\\n")
            || source.contains(|letter: char| {
                (letter.is_control() || letter.is_whitespace()) && !matches!(letter, ' ' | '\t' | '\n')
            });
        let plain = !odd && !tree.root_node().has_error() && source.chars().count() <= MAX_CHARACTERS;
        let (mut script, mut pending) = (Self { plain, ..Self::default() }, vec![tree.root_node()]);
        while let Some(node) = pending.pop() {
            let children: Vec<Node> = node.named_children(&mut node.walk()).collect();
            match node.kind() {
                "command" => script.add_command(&children, source),
                "declaration_command" | "unset_command" => {
                    let words = source[node.byte_range()].split_whitespace().map(Word::read).collect();
                    script.parts.push(Part { settings: Vec::new(), words });
                    script.plain = false;
                }
                "file_redirect" => script.add_redirect(node, source),
                "variable_assignment" => script.plain &= node.parent().is_some_and(|parent| parent.kind() == "command"),
                kind => script.plain &= PLAIN.contains(&kind),
            }
            pending.extend(children.into_iter().rev());
        }
        script.plain &= !script.parts.is_empty();
        script
    }

    fn add_command(&mut self, children: &[Node], source: &str) {
        let (settings, words): (Vec<Node>, Vec<Node>) = children
            .iter()
            .filter(|child| !child.kind().ends_with("_redirect"))
            .partition(|child| child.kind() == "variable_assignment");
        // Words that touch are one word to the shell.
        self.plain &= children
            .windows(2)
            .all(|pair| pair[0].end_byte() < pair[1].start_byte() || pair[1].kind() == "file_redirect");
        let name = |setting: &Node| source[setting.byte_range()].split('=').next().unwrap_or_default().to_owned();
        let words = words.iter().map(|word| Word::read(&source[word.byte_range()])).collect();
        self.parts.push(Part { settings: settings.iter().map(name).collect(), words });
    }

    fn add_redirect(&mut self, node: Node, source: &str) {
        // The grammar files any later arguments under the redirection.
        let words: Vec<Node> = node.children_by_field_name("destination", &mut node.walk()).collect();
        self.plain &= words.len() == 1;
        let Some((file, arguments)) = words.split_first() else { return };
        if let Some(command) = self.parts.last_mut() {
            command.words.extend(arguments.iter().map(|word| Word::read(&source[word.byte_range()])));
        }
        let (operator, word) =
            (source[node.start_byte()..file.start_byte()].trim(), Word::read(&source[file.byte_range()]));
        if !(operator.ends_with('&') && file.kind() == "number" || word.text == "/dev/null") {
            if operator.contains('>') { &mut self.written_to } else { &mut self.read_from }.push(word);
        }
    }
}

impl Word {
    pub fn read(written: &str) -> Self {
        let (mut quote, mut escaped, mut globs, mut unknown) = (None, false, false, false);
        for letter in written.chars() {
            match (quote, letter) {
                _ if std::mem::take(&mut escaped) => {}
                (Some(open), _) if letter == open => quote = None,
                (Some('\''), _) => {}
                (_, '\\') => escaped = true,
                (_, '$' | '`') | (None, '{' | '(') => unknown = true,
                (None, '\'' | '"') => quote = Some(letter),
                (None, '*' | '?' | '[') => globs = true,
                _ => {}
            }
        }
        let text = match shlex::split(written).as_deref() {
            Some([text]) => text.clone(),
            _ => written.into(),
        };
        // Only a bare `~` or `~/` is surely the home folder, and a half-quoted glob is not the glob it looks like.
        unknown |= text.starts_with('~') && written != "~" && !written.starts_with("~/") || globs && text != written;
        let kind = if unknown {
            Kind::Unknown
        } else if globs {
            Kind::Glob
        } else {
            Kind::Literal
        };
        Self { written: written.into(), text, kind }
    }
}

impl Part {
    pub fn program(&self) -> &str {
        self.words.first().map_or("", |word| &word.text)
    }

    pub fn arguments(&self) -> &[Word] {
        self.words.get(1..).unwrap_or_default()
    }

    /// With and without its quotes, since a pattern may be written either way.
    pub fn spellings(&self) -> [String; 2] {
        let join = |part: fn(&Word) -> &str| self.words.iter().map(part).collect::<Vec<_>>().join(" ");
        [join(|word| &word.written), join(|word| &word.text)]
    }

    pub fn is_wrapper(&self) -> bool {
        WRAPPERS.contains(&self.program())
    }

    /// Every command that it might run. Behind a wrapper's unknown options, one could start at any word.
    pub fn readings(&self) -> Vec<Self> {
        let inner = self.unwrapped();
        let starts = if inner.is_wrapper() { inner.words.len().min(MAX_WRAPPER_WORDS) } else { 1 };
        let from = |start: usize| Self { words: inner.words[start..].into(), settings: Vec::new() };
        (0..starts).map(from).chain([self.clone()]).collect()
    }

    /// The command inside wrappers that change only how it runs.
    pub fn unwrapped(&self) -> Self {
        let mut words = &self.words[..];
        loop {
            let texts: Vec<&str> = words.iter().take(4).map(|word| word.text.as_str()).collect();
            let is_amount = |text: &str| text.trim_end_matches(['s', 'm', 'h']).parse::<f32>().is_ok();
            let skip = match texts[..] {
                ["timeout", time, _, ..] if is_amount(time) => 2,
                ["nice", "-n", level, _] if is_amount(level) => 3,
                ["stdbuf", "-oL" | "-o0" | "-eL", _, ..] => 2,
                ["time" | "nice" | "nohup" | "command" | "builtin" | "noglob" | "xargs", next, ..]
                    if !next.starts_with('-') =>
                {
                    1
                }
                _ => return Self { words: words.into(), settings: self.settings.clone() },
            };
            words = &words[skip..];
        }
    }
}
