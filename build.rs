//! Routes the binary's `calloc` through `__wrap_calloc` in `src/kafka/native.rs`, which says why.

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    let target = ["CARGO_CFG_TARGET_OS", "CARGO_CFG_TARGET_ARCH"].map(|name| std::env::var(name).unwrap_or_default());
    if target == ["linux", "x86_64"] {
        println!("cargo::rustc-link-arg-bins=-Wl,--wrap=calloc");
    }
}
