//! Binds the module's own calls to the kit's hooks.

fn main() {
    if std::env::var("CARGO_CFG_TARGET_OS").is_ok_and(|system| system == "linux") {
        // A hook has no version, so a call that went past it would get the C library's oldest.
        println!("cargo::rustc-cdylib-link-arg=-Wl,-Bsymbolic-functions");
        // The heap must be the one that the interpreter has, which may be a preloaded one.
        for pattern in ["*alloc*", "*memalign", "free*"] {
            println!("cargo::rustc-cdylib-link-arg=-Wl,--export-dynamic-symbol={pattern}");
        }
    }
}
