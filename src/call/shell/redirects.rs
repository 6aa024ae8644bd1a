//! Where a command's input comes from and its output goes.

use super::words::join;
use super::{Reader, Syntax};
use crate::error::Result;

#[derive(Clone, Default)]
pub(super) struct Redirects {
    /// As they are shown after the command, less those that only hide or merge output.
    pub text: String,
    /// A heredoc or here-string.
    pub stdin: Option<String>,
    /// The file that is read as input.
    pub source: Option<String>,
    /// The file that output goes to, and whether it is appended to.
    pub target: Option<(String, bool)>,
    /// Words after a redirection are arguments, though the grammar files them under it.
    pub arguments: Vec<String>,
}

impl Reader<'_> {
    /// Adds a command's own redirections to those around it.
    pub(super) fn redirects(&mut self, nodes: &[Syntax]) -> Result<Redirects> {
        let mut redirects = Redirects { arguments: Vec::new(), ..self.scope.redirects.clone() };
        self.spend(redirects.text.len() + redirects.stdin.as_ref().map_or(0, String::len))?;
        for node in nodes {
            self.add_redirect(*node, &mut redirects)?;
        }
        Ok(redirects)
    }

    fn add_redirect(&mut self, node: Syntax, redirects: &mut Redirects) -> Result<()> {
        match node.kind() {
            "heredoc_redirect" => {
                redirects.arguments.extend(self.expand_all(&node.fields("argument"))?);
                let mut literal = false;
                for part in node.children() {
                    match part.kind() {
                        "heredoc_start" => literal = part.text().contains(['\'', '"', '\\']),
                        "heredoc_body" if literal => redirects.stdin = Some(part.text().into()),
                        "heredoc_body" => redirects.stdin = Some(self.expand(part)?.join("\n")),
                        "file_redirect" | "herestring_redirect" => self.add_redirect(part, redirects)?,
                        _ => {}
                    }
                }
            }
            "herestring_redirect" => redirects.stdin = Some(self.expand_all(&node.children())?.join("\n")),
            _ => {
                let words = node.fields("destination");
                let Some((file, rest)) = words.split_first() else { return Ok(()) };
                let operator = node.source[node.node.start_byte()..file.node.start_byte()].trim();
                let files = self.expand(*file)?;
                redirects.arguments.extend(self.expand_all(rest)?);
                let merges = operator.ends_with('&') && file.kind() == "number";
                if merges || operator.contains('>') && files == ["/dev/null"] {
                    return Ok(());
                }
                redirects.text += &format!(" {operator} {}", join(&files));
                match files.into_iter().next() {
                    file if operator.contains('<') => redirects.source = file,
                    file if !operator.starts_with('2') => {
                        redirects.target = file.map(|file| (file, operator.contains(">>")))
                    }
                    _ => {}
                }
            }
        }
        Ok(())
    }
}
