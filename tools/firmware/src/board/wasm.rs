//! A WebAssembly module, with two imports that `driver/wasm.js` gives. It measures nothing.

#[link(wasm_import_module = "board")]
unsafe extern "C" {
    #[link_name = "write"]
    fn write_bytes(start: *const u8, len: usize);
    pub safe fn exit(success: bool) -> !;
}

pub fn write(bytes: &[u8]) {
    // SAFETY: the import only reads these bytes.
    unsafe { write_bytes(bytes.as_ptr(), bytes.len()) }
}

pub fn start_clock() {}

pub fn ticks() -> u32 {
    0
}

pub fn stack_bytes() -> u32 {
    0
}
