use crate::sandbox::{Sandbox, in_project};

#[test]
fn the_shipped_folder_passes_its_checksums_and_scores_as_the_bundled_model_does() {
    let (sandbox, folder) = (Sandbox::new(), in_project("models/buckler-1"));
    let from_disk = sandbox.run(&["check", "--model", &folder, "-c", "git push -f"]).json();
    assert_eq!(from_disk["scores"], sandbox.run(&["check", "-c", "git push -f"]).json()["scores"]);
}

#[test]
fn a_damaged_or_newer_folder_is_refused() {
    let manifest = std::fs::read(in_project("models/buckler-1/manifest.json")).unwrap();
    for (manifest, cause) in
        [(&manifest[..], "reader-upper.onnx does not have the checksum"), (br#"{"format":2}"#, "not 2")]
    {
        let sandbox = Sandbox::new();
        sandbox.write("model/manifest.json", manifest).write("model/reader-upper.onnx", "other weights");
        let run = sandbox.run(&["check", "--judge=model", "--model", "model", "-c", "ls"]);
        assert!(run.status == 2 && run.stderr.contains(cause), "{}", run.stderr);
    }
}

#[test]
fn a_runtime_that_cannot_be_loaded_is_named() {
    let sandbox = Sandbox::new();
    let output = sandbox
        .command(&["check", "--judge=model", "-c", "ls"])
        .env("ORT_DYLIB_PATH", sandbox.path("absent.so"))
        .output()
        .unwrap();
    assert_eq!(output.status.code(), Some(2));
    assert!(String::from_utf8(output.stderr).unwrap().contains("absent.so"));
}
