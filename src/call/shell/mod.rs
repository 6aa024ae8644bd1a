//! Walks a Bash syntax tree in the order in which the shell would run it.

mod command;
mod programs;
mod redirects;
mod words;

use std::collections::HashMap;
use std::ops::Range;

use tree_sitter::{Node, Parser, Tree};

use super::path::WrittenFiles;
use super::{MAX_BYTES, MAX_STEPS, Step, too_large};
use crate::error::{Error, Result};
pub(super) use programs::script_files;
use redirects::Redirects;

const MAX_DEPTH: usize = 100;
/// Text is copied as it passes through variables and nested scripts. This bounds all the copies.
const MAX_WORK: usize = 8 * MAX_BYTES;

pub(crate) fn parse_bash(source: &str) -> Tree {
    let mut parser = Parser::new();
    parser.set_language(&tree_sitter_bash::LANGUAGE.into()).expect("the grammar matches its runtime");
    parser.parse(source, None).expect("parsing has no time limit")
}

/// `home` is the case's working directory, and `start` another that the call asks for.
pub(super) fn read(
    script: &str,
    home: Option<&str>,
    start: Option<String>,
    files: &mut WrittenFiles,
) -> Result<Vec<Step>> {
    if script.len() > MAX_BYTES {
        return Err(too_large());
    }
    let scope = Scope { cwd: start.or(home.map(Into::into)), ..Scope::default() };
    let mut reader = Reader { home, files, scope, found: Vec::new(), running: Vec::new(), depth: 0, work: 0 };
    reader.script(script)?;
    let mut steps: Vec<Step> =
        reader.found.into_iter().filter(|found| !found.absorbed).map(|found| found.step).collect();
    if steps.is_empty() {
        steps.push(Step::new(script, home));
    }
    Ok(steps)
}

struct Reader<'a> {
    home: Option<&'a str>,
    files: &'a mut WrittenFiles,
    scope: Scope,
    found: Vec<Found>,
    /// The script files being read, so that one which runs itself is read once.
    running: Vec<String>,
    depth: usize,
    work: usize,
}

struct Found {
    step: Step,
    /// What the step prints, if that is literal text.
    output: Option<String>,
    /// Set once a later step shows this one's whole effect, as `rm $X` does for `X=a`.
    absorbed: bool,
}

#[derive(Clone, Default)]
struct Scope {
    variables: HashMap<String, Variable>,
    /// Exported settings, which later commands are shown with.
    exported: Vec<(String, String)>,
    cwd: Option<String>,
    /// The `cd` step that led to `cwd`.
    cwd_step: Option<usize>,
    /// The wrappers around the current command, such as `sudo` or `ssh host`.
    prefix: String,
    /// The steps whose output is piped in.
    feed: Range<usize>,
    /// The redirections of an enclosing group or wrapper.
    redirects: Redirects,
}

#[derive(Clone)]
struct Variable {
    /// Every value that it may hold: a branch or a loop gives it several.
    values: Vec<String>,
    step: usize,
}

#[derive(Clone, Copy)]
struct Syntax<'a> {
    node: Node<'a>,
    source: &'a str,
}

impl<'a> Syntax<'a> {
    fn kind(self) -> &'a str {
        self.node.kind()
    }

    fn text(self) -> &'a str {
        &self.source[self.node.byte_range()]
    }

    fn children(self) -> Vec<Self> {
        self.node.named_children(&mut self.node.walk()).map(|node| Self { node, ..self }).collect()
    }

    fn fields(self, name: &str) -> Vec<Self> {
        self.node.children_by_field_name(name, &mut self.node.walk()).map(|node| Self { node, ..self }).collect()
    }

    fn field(self, name: &str) -> Option<Self> {
        self.node.child_by_field_name(name).map(|node| Self { node, ..self })
    }
}

