//! Gives the linker the board's memory map, and the programs what `run` has prepared for them.

use std::path::PathBuf;
use std::{env, fs, io};

fn main() -> io::Result<()> {
    let out = PathBuf::from(env::var_os("OUT_DIR").unwrap_or_default());
    let target = env::var("TARGET").unwrap_or_default();
    if target.starts_with("thumb") {
        // QEMU's micro:bit, or its MPS2 with the AN386 image.
        let (flash, ram) = if target.starts_with("thumbv6m") { (256, 16) } else { (4096, 4096) };
        let map = format!(
            "MEMORY {{ FLASH : ORIGIN = 0, LENGTH = {flash}K  RAM : ORIGIN = 0x20000000, LENGTH = {ram}K }}"
        );
        fs::write(out.join("memory.x"), map)?;
        println!("cargo::rustc-link-search={}", out.display());
        println!("cargo::rustc-link-arg-bins=-Tlink.x");
    }
    // With nothing prepared, the programs still build, and report that they have no model.
    let empty = out.join("empty");
    fs::write(&empty, [])?;
    let files = ["MODEL", "ROWS"].map(|name| (name, empty.display().to_string()));
    let sizes = ["COLUMNS", "CLASSES", "RAM_BYTES", "MAX_VALUES"].map(|name| (name, "1".into()));
    for (name, default) in files.into_iter().chain(sizes) {
        let value = env::var(format!("FIRMWARE_{name}")).unwrap_or(default);
        println!("cargo::rerun-if-env-changed=FIRMWARE_{name}");
        println!("cargo::rustc-env=FIRMWARE_{name}={value}");
    }
    Ok(())
}
