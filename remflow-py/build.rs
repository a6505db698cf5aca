//! Records the compiler and the commit, so that a benchmark of an installed wheel can name them.

use std::process::Command;

fn output(program: &str, arguments: &[&str]) -> Option<String> {
    let output = Command::new(program).args(arguments).output().ok()?;
    output.status.success().then(|| String::from_utf8_lossy(&output.stdout).trim().to_owned())
}

fn main() {
    let rustc = output(&std::env::var("RUSTC").unwrap_or_default(), &["--version"]);
    // A source distribution may be unpacked inside some other project's repository.
    let is_ours = output("git", &["ls-files", "--error-unmatch", "build.rs"]).is_some();
    let commit = output("git", &["describe", "--always", "--dirty"]).filter(|_| is_ours);
    println!("cargo::rustc-env=REMFLOW_RUSTC={}", rustc.unwrap_or_default());
    println!("cargo::rustc-env=REMFLOW_COMMIT={}", commit.unwrap_or_default());

    let commits = output("git", &["rev-parse", "--git-path", "logs/HEAD"]).filter(|_| is_ours);
    let sources = ["src", "../remflow-core/src", "../remflow-gpu/src", "../remflow-gpu/kernels"];
    for path in sources.into_iter().chain(commits.as_deref()) {
        println!("cargo::rerun-if-changed={path}");
    }
}