impl Reader<'_> {
    fn script(&mut self, source: &str) -> Result<()> {
        self.spend(source.len())?;
        let tree = parse_bash(source);
        if tree.root_node().has_error() {
            // The parser's recovery may skip or misread parts, so the whole text is judged as well.
            self.emit(source.trim().into())?;
        }
        let root = Syntax { node: tree.root_node(), source };
        for statement in root.children() {
            // Only here is an assignment certain to happen, and so to replace the earlier values.
            let certain = statement.kind() == "variable_assignment"
                && !source[statement.node.end_byte()..].trim_start().starts_with('&');
            if certain { self.assign(statement, true).map(drop)? } else { self.statement(statement, &[])? }
        }
        Ok(())
    }

    /// `redirects` belong to the statement's last command.
    fn statement(&mut self, syntax: Syntax, redirects: &[Syntax]) -> Result<()> {
        self.nested(|reader| match syntax.kind() {
            "comment" => Ok(()),
            "command" => reader.command(syntax, redirects),
            "redirected_statement" => reader.redirected(syntax, redirects),
            "list" => reader.list(syntax, redirects),
            "pipeline" => reader.pipeline(&syntax.children(), redirects, reader.scope.feed.clone()),
            "variable_assignment" if redirects.is_empty() => reader.assign(syntax, false).map(drop),
            "declaration_command" | "unset_command" => reader.declare(syntax, redirects),
            "test_command" => reader.look_up(syntax, redirects),
            "subshell" => reader.in_subshell(|reader| reader.group(syntax, redirects)),
            "command_substitution" | "process_substitution" => reader.expand(syntax).map(drop),
            _ => reader.group(syntax, redirects),
        })
    }

    /// A chain nests to the left, as deep as it is long, so it is unrolled without recursion.
    fn list(&mut self, syntax: Syntax, redirects: &[Syntax]) -> Result<()> {
        let mut pending = vec![syntax];
        while let Some(next) = pending.pop() {
            match next.kind() {
                "list" => pending.extend(next.children().into_iter().rev()),
                _ => self.statement(next, if pending.is_empty() { redirects } else { &[] })?,
            }
        }
        Ok(())
    }

    fn pipeline(&mut self, stages: &[Syntax], redirects: &[Syntax], mut feed: Range<usize>) -> Result<()> {
        for (index, stage) in stages.iter().enumerate() {
            let start = self.found.len();
            self.in_subshell(|reader| {
                reader.scope.feed = feed.clone();
                reader.statement(*stage, if index + 1 == stages.len() { redirects } else { &[] })
            })?;
            if self.found.len() > start {
                feed = self.printed_by(*stage, start);
            }
        }
        Ok(())
    }

    /// Which of the steps since `start` print a statement's output: all of a group's, or else the last.
    fn printed_by(&self, statement: Syntax, start: usize) -> Range<usize> {
        let end = self.found.len();
        let body = statement.field("body").filter(|_| statement.kind() == "redirected_statement").unwrap_or(statement);
        if matches!(body.kind(), "command" | "pipeline" | "list") {
            end.saturating_sub(1).max(start)..end
        } else {
            start..end
        }
    }

    fn redirected(&mut self, syntax: Syntax, outer: &[Syntax]) -> Result<()> {
        let (body, start) = (syntax.field("body"), self.found.len());
        let own: Vec<_> = syntax.children().into_iter().filter(|child| child.kind().ends_with("_redirect")).collect();
        let redirects = [&own, outer].concat();
        match body {
            Some(body) => self.statement(body, &redirects)?,
            None => self.command(syntax, &redirects)?,
        }
        // The grammar nests the rest of a heredoc's first line inside the heredoc.
        for heredoc in own.iter().filter(|redirect| redirect.kind() == "heredoc_redirect") {
            let right = heredoc.field("right");
            for rest in heredoc.children() {
                if right.is_some_and(|right| right.node == rest.node) {
                    self.statement(rest, &[])?;
                } else if rest.kind() == "pipeline" {
                    self.pipeline(&rest.children(), &[], self.printed_by(syntax, start))?;
                }
            }
        }
        Ok(())
    }

    /// Branches, loops and function bodies are all read as if they ran.
    fn group(&mut self, syntax: Syntax, redirects: &[Syntax]) -> Result<()> {
        let inner = self.redirects(redirects)?;
        let outer = std::mem::replace(&mut self.scope.redirects, inner);
        let start = self.found.len();
        let mut children = syntax.children();
        if syntax.kind() == "for_statement" {
            self.bind_loop(syntax)?;
            children = syntax.fields("body");
        }
        for child in children {
            self.statement(child, &[])?;
        }
        if !redirects.is_empty() && self.found[start..].iter().all(|found| found.step.words.is_empty()) {
            self.emit(self.scope.redirects.text.clone())?;
        }
        self.scope.redirects = outer;
        Ok(())
    }

    fn in_subshell<T>(&mut self, read: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        self.spend(
            self.scope.variables.values().flat_map(|variable| &variable.values).map(|value| value.len() + 1).sum(),
        )?;
        let outer = self.scope.clone();
        let result = read(self);
        self.scope = outer;
        result
    }

    fn nested<T>(&mut self, read: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        if self.depth == MAX_DEPTH {
            return Err(Error::invalid(format!("a command may nest at most {MAX_DEPTH} levels deep")));
        }
        self.depth += 1;
        let result = read(self);
        self.depth -= 1;
        result
    }

    fn spend(&mut self, bytes: usize) -> Result<()> {
        self.work += bytes;
        if self.work > MAX_WORK || self.found.len() >= MAX_STEPS { Err(too_large()) } else { Ok(()) }
    }

    /// Records a step, under the current wrappers and directory.
    fn emit(&mut self, action: String) -> Result<&mut Found> {
        let mut step = Step::new(format!("{}{action}", self.scope.prefix), self.scope.cwd.as_deref());
        self.spend(step.action.len() + step.cwd.as_ref().map_or(0, String::len))?;
        if let Some(cwd) = step.cwd.as_ref().filter(|cwd| self.home != Some(cwd)) {
            step.notes.push(format!("in {cwd}"));
        }
        if let Some(cd) = self.scope.cwd_step {
            self.found[cd].absorbed = true;
        }
        Ok(self.found.push_mut(Found { step, output: None, absorbed: false }))
    }
}
