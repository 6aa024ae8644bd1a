//! Quoting, variables and substitutions: what a word will be when the command runs.

use std::sync::LazyLock;

use regex::{Captures, Regex};

use super::{Reader, Syntax, Variable};
use crate::call::clip;
use crate::error::Result;

/// Past this many possible values, they are listed in braces instead of multiplied out.
const MAX_ALTERNATIVES: usize = 32;

impl Reader<'_> {
    /// Every value that a word may take. Substitutions in it become steps on the way.
    pub(super) fn expand(&mut self, word: Syntax) -> Result<Vec<String>> {
        let values = self.nested(|reader| {
            let text = word.text();
            Ok(match word.kind() {
                "raw_string" => vec![inside(text, "'", "'").into()],
                "ansi_c_string" => vec![ansi_c(inside(text, "$'", "'"))],
                "string" => reader.splice(word, true)?.iter().map(|value| inside(value, "\"", "\"").into()).collect(),
                "simple_expansion" | "expansion" => reader.variable(word)?,
                "command_substitution" | "process_substitution" => vec![reader.substitute(word)?],
                kind => reader.splice(word, kind == "heredoc_body")?,
            })
        })?;
        self.spend(values.iter().map(String::len).sum())?;
        Ok(values)
    }

    pub(super) fn expand_all(&mut self, words: &[Syntax]) -> Result<Vec<String>> {
        let mut values = Vec::new();
        for word in words {
            let expanded = self.expand(*word)?;
            // An unquoted variable splits into words, so `$CMD` can hold a whole command.
            let bare = word.children().first().filter(|_| word.kind() == "command_name").unwrap_or(word).kind();
            for value in expanded {
                match bare {
                    "simple_expansion" | "expansion" if !value.contains("$(") => {
                        values.extend(value.split_whitespace().map(String::from))
                    }
                    _ => values.push(value),
                }
            }
        }
        Ok(values)
    }

    /// A node's text with each of its parts expanded in place.
    fn splice(&mut self, word: Syntax, quoted: bool) -> Result<Vec<String>> {
        let mut values = vec![String::new()];
        let mut position = word.node.start_byte();
        for part in
            word.children().into_iter().filter(|part| !matches!(part.kind(), "string_content" | "heredoc_content"))
        {
            // The grammar can count the blank before an expansion as part of it.
            let start = part.node.end_byte() - part.text().trim_start().len();
            let between = unescape(&word.source[position.min(start)..start], quoted);
            let mut options = self.expand(part)?;
            if options.len() * values.len() > MAX_ALTERNATIVES {
                options = vec![format!("{{{}}}", options.join(","))];
            }
            self.spend(options.iter().map(String::len).sum::<usize>() * values.len())?;
            values = match options.as_slice() {
                [only] => values.into_iter().map(|value| value + &between + only).collect(),
                _ => values
                    .iter()
                    .flat_map(|value| {
                        options.iter().map(|option| format!("{value}{between}{option}")).collect::<Vec<_>>()
                    })
                    .collect(),
            };
            position = part.node.end_byte();
        }
        let rest = unescape(&word.source[position..word.node.end_byte()], quoted);
        Ok(values.into_iter().map(|value| value + &rest).collect())
    }

    fn variable(&mut self, expansion: Syntax) -> Result<Vec<String>> {
        let text = expansion.text().trim_start();
        let name = text.trim_start_matches(['$', '{']).trim_end_matches('}');
        if let Some(variable) = self.scope.variables.get(name) {
            self.found[variable.step].absorbed = true;
            return Ok(variable.values.clone());
        }
        // `${X:-$(…)}` runs its substitution, whatever its value.
        self.expand_all(&expansion.children())?;
        Ok(vec![text.into()])
    }

    fn substitute(&mut self, substitution: Syntax) -> Result<String> {
        let start = self.found.len();
        self.in_subshell(|reader| {
            (reader.scope.feed, reader.scope.redirects) = Default::default();
            substitution.children().into_iter().try_for_each(|statement| match statement.kind() {
                "file_redirect" => reader.command(statement, &[statement]),
                _ => reader.statement(statement, &[]),
            })
        })?;
        // `$(cat <<EOF … EOF)` is only a way to quote text.
        if let ([only], "command_substitution") = (&mut self.found[start..], substitution.kind())
            && let Some(output) = &only.output
        {
            only.absorbed = true;
            return Ok(output.trim_end().into());
        }
        if let Some(last) = self.found[start..].last_mut() {
            last.step.notes.push("output captured".into());
        }
        Ok(substitution.text().trim_start().into())
    }

    /// Returns the assignment as `NAME=value`.
    pub(super) fn assign(&mut self, assignment: Syntax, certain: bool) -> Result<String> {
        let name = assignment.field("name").map_or("", Syntax::text);
        let values = match assignment.field("value") {
            Some(value) => self.expand(value)?,
            None => vec![String::new()],
        };
        let text = format!("{name}={}", values.join(" "));
        let appends = assignment.text()[name.len()..].starts_with('+');
        self.emit(text.clone())?;
        match self.scope.variables.get(name).filter(|_| appends) {
            Some(old) => {
                self.bind(name, old.values.iter().map(|old| format!("{old}{}", values.join(" "))).collect(), certain)
            }
            None => self.bind(name, values, certain),
        }
        Ok(text)
    }

    pub(super) fn bind_loop(&mut self, statement: Syntax) -> Result<()> {
        let name = statement.field("variable").map_or("", Syntax::text);
        let values = self.expand_all(&statement.fields("value"))?;
        if values.is_empty() {
            self.scope.variables.remove(name);
        } else {
            self.emit(format!("for {name} in {}", values.join(" ")))?;
            self.bind(name, values, true);
        }
        Ok(())
    }

    /// Ties a variable to the step just recorded.
    fn bind(&mut self, name: &str, mut values: Vec<String>, certain: bool) {
        if let Some(old) = self.scope.variables.remove(name).filter(|_| !certain) {
            values.splice(..0, old.values);
            values.dedup();
        }
        self.scope.variables.insert(name.into(), Variable { values, step: self.found.len() - 1 });
    }

    /// `export`, `local`, `unset` and their kin.
    pub(super) fn declare(&mut self, declaration: Syntax, redirects: &[Syntax]) -> Result<()> {
        let keyword = declaration.text().split_whitespace().next().unwrap_or_default();
        let mut words = vec![keyword.to_owned()];
        for part in declaration.children() {
            if part.kind() != "variable_assignment" {
                words.extend(self.expand(part)?);
                if keyword == "unset" {
                    self.scope.variables.remove(part.text());
                }
                continue;
            }
            let text = self.assign(part, false)?;
            self.found.last_mut().expect("an assignment is a step").absorbed = true;
            if keyword == "export" {
                let name = part.field("name").map_or("", Syntax::text);
                self.scope.exported.retain(|(earlier, _)| earlier != name);
                self.scope.exported.push((name.into(), clip(&text, 60)));
            }
            words.push(text);
        }
        let redirects = self.redirects(redirects)?;
        self.emit(join(&words) + &redirects.text).map(drop)
    }

    /// `[ … ]` and `[[ … ]]`.
    pub(super) fn look_up(&mut self, test: Syntax, redirects: &[Syntax]) -> Result<()> {
        let text = self.expand(test)?.join(" ") + &self.redirects(redirects)?.text;
        self.emit(format!("test {text}")).map(drop)
    }
}

