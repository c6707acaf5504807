//! The sizes in which the pool keeps memory.

/// How much larger than its buffer a block may be. A coarse class lets more buffers share a block.
#[derive(Clone, Copy, PartialEq)]
pub enum Grain {
    /// A block is at most a quarter larger.
    Coarse,
    /// A block is at most a quarter larger up to 64 KiB, and a thirty-second beyond that.
    Fine,
}

/// Rounds up, so that similar buffers share blocks, but never across `limit`.
pub fn round_up(bytes: u64, grain: Grain, limit: u64) -> u64 {
    let bytes = bytes.max(256);
    let quarter = 1 << (bytes.ilog2() - 2);
    let step = match grain {
        Grain::Coarse => quarter,
        Grain::Fine => quarter.min(64 << 10).max(quarter / 8),
    };
    let rounded = bytes.next_multiple_of(step.min(32 << 20));
    if bytes <= limit { rounded.min(limit) } else { rounded }
}

#[cfg(test)]
proptest::proptest! {
    #![proptest_config(proptest::test_runner::Config {
        rng_seed: proptest::test_runner::RngSeed::Fixed(7),
        failure_persistence: None,
        cases: 1500,
        ..Default::default()
    })]

    #[test]
    fn size_classes_waste_little_and_respect_the_limit(bytes in 256..1u64 << 34, limit in 1..1u64 << 34) {
        let class = round_up(bytes, Grain::Coarse, limit);
        let fine = round_up(bytes, Grain::Fine, limit);
        proptest::prop_assert!(bytes <= fine && fine <= class.min(bytes + (bytes / 32).max(64 << 10)));
        proptest::prop_assert!(bytes <= class && class <= bytes + bytes / 4);
        proptest::prop_assert_eq!(class <= limit, bytes <= limit);
    }
}
