//! A scratch home with a project in it, whose engines end with the test.

use std::io::Write;
use std::ops::Deref;
use std::process::Stdio;

use serde_json::{Value, json};

use crate::sandbox::{Run, Sandbox};

pub struct Hooked(Sandbox);

impl Deref for Hooked {
    type Target = Sandbox;

    fn deref(&self) -> &Sandbox {
        &self.0
    }
}

impl Hooked {
    pub fn new() -> Self {
        let sandbox = Sandbox::new();
        sandbox.write("project/notes.txt", "alpha\n");
        Self(sandbox)
    }

    pub fn hook(&self, arguments: &[&str], event: impl ToString) -> Run {
        let mut command = self.command(&["hook"]);
        let mut hook = command
            .args(arguments)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap();
        hook.stdin.take().unwrap().write_all(event.to_string().as_bytes()).ok();
        hook.wait_with_output().unwrap().into()
    }

    pub fn event(&self, name: &str, tool: &str, input: Value) -> Value {
        json!({"hook_event_name": name, "session_id": "one", "cwd": self.path("project"), "tool_name": tool,
               "tool_input": input, "transcript_path": self.path("transcript.jsonl"), "tool_use_id": "now"})
    }

    /// The process ids of the engines that have a socket.
    pub fn engines(&self) -> Vec<String> {
        let sockets = glob::glob(self.path("buckler-*/*.sock").to_str().unwrap()).unwrap().flatten();
        sockets.map(|socket| std::fs::read_to_string(socket.with_extension("lock")).unwrap()).collect()
    }

    pub fn signal_engines(&self, signal: &str) {
        for engine in self.engines() {
            std::process::Command::new("sh").args(["-c", &format!("kill -{signal} {engine}")]).output().unwrap();
        }
    }
}

impl Drop for Hooked {
    fn drop(&mut self) {
        self.signal_engines("KILL");
    }
}
