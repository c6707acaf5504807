use std::path::Path;

#[test]
fn the_committed_header_is_current() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let config = cbindgen::Config::from_file(root.join("cbindgen.toml")).unwrap();
    let bindings = cbindgen::Builder::new()
        .with_config(config)
        .with_src(root.join("crates/abi/src/cause.rs"))
        .with_src(root.join("crates/abi/src/device.rs"))
        .with_src(root.join("src/lib.rs"));
    let (mut fresh, path) = (Vec::new(), root.join("include/halide_ze.h"));
    bindings.generate().unwrap().write(&mut fresh);
    if std::env::var_os("UPDATE_HEADER").is_some() {
        std::fs::write(&path, &fresh).unwrap();
    }
    assert!(
        std::fs::read(&path).unwrap() == fresh,
        "include/halide_ze.h is stale; run UPDATE_HEADER=1 cargo test --test header"
    );
}
