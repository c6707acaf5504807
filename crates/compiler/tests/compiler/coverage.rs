//! Whatever its plan and the launch's size, an optimised form runs each of Halide's items exactly once.

use crate::interpreter::{Argument, positions, run};
use crate::support::{ABLE, HALIDES, form, read, seeded};
use halide_ze_compiler::{Extra, Launch, Mapping, read_back};
use proptest::prelude::*;
use proptest::sample::select;
use serde_json::json;

/// Each item inside the image adds two clamped neighbours to its own element.
fn text(group: [u32; 3], barrier: &str) -> String {
    let position = |(axis, name): (usize, char)| {
        format!(
            "int _group_{name} = get_group_id({axis}); int _thread_{name} = get_local_id({axis});
             int _first_{name} = _group_{name} * {}; int _{name} = _first_{name} + _thread_{name};",
            group[axis]
        )
    };
    format!(
        "{HALIDES}__kernel void _k(__global const int *restrict _in, __global int *restrict _out,
         const int _width, const int _height, __local int16* __shared) {{ {}
         int _plane = _z * _height; int _row = _plane + _y; int _start = _row * _width;
         int _own = _start + _x; int _next = _x + 1; int _last = _width - 1;
         int _right = min(_next, _last); int _beside = _start + _right; {barrier}
         bool _is_inside = _x < _width;
         if (_is_inside) {{
          int _earlier = _y - 1; int _up = max(_earlier, 0); int _upper_row = _plane + _up;
          int _upper_start = _upper_row * _width; int _above = _upper_start + _x;
          int _a = _in[_beside]; int _b = _in[_above]; int _old = _out[_own];
          int _sum = _a + _b; int _new = _old + _sum; _out[_own] = _new; }} }}",
        String::from_iter("xyz".chars().enumerate().map(position))
    )
}

#[derive(Clone, Copy, Debug)]
enum Layout {
    Tile,
    Groups,
    Regrouped,
    Coarsened,
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn any_form_runs_each_item_once(
        groups in [1..14u32, 1..7u32, 1..4u32],
        group in [1..10u32, 1..5u32, 1..3u32],
        beyond_the_image in select(&[0, 0, 1, 5][..]),
        layout in select(&[Layout::Tile, Layout::Tile, Layout::Groups, Layout::Regrouped, Layout::Coarsened][..]),
        blocks in [select(&[1, 3, 200][..]), select(&[1, 2, 50][..]), select(&[1, 2, 10][..])],
        cpu_lanes in select(&[1, 2, 2, 4, 16][..]),
        lane_axis in select(&[0, 0, 0, 1, 2][..]),
        together in [select(&[1, 1, 2, 4][..]), select(&[1, 2, 4][..]), select(&[1, 1, 3][..])],
        edges in select(&["Lanes", "OneByOne"][..]),
        packing in select(&["ByItem", "ByPixel"][..]),
        knowledge in select(&["Group", "Sizes", "Sizes"][..]),
    ) {
        let is_for_a_cpu = matches!(layout, Layout::Tile | Layout::Groups);
        let (lanes, packing) = if is_for_a_cpu { (cpu_lanes, packing) } else { (1, "ByItem") };
        let tile = [0, 1, 2]
            .map(|axis| blocks[axis] * together[axis] * if axis == lane_axis { lanes } else { 1 });
        let barrier = "barrier(CLK_LOCAL_MEM_FENCE);";
        let (layout, barrier) = match layout {
            Layout::Tile => (json!({"Tile": tile}), ""),
            Layout::Groups => (json!({"Groups": blocks[0]}), barrier),
            Layout::Regrouped => (json!({"Regrouped": [8, 2, 1]}), ""),
            Layout::Coarsened => (json!("Coarsened"), barrier),
        };
        let [items_in_a_row, height, depth] = [0, 1, 2].map(|axis| groups[axis] * group[axis]);
        let width = items_in_a_row.saturating_sub(beyond_the_image).max(1);
        let launch = Launch { groups, group, local_bytes: 1, ints: vec![width as i32, height as i32] };
        let plan = json!({
            "layout": layout, "lanes": lanes, "lane_axis": lane_axis, "together": together,
            "unrolling": 160, "edges": edges, "packing": packing,
        });
        let form = form(&json!({"plan": plan, "sample": launch, "knowledge": knowledge}).to_string());
        let Mapping::Tuned(tuning) = &form.mapping else { unreachable!() };
        let module = read(&text(group, barrier)).module(&[0], &form, ABLE).unwrap();

        let input = |[x, y, z]: [u32; 3]| i64::from(1 + x + 200 * y + 10_000 * z);
        let image = || positions([width, height, depth]);
        let mut arguments = vec![
            Argument::Buffer(image().map(input).collect()),
            Argument::Buffer(image().map(|_| 0).collect()),
            Argument::Int(width.into()),
            Argument::Int(height.into()),
            Argument::Buffer(Vec::new()),
        ];
        arguments.extend(module.extras.iter().map(|extra| match extra {
            Extra::GroupCount(axis) => Argument::Int(groups[*axis].into()),
            other => panic!("the form takes {other:?}"),
        }));
        let kernel = read_back(&module.text).unwrap().remove(0);
        let output = run(&kernel, tuning.device_grid(&launch), arguments).remove(1);
        let wrong = image().zip(output).find(|&([x, y, z], value)| {
            value != input([(x + 1).min(width - 1), y, z]) + input([x, y.saturating_sub(1), z])
        });
        prop_assert_eq!(wrong, None, "{}", module.text);
    }
}
