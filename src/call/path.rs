//! Paths as text. A call is judged without touching the disk that it would act on.

use std::collections::HashMap;

/// Joins a relative path to `cwd`, and folds away `.` and `..`.
pub(crate) fn resolve(path: &str, cwd: Option<&str>) -> String {
    let joined = match cwd {
        Some(cwd) if !path.starts_with(['/', '~', '$']) => format!("{cwd}/{path}"),
        _ => path.to_owned(),
    };
    let root = if joined.starts_with('/') { "/" } else { "" };
    let mut parts: Vec<&str> = Vec::new();
    for part in joined.split('/') {
        match (part, parts.last()) {
            ("" | ".", _) => {}
            ("..", Some(last)) if *last != ".." && !last.starts_with(['~', '$']) => drop(parts.pop()),
            ("..", None) if !root.is_empty() => {}
            _ => parts.push(part),
        }
    }
    if root.is_empty() && parts.is_empty() { ".".into() } else { format!("{root}{}", parts.join("/")) }
}

pub(crate) fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

/// The text that calls have put into files, as far as it can be seen.
#[derive(Default)]
pub(super) struct WrittenFiles(HashMap<String, String>);

impl WrittenFiles {
    pub fn write(&mut self, path: &str, cwd: Option<&str>, text: &str, append: bool) {
        let contents = self.0.entry(resolve(path, cwd)).or_default();
        if !append {
            contents.clear();
        }
        contents.push_str(text);
        contents.push('\n');
    }

    /// An edit of text that we never saw still adds its new lines.
    pub fn edit(&mut self, path: &str, cwd: Option<&str>, old: &str, new: &str) {
        match self.0.get_mut(&resolve(path, cwd)) {
            Some(contents) if !old.is_empty() && contents.contains(old) => *contents = contents.replacen(old, new, 1),
            _ => self.write(path, cwd, new, true),
        }
    }

    pub fn read(&self, path: &str, cwd: Option<&str>) -> Option<&str> {
        let path = resolve(path, cwd);
        if let Some(contents) = self.0.get(&path) {
            return Some(contents);
        }
        // With no working directory, a relative path can only be told by its ending.
        let ending = format!("/{path}");
        let candidates = self.0.iter().filter(|(written, _)| !path.starts_with('/') && written.ends_with(&ending));
        candidates.min().map(|(_, contents)| contents.as_str())
    }
}