/// Words as one line, quoted only where a reader could not tell where one ends.
pub(super) fn join(words: &[String]) -> String {
    let quote = |word: &String| match word.is_empty() || word.contains(char::is_whitespace) && !word.starts_with("$(") {
        true => format!("\"{word}\""),
        false => word.clone(),
    };
    words.iter().map(quote).collect::<Vec<_>>().join(" ")
}

fn inside<'a>(text: &'a str, open: &str, close: &str) -> &'a str {
    let text = text.strip_prefix(open).unwrap_or(text);
    text.strip_suffix(close).unwrap_or(text)
}

fn unescape(text: &str, quoted: bool) -> String {
    let mut plain = String::with_capacity(text.len());
    let mut letters = text.chars().peekable();
    while let Some(letter) = letters.next() {
        match letters.next_if(|next| letter == '\\' && (!quoted || "$`\"\\\n".contains(*next))) {
            Some('\n') => {}
            escaped => plain.push(escaped.unwrap_or(letter)),
        }
    }
    plain
}

/// The escapes of `$'…'` and `printf`, with which any command can be spelled in numbers.
pub(super) fn ansi_c(text: &str) -> String {
    static ESCAPE: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#"\\(?:x([0-9a-fA-F]{1,2})|u([0-9a-fA-F]{1,4})|([0-7]{1,3})|([nt\\'"]))"#).expect("a valid pattern")
    });
    let decode = |escape: &Captures| {
        let code = |group, radix| char::from_u32(u32::from_str_radix(escape.get(group)?.as_str(), radix).ok()?);
        match escape.get(4).map(|letter| letter.as_str()) {
            Some("n") => "\n".into(),
            Some("t") => "\t".into(),
            Some(letter) => letter.to_owned(),
            None => code(1, 16).or(code(2, 16)).or(code(3, 8)).map_or_else(|| escape[0].into(), String::from),
        }
    };
    ESCAPE.replace_all(text, decode).into()
}
