//! The agents that can be guarded, and where each keeps its files.

use std::path::PathBuf;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, PartialEq, Eq, Hash, clap::ValueEnum, Serialize, Deserialize)]
pub enum Agent {
    ClaudeCode,
    Codex,
    Gemini,
    Cursor,
}

impl Agent {
    pub fn name(self) -> &'static str {
        match self {
            Self::ClaudeCode => "claude-code",
            Self::Codex => "codex",
            Self::Gemini => "gemini",
            Self::Cursor => "cursor",
        }
    }

    /// The user's own folder for this agent.
    pub fn folder(self) -> Result<PathBuf> {
        let (variable, name) = match self {
            Self::ClaudeCode => (Some("CLAUDE_CONFIG_DIR"), ".claude"),
            Self::Codex => (Some("CODEX_HOME"), ".codex"),
            Self::Gemini => (None, ".gemini"),
            Self::Cursor => (None, ".cursor"),
        };
        match variable.and_then(std::env::var_os).filter(|folder| !folder.is_empty()) {
            Some(folder) => Ok(std::path::absolute(folder)?),
            None => Ok(dirs::home_dir().context("there is no home folder")?.join(name)),
        }
    }

    pub fn settings_file(self) -> Result<PathBuf> {
        Ok(self.folder()?.join(if matches!(self, Self::ClaudeCode | Self::Gemini) {
            "settings.json"
        } else {
            "hooks.json"
        }))
    }

    /// The administrator's, which a user cannot switch off.
    pub fn managed_file(self) -> PathBuf {
        PathBuf::from(match (self, cfg!(target_os = "macos")) {
            (Self::ClaudeCode, false) => "/etc/claude-code/managed-settings.json",
            (Self::ClaudeCode, true) => "/Library/Application Support/ClaudeCode/managed-settings.json",
            (Self::Codex, _) => "/etc/codex/hooks.json",
            (Self::Gemini, false) => "/etc/gemini-cli/settings.json",
            (Self::Gemini, true) => "/Library/Application Support/GeminiCli/settings.json",
            (Self::Cursor, false) => "/etc/cursor/hooks.json",
            (Self::Cursor, true) => "/Library/Application Support/Cursor/hooks.json",
        })
    }

    /// The names of its instruction files. The first may also be in the user's own folder.
    pub(super) fn instruction_files(self) -> &'static [&'static str] {
        match self {
            Self::ClaudeCode => &["CLAUDE.md", ".claude/CLAUDE.md", "CLAUDE.local.md", "AGENTS.md"],
            Self::Codex => &["AGENTS.md", "AGENTS.override.md"],
            Self::Gemini => &["GEMINI.md", "AGENTS.md"],
            Self::Cursor => &["AGENTS.md", ".cursorrules"],
        }
    }
}
