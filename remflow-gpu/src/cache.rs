//! Keeps compiled kernels on disk.
//!
//! An entry is named by a hash of all that went into it. `NAME.cubin` ends with a checksum, since
//! the driver trusts what it is given. `NAME.cu` and `NAME.log` are there to be read by people.

use std::io::Write;
use std::path::{Path, PathBuf};

use remflow_core::Result;
use sha2::{Digest, Sha256};

use crate::nvrtc::{Compiled, Compiler};

pub(crate) fn cubin(compiler: &Compiler, source: &str, architecture: i32) -> Result<Vec<u8>> {
    let recipe = format!("{} {:?}\n{source}", compiler.version, compiler.options(architecture));
    let entry = folder().map(|folder| folder.join(format!("{:x}", Sha256::digest(recipe))));
    if let Some(cubin) = entry.as_deref().and_then(read) {
        return Ok(cubin);
    }
    let compiled = compiler.compile(source, architecture)?;
    // A cache that cannot be written costs only time.
    let _ = entry.map(|entry| write(&entry, source, &compiled));
    Ok(compiled.cubin)
}

fn folder() -> Option<PathBuf> {
    let chosen = std::env::var_os("REMFLOW_CACHE_DIR").filter(|folder| !folder.is_empty());
    chosen.map(PathBuf::from).or_else(|| Some(dirs::cache_dir()?.join("remflow")))
}

fn read(entry: &Path) -> Option<Vec<u8>> {
    let mut cubin = std::fs::read(entry.with_extension("cubin")).ok()?;
    let checksum = cubin.split_off(cubin.len().checked_sub(Sha256::output_size())?);
    (Sha256::digest(&cubin)[..] == checksum).then_some(cubin)
}

/// Each file appears whole or not at all, so processes can share the folder.
fn write(entry: &Path, source: &str, Compiled { cubin, log }: &Compiled) -> std::io::Result<()> {
    let folder = entry.parent().expect("an entry is in a folder");
    std::fs::create_dir_all(folder)?;
    let checked = [cubin, &Sha256::digest(cubin)[..]].concat();
    for (kind, bytes) in [("cu", source.as_bytes()), ("log", log.as_bytes()), ("cubin", &checked)] {
        let mut file = tempfile::NamedTempFile::new_in(folder)?;
        file.write_all(bytes)?;
        file.persist(entry.with_extension(kind))?;
    }
    Ok(())
}
