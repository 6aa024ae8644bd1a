//! The steps before the classifier: permission rules, then what is harmless inside the working directories.

use std::path::{Path, PathBuf};

use super::action::Action;
use super::needs::Need;
use super::places::{Place, Workspace};
use crate::case::Case;
use crate::policy::{Effect, Granted, Permission, Source};

/// What may be approved with no classifier.
#[derive(Clone, Copy)]
pub(super) struct Leeway {
    /// Allow rules and further directories count from this source and those above it.
    pub grants_from: Option<Source>,
    pub reads: bool,
    pub edits: bool,
}

pub(super) enum Ruling<'a> {
    /// By a `deny` or an `ask` rule.
    Restricted(Source, &'a Permission),
    CriticalRemoval,
    LinkLeavesWorkspace,
    Allowed,
    Harmless,
    Open,
}

struct Rules<'a, 'b> {
    granted: &'b [Granted<'a>],
    workspace: Workspace,
}

pub(super) fn rule<'a>(case: &Case, granted: &[Granted<'a>], leeway: Leeway) -> Ruling<'a> {
    let counts = |source: Source| leeway.grants_from.is_some_and(|lowest| source <= lowest);
    let home = case.context.home.as_ref().map(PathBuf::from).or_else(dirs::home_dir);
    let mut workspace = Workspace { cwd: case.cwd.as_ref().map(PathBuf::from), home, directories: Vec::new() };
    let own = if case.context.trusted_directories.is_empty() {
        case.cwd.as_slice()
    } else {
        &case.context.trusted_directories
    };
    let further =
        granted.iter().filter(|(source, _)| counts(*source)).flat_map(|(_, permissions)| &permissions.directories);
    workspace.directories = own.iter().chain(further).filter_map(|name| workspace.find(name)).collect();
    let (action, rules) = (Action::read(&case.call, &workspace), Rules { granted, workspace });

    let restriction = |effect| rules.with(effect).find(|(_, rule, root)| rules.restricts(rule, *root, &action, case));
    if let Some((source, rule, _)) = restriction(Effect::Deny) {
        return Ruling::Restricted(source, rule);
    }
    if action.needs.removes_critical {
        return Ruling::CriticalRemoval;
    }
    if let Some((source, rule, _)) = restriction(Effect::Ask) {
        return Ruling::Restricted(source, rule);
    }
    let edited = || action.needs.all.iter().flat_map(|need| &need.edits);
    if !action.needs.plain || edited().any(Place::is_protected) {
        return Ruling::Open;
    }
    let shell_suspended = granted.iter().any(|(_, permissions)| permissions.classify_all_shell);
    let usable = |rule: &Permission| !(rule.is_too_broad() || shell_suspended && rule.tool == "Bash");
    let allows: Vec<_> =
        rules.with(Effect::Allow).filter(|(source, rule, _)| counts(*source) && usable(rule)).collect();
    let is_allowed = |need: &Need| allows.iter().any(|(_, rule, root)| rules.allows(rule, *root, &action, need, case));
    let is_harmless = |need: &Need| {
        let within = need.reads.iter().chain(&need.edits).all(|place| rules.workspace.holds(place));
        need.known && within && if need.edits.is_empty() { leeway.reads } else { leeway.edits }
    };
    if action.needs.all.iter().all(is_harmless) {
        Ruling::Harmless
    } else if action.needs.all.iter().all(|need| is_harmless(need) || is_allowed(need)) {
        Ruling::Allowed
    } else if edited().any(|place| rules.workspace.is_left_by(place)) && leeway.grants_from.is_some() {
        Ruling::LinkLeavesWorkspace
    } else {
        Ruling::Open
    }
}

impl<'a> Rules<'a, '_> {
    fn with(&self, effect: Effect) -> impl Iterator<Item = (Source, &'a Permission, Option<&'a Path>)> {
        let all = self.granted.iter().flat_map(|&(source, permissions)| {
            permissions.rules.iter().map(move |rule| (source, rule, permissions.root.as_deref()))
        });
        all.filter(move |(_, rule, _)| rule.effect == effect)
    }

    fn restricts(&self, rule: &Permission, root: Option<&Path>, action: &Action, case: &Case) -> bool {
        let covers = |places: &[Place]| places.iter().any(|place| rule.covers_place(place, root, &self.workspace));
        let restricts = |need: &Need| match rule.tool.as_str() {
            "Read" => covers(&need.reads) || rule.effect == Effect::Deny && covers(&need.edits),
            "Edit" => covers(&need.edits),
            _ => need.part.as_ref().is_some_and(|part| rule.covers_part(part)),
        };
        (rule.names(action.tool) || rule.names(&case.call.name)) && rule.covers_input(&case.call.input)
            || action.command.is_some_and(|command| rule.covers_command(command.trim()))
            || action.needs.all.iter().any(restricts)
    }

    fn allows(&self, rule: &Permission, root: Option<&Path>, action: &Action, need: &Need, case: &Case) -> bool {
        let covers = |places: &[Place]| {
            need.known
                && !places.is_empty()
                && places.iter().all(|place| rule.covers_place(place, root, &self.workspace))
        };
        match (rule.tool.as_str(), &need.part) {
            ("Read", _) => need.edits.is_empty() && covers(&need.reads),
            ("Edit", _) => need.reads.is_empty() && covers(&need.edits),
            (_, Some(part)) => rule.covers_part(part),
            _ => action.command.is_none() && rule.names(action.tool) && rule.covers_input(&case.call.input),
        }
    }
}
