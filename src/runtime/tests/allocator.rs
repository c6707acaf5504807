//! Buffers in the allocator's memory give the answers of separate memories, through whole calls.

use super::application::{Application, SALT};
use super::rig::*;
use crate::runtime::buffer::{self, host_allocator};
use crate::ze::fake::{Kind, Pose};

#[test]
fn an_input_may_be_rewritten_and_freed_as_soon_as_the_call_returns() {
    for pose in [Pose::Integrated, Pose::Discrete] {
        let rig = Rig::lazy(pose);
        let application = Application::new(&rig);
        let run_frame = |frame| {
            let [input, output] = [frame, 20].map(|first| application.malloc(ramp(first)));
            let [src, dst] = [input, output].map(|address| application.to_device(address));
            application.call(src, dst);
            rig.fake.poke(input, &ramp(100));
            assert!(host_allocator::free(input));
            buffer::free(src).unwrap();
            assert_eq!(application.to_host(dst, output), mixed(ramp(frame), ramp(20), SALT));
            assert!(host_allocator::free(output));
            buffer::free(dst).unwrap();
        };
        run_frame(0);
        let allocations = rig.fake.calls("zeMemAlloc");
        (1..10).for_each(run_frame);
        let appended = rig.fake.calls("zeCommandListAppendMemoryCopy");
        assert_eq!(appended == 0, pose == Pose::Integrated);
        assert_eq!(rig.fake.calls("zeMemAlloc"), allocations);
    }
}

/// An output is host-dirty too, once it has been filled.
#[test]
fn a_kernel_does_not_read_what_it_writes_to_another_buffer_over_the_same_memory() {
    let rig = Rig::lazy(Pose::Integrated);
    let application = Application::new(&rig);
    let address = application.malloc(ramp(1));
    let [src, dst] = [address; 2].map(|address| application.to_device(address));
    application.call(src, dst);
    let pixels = application.to_host(dst, address);
    assert!(host_allocator::free(address));
    [src, dst].into_iter().try_for_each(buffer::free).unwrap();
    assert_eq!(pixels, mixed(ramp(1), ramp(1), SALT));
}

#[test]
fn a_launch_outlives_the_removal_of_its_program() {
    let rig = Rig::lazy(Pose::Discrete);
    let application = Application::new(&rig);
    let [input, output] = [1, 20].map(|first| application.malloc(ramp(first)));
    let [src, dst] = [input, output].map(|address| application.to_device(address));
    application.call(src, dst);
    rig.device.modules.remove(&application.program);
    assert!(rig.fake.is_busy());
    assert_eq!(application.to_host(dst, output), mixed(ramp(1), ramp(20), SALT));
    assert!([input, output].into_iter().all(host_allocator::free));
    [src, dst].into_iter().try_for_each(buffer::free).unwrap();
    rig.device.release(|_| true);
    assert_eq!(rig.fake.live(Kind::Module), 1);
}

#[test]
fn a_call_waits_for_its_task_that_another_caller_has_run() {
    let rig = Rig::lazy(Pose::Integrated);
    let owner = Application::new(&rig);
    let other = Application::on_stream(&rig, 1);
    let [input, output] = [1, 20].map(|first| owner.malloc(ramp(first)));
    let [src, dst] = [input, output].map(|address| owner.to_device(address));
    owner.call_with_help(&other, [src, dst], || rig.fake.poke(input, &ramp(100)));
    assert_eq!(owner.to_host(dst, output), mixed(ramp(1), ramp(20), SALT));
    assert!([input, output].into_iter().all(host_allocator::free));
    [src, dst].into_iter().try_for_each(buffer::free).unwrap();
}
