fn main() {
    // OpenCL's threads hold callbacks into this library, so it must outlive any `dlclose`.
    println!("cargo::rustc-cdylib-link-arg=-Wl,-z,nodelete");
}
