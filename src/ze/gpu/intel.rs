//! What Intel's driver does differently from one generation of GPU, or one release, to the next.
//!
//! Each rule was read in the source of `intel/compute-runtime`; `docs/intel-driver.md` says where.

use super::Gpu;
use ze_sys::{ZE_DEVICE_TYPE_GPU, api_version};

const INTEL: u32 = 0x8086;

// The build numbers of releases.
const RELEASE_22_49: u32 = 25018;
const RELEASE_23_09: u32 = 25812;
const RELEASE_23_13: u32 = 26032;
const RELEASE_24_45: u32 = 31740;
const RELEASE_24_52: u32 = 32149;
const RELEASE_25_22: u32 = 33944;
const RELEASE_25_44: u32 = 36015;
const RELEASE_26_01: u32 = 36711;
const RELEASE_26_22: u32 = 38646;
const RELEASE_26_31: u32 = 39395;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Generation {
    /// Gen8 to Gen11, Broadwell to Elkhart Lake, which Intel now serves from separate packages.
    Legacy,
    /// Tiger, Rocket, Alder and Raptor Lake, and DG1.
    Gen12,
    /// Arc A-series.
    Dg2,
    PonteVecchio,
    /// Meteor and Arrow Lake.
    MeteorLake,
    /// Battlemage, Lunar Lake, and whatever comes later.
    Xe2,
}

impl Generation {
    fn of(pci_id: u32) -> Generation {
        match pci_id >> 8 {
            0x0a | 0x16 | 0x19 | 0x1a | 0x31 | 0x3e | 0x45 | 0x4e | 0x59 | 0x5a | 0x87 | 0x8a
            | 0x98 | 0x9b => Generation::Legacy,
            0x46 | 0x49 | 0x4c | 0x9a | 0xa7 | 0xff => Generation::Gen12,
            0x4f | 0x56 => Generation::Dg2,
            0x0b => Generation::PonteVecchio,
            0x7d | 0xb6 => Generation::MeteorLake,
            _ => Generation::Xe2,
        }
    }
}

impl Gpu {
    pub fn is_intel_gpu(&self) -> bool {
        self.vendor == INTEL && self.kind == ZE_DEVICE_TYPE_GPU
    }

    /// None unless this is an Intel GPU.
    pub fn generation(&self) -> Option<Generation> {
        self.is_intel_gpu().then(|| Generation::of(self.pci_id))
    }

    /// Intel's driver reports 1.3.0 plus its build number, whatever its API version.
    pub fn driver_build(&self) -> u32 {
        self.driver_version & 0xffff
    }

    /// Older drivers accept the in-order flag and ignore it, so only the version can tell.
    pub fn has_in_order_lists(&self) -> bool {
        self.api_version >= api_version(7)
            || (self.api_version == api_version(6) && self.driver_build() >= RELEASE_24_52)
    }

    /// Whether the driver's compiler can emulate the doubles that the GPU lacks.
    pub fn emulates_doubles(&self) -> bool {
        self.generation() == Some(Generation::Dg2) && self.driver_build() >= RELEASE_23_13
    }

    /// Whether OpenCL C must go through libocloc, as far as the version can tell.
    pub fn needs_offline_compiler(&self) -> bool {
        self.is_intel_gpu() && self.driver_build() < RELEASE_25_44
    }

    /// The number that ends the names of the compiler's libraries.
    pub fn compiler_soname_version(&self) -> u32 {
        if self.driver_build() >= RELEASE_24_45 { 2 } else { 1 }
    }

    /// Older drivers map ordinary memory for a region copy as if its rows had no gaps.
    pub fn copies_pitched_host_memory(&self) -> bool {
        !self.is_intel_gpu() || self.driver_build() >= RELEASE_26_01
    }

    /// Whether the driver caches an import of host memory when it is freed, and hands those pages out
    /// as new memory. Memory that the application may free or reuse must then never be imported.
    pub fn keeps_ended_imports(&self) -> bool {
        self.generation() == Some(Generation::Xe2) && self.driver_build() <= RELEASE_26_31
    }

    pub fn imports_application_memory(&self) -> bool {
        self.imports_host_memory && !self.keeps_ended_imports()
    }

    /// Whether a copy to host memory that cannot be pinned ends the process, and does not just fail.
    pub fn aborts_on_unpinnable_memory(&self) -> bool {
        self.is_intel_gpu() && self.driver_build() < RELEASE_22_49
    }

    /// Whether two threads that append to different immediate lists can take the same place in the
    /// heap that those lists share, or abort for want of room in it.
    pub fn races_for_shared_heaps(&self) -> bool {
        matches!(self.generation(), Some(Generation::Dg2 | Generation::PonteVecchio))
            && self.driver_build() < RELEASE_23_09
    }

    /// Whether a kernel may read texels from before a write, even across a barrier. Only the start
    /// of a regular list is sure to empty the texture cache.
    pub fn has_stale_texture_cache(&self) -> bool {
        match self.generation() {
            None => false,
            Some(Generation::Dg2) => self.driver_build() < RELEASE_25_22,
            Some(Generation::Xe2) => self.driver_build() < RELEASE_26_22,
            Some(_) => true,
        }
    }

    /// The largest plain copy from ordinary memory that the driver makes on the CPU. To do so, an
    /// immediate list first waits, inside the append, for all its earlier work.
    pub fn longest_waiting_upload(&self) -> u64 {
        match self.generation() {
            _ if self.integrated => 0,
            Some(Generation::Xe2) => 10 << 20,
            Some(Generation::Dg2 | Generation::PonteVecchio) => 4 << 20,
            _ => 0,
        }
    }

    /// The same for a copy between the device and pinned memory, on a list that has had no barrier.
    pub fn longest_waiting_pinned_copy(&self) -> u64 {
        if self.longest_waiting_upload() > 0 { 64 << 10 } else { 0 }
    }

    /// The same for a copy to ordinary memory, which new drivers stage whatever its size.
    pub fn longest_waiting_download(&self) -> u64 {
        match self.generation() {
            Some(Generation::Xe2) if self.driver_build() >= RELEASE_26_01 => u64::MAX,
            _ if self.longest_waiting_upload() > 0 => 1 << 10,
            _ => 0,
        }
    }
}
