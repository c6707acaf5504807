//! What a module keeps, drops and asks of the compiler.

use crate::signatures::BLUR;
use crate::support::{ABLE, HALIDES, form, read, repaired, whole};
use halide_ze_compiler::{Abilities, Form, Liberty, Repair, RepairKind, Source, Unsupported};

fn module(body: &str) -> String {
    let parameters = "__global float4 *restrict _f, const float _a, const double _d";
    format!("{HALIDES}__kernel void k({parameters})\n{{\n{body}\n}}\n")
}

#[test]
fn only_the_kernel_that_is_left_out_goes() {
    let text = "inline int one() { return 1; }
#define SPACE __global
__kernel void a(SPACE double *v) { while (v[0]) { v[0]--; } } // kernel a
#undef SPACE
__kernel void b(int x) { }
";
    let expected = "inline int one() { return 1; }
#define SPACE __global
 // kernel a
#undef SPACE
__kernel void b(int x) { }
";
    assert_eq!(read(text).module(&[1], &Form::default(), ABLE).unwrap().text, expected);
    assert_eq!(repaired(text, ABLE).text, text);
}

#[test]
fn what_was_right_is_not_touched_on_any_device() {
    let right = include_str!("../golden/right_as_it_is.cl");
    let text = &right[right.find(HALIDES).unwrap()..];
    assert!(read(text).kernel(0).is_ok());
    let module = repaired(text, Abilities { fp16: false, fp64: false, ..ABLE });
    assert_eq!((&*module.text, module.options, module.repairs), (text, Vec::new(), Vec::new()));
}

#[test]
fn text_that_is_not_halides_or_not_understood_is_not_touched() {
    let faulty = module("float _1 = fmod(_a, _a); _f[0] = _1;");
    assert_ne!(repaired(&faulty, ABLE).text, faulty);
    for text in [faulty.replace("/*OpenCL C", "/*"), faulty.replace("_1;", "_1; return;")] {
        assert_eq!(repaired(&text, ABLE).text, text);
    }
    let left_alone = Source::new(&faulty, Liberty::LeaveAlone);
    assert_eq!(whole(&left_alone, &Form::default(), ABLE).text, faulty);
}

#[test]
fn helpers_go_only_where_the_device_lacks_their_type() {
    let half = "#pragma OPENCL EXTENSION cl_khr_fp16 : enable\ninline half nan_f16() { return 0; }";
    let double = "#pragma OPENCL EXTENSION cl_khr_fp64 : enable\n\
                  inline bool is_nan_f64(double x) {return isnan(x); }";
    let with = |half: &str, double: &str| format!("{HALIDES}{half}\n{double}\n");
    let text = with(half, double);
    assert_eq!(repaired(&text, ABLE).text, text);
    assert_eq!(repaired(&text, Abilities { fp16: false, ..ABLE }).text, with("\n", double));
    let module = repaired(&text, Abilities { fp64: false, ..ABLE });
    assert_eq!(module.text, with(half, "\n"));
    let repair = Repair { kind: RepairKind::UnusableHelpers, kernel: None, count: 1 };
    assert_eq!(module.repairs, [repair]);
}

#[test]
fn strict_float_asks_for_correct_rounding_where_it_matters() {
    let options = |body: &str, abilities| {
        let text = module(&format!("{body} _f[0] = _1;"));
        repaired(&text.replace("opencl*/", "opencl-strict_float*/"), abilities).options
    };
    let correct = ["-cl-fp32-correctly-rounded-divide-sqrt"];
    assert_eq!(options("float4 _0 = _f[0]; float4 _1 = _0 / _0;", ABLE), correct);
    assert_eq!(options("float _1 = sqrt_f32(_a);", ABLE), correct);
    assert!(options("double _0 = _d / _d; float _2 = _0; float _1 = _a * _2;", ABLE).is_empty());
    let unable = Abilities { correct_rounding: false, ..ABLE };
    assert!(options("float _1 = sqrt(_a);", unable).is_empty());
}

#[test]
fn strict_float_keeps_products_apart_from_sums() {
    let text = |target: &str, operator: char| {
        let kernel = module(&format!("float _1 = _a {operator} _a; _f[0] = _1;"));
        kernel.replace("opencl*/", &format!("{target}*/\n#pragma OPENCL FP_CONTRACT ON"))
    };
    let strict = text("opencl-strict_float", '*');
    assert_eq!(repaired(&strict, ABLE).text, strict.replace("CONTRACT ON", "CONTRACT OFF"));
    for other in [text("opencl", '*'), text("opencl-strict_float", '+')] {
        assert_eq!(repaired(&other, ABLE).text, other);
    }
}

#[test]
fn only_an_updated_texture_gets_a_fence_and_a_later_language() {
    let with = |access: &str| {
        let kernel = module("write_imagei(_t, 0, (int4)(1, 0, 0, 0));");
        repaired(&kernel.replace("const double _d", &format!("{access} image1d_t _t")), ABLE)
    };
    let updated = with("__read_write");
    assert!(updated.text.contains("0));atomic_work_item_fence(CLK_IMAGE_MEM_FENCE, "));
    assert_eq!(updated.options, ["-cl-std=CL3.0"]);
    assert!(with("__write_only").repairs.is_empty());
}

#[test]
fn only_accesses_to_buffers_become_unaligned() {
    let text = whole(&read(BLUR), &form("unaligned"), ABLE).text;
    assert!(text.contains(" = *(__global float4_a4 *)((__global float *)m1 + "), "{text}");
    assert!(text.contains("\n *(__global float4_a4 *)((__global float *)m2 + "));
    assert!(text.contains("\n *(__local float4 *)"));
}

#[test]
fn accesses_become_unaligned_in_a_kernel_that_is_not_understood() {
    let kernel = BLUR.replace("\n ((SPACE", "\n if ((_0) < 0) return; else ((SPACE");
    let source = read(&kernel);
    assert_eq!(source.kernel(0).err(), Some(Unsupported::NotUnderstood));
    let text = whole(&source, &form("unaligned"), ABLE).text;
    let (before, after) = text.split_once(kernel.split(" // ").next().unwrap()).unwrap();
    let alias = "typedef float4 __attribute__((aligned(4))) halide_ze_float4_0;";
    assert!(before.contains(&format!("{alias}\n#define float4 halide_ze_float4_0")));
    assert!(after.contains("#undef float4"));
}

#[test]
fn two_kernels_of_one_name_must_not_run() {
    let kernel = |name| format!("__kernel void {name}(__global int *_f) {{ _f[0] = 1; }}\n");
    let source = read(&[HALIDES.into(), kernel("______"), kernel("_g"), kernel("______")].concat());
    let fault = Unsupported::AmbiguousName("______".into());
    assert_eq!([0, 1, 2].map(|at| source.fault(at)), [Some(&fault), None, Some(&fault)]);
}

#[test]
fn kernels_that_differ_only_in_names_have_one_canonical_text() {
    let canonical = |text: &str| read(text).canonical_text(0).unwrap();
    assert_eq!(canonical(BLUR), canonical(&BLUR.replace("_1", "_77").replace("_out", "_blur__3")));
    let (input, output) = (" SPACE const float *restrict _in,\n", " SPACE float *restrict _out,\n");
    let swapped = BLUR.replace(&[input, output].concat(), &[output, input].concat());
    assert_eq!(canonical(BLUR), canonical(&swapped));
    assert_eq!(read(&swapped).canonical_order(0).unwrap(), [1, 0, 5, 2, 3, 4]);
    assert_ne!(canonical(BLUR), canonical(&BLUR.replace("[0],1", "[0],2")));
}
