//! `halide-ze devices`.

use crate::library::{self, Device, text};
use crate::report::{Report, say};
use anyhow::Result;
use serde_json::{Value, json};

fn driver(device: &Device) -> String {
    format!(
        "Level Zero {}.{}, build {}",
        device.api_version >> 16,
        device.api_version & 0xffff,
        device.driver_build
    )
}

/// Describes the device on one line.
pub fn summary(device: &Device) -> String {
    format!("{}, {}", text(&device.name), driver(device))
}

pub fn as_json(device: &Device, chosen: bool) -> Value {
    json!({
        "index": device.index, "chosen": chosen, "name": text(&device.name), "type": text(&device.kind),
        "vendor_id": device.vendor_id, "device_id": device.device_id, "driver": driver(device),
        "fallback": device.fallback, "integrated": device.integrated,
        "submission": if device.immediate_lists { "immediate" } else { "batched" },
        "memory_bytes": device.memory_bytes, "max_allocation_bytes": device.max_allocation_bytes,
        "max_work_group_size": device.max_work_group_size,
        "local_memory_bytes": device.local_memory_bytes, "copy_engine": device.copy_engine,
        "fp16": device.fp16, "fp64": device.fp64,
        "imports_host_memory": device.imports_host_memory, "imports_dma_buf": device.imports_dma_buf,
    })
}

fn as_text(device: &Device, chosen: bool) -> String {
    let features = [
        (device.fp16, "fp16"),
        (device.fp64, "fp64"),
        (device.copy_engine, "copy engine"),
        (device.imports_host_memory, "host memory import"),
        (device.imports_dma_buf, "dma-buf import"),
    ];
    let features: Vec<_> = features.iter().filter(|(has, _)| *has).map(|(_, name)| *name).collect();
    format!(
        "{}: {}{}\n   type      {} {}, PCI id {:04x}:{:04x}\n   driver    {}, {} lists\n   \
         memory    {} MiB, up to {} MiB in a buffer with ordinary kernels\n   \
         groups    up to {} items and {} KiB of local memory\n   features  {}\n",
        device.index,
        text(&device.name),
        if chosen { "  [chosen]" } else { "" },
        if device.integrated { "integrated" } else { "discrete" },
        text(&device.kind),
        device.vendor_id,
        device.device_id,
        driver(device),
        if device.immediate_lists { "immediate" } else { "batched" },
        device.memory_bytes >> 20,
        device.max_allocation_bytes >> 20,
        device.max_work_group_size,
        device.local_memory_bytes >> 10,
        features.join(", "),
    )
}

pub fn report() -> Result<Report> {
    // People run this command to fix a bad HL_GPU_DEVICE, so that error must not hide the list.
    let chosen = library::chosen_device().map(|device| device.index);
    let devices = library::devices()?;
    library::print_warnings();
    let chosen = chosen.inspect_err(|error| say(error)).ok();
    let each = || devices.iter().map(|device| (device, Some(device.index) == chosen));
    let mut text: String = each().map(|(device, chosen)| as_text(device, chosen)).collect();
    if devices.iter().any(|device| !device.fallback) {
        text += "With HL_ZE_DRIVER=bridge, the same index picks the same GPU through its OpenCL driver.\n";
    }
    Ok(Report {
        text,
        json: json!({"chosen": chosen, "devices": each().map(|(d, chosen)| as_json(d, chosen)).collect::<Vec<_>>()}),
        success: chosen.is_some(),
    })
}
