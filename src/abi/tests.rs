use super::*;
use std::fmt::Write;
use std::mem::offset_of;
use std::process::Command;

#[test]
#[ignore = "needs Halide's headers; CTest runs it with HALIDE_INCLUDE_DIRS set"]
fn layouts_match_halides_headers() {
    let mut source = String::from("#include <HalideRuntime.h>\n#include <cstddef>\n");
    // Halide 14, the only one without this macro, has no name for the code of a failed launch.
    source +=
        "#ifndef HALIDE_VERSION_MAJOR\n#define halide_error_code_gpu_device_error -29\n#endif\n";
    let mut expect = |expression: &str, value: i64| {
        let expression = expression.replace("r#", "");
        writeln!(source, "static_assert({expression} == {value});").unwrap();
    };
    macro_rules! layouts {
        ($($name:ident: $($field:ident)*;)*) => {$(
            expect(concat!("sizeof(", stringify!($name), ")"), size_of::<$name>() as i64);
            $(expect(
                concat!("offsetof(", stringify!($name), ", ", stringify!($field), ")"),
                offset_of!($name, $field) as i64,
            );)*
        )*};
    }
    layouts! {
        halide_type_t: code bits;
        halide_dimension_t: min extent stride flags;
        halide_buffer_t: device device_interface host flags r#type dimensions dim padding;
        halide_device_interface_t: device_malloc device_free device_sync device_release
            copy_to_host copy_to_device device_and_host_malloc device_and_host_free buffer_copy
            device_crop device_slice device_release_crop wrap_native detach_native
            compute_capability r#impl;
        halide_device_allocation_pool: release_unused next;
    }
    use Code::*;
    #[rustfmt::skip]
    let codes = [
        BadType, BufferAllocationTooLarge, CopyToHostFailed, CopyToDeviceFailed, DeviceMallocFailed,
        DeviceSyncFailed, DeviceFreeFailed, NoDeviceInterface, InternalError, BufferExtentsNegative,
        GpuDeviceError, DeviceDetachNativeFailed, HostIsNull, DeviceInterfaceNoDevice,
        HostAndDeviceDirty, BufferIsNull, DeviceBufferCopyFailed, DeviceCropUnsupported,
        DeviceCropFailed, IncompatibleDeviceInterface, BadDimensions,
    ];
    for code in codes {
        let name: String = format!("{code:?}")
            .chars()
            .map(|c| if c.is_uppercase() { format!("_{}", c.to_lowercase()) } else { c.into() })
            .collect();
        expect(&format!("halide_error_code{name}"), code as i64);
    }
    expect("halide_buffer_flag_host_dirty", HOST_DIRTY as i64);
    expect("halide_buffer_flag_device_dirty", DEVICE_DIRTY as i64);
    expect("halide_type_int", TYPE_INT.into());
    expect("halide_type_uint", TYPE_UINT.into());
    expect("halide_type_bfloat", TYPE_BFLOAT.into());
    expect("halide_type_float", TYPE_FLOAT.into());

    let file = tempfile::Builder::new().suffix(".cpp").tempfile().unwrap();
    std::fs::write(&file, source).unwrap();
    for headers in std::env::split_paths(&std::env::var_os("HALIDE_INCLUDE_DIRS").unwrap()) {
        let mut compiler = Command::new("c++");
        compiler.args(["-std=c++17", "-fsyntax-only", "-I"]).arg(&headers).arg(file.path());
        assert!(compiler.status().unwrap().success(), "{} disagrees", headers.display());
    }
}
