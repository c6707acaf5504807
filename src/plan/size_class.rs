//! The sizes in which the pool keeps memory.

/// Rounds up by at most a quarter, so that similar buffers share blocks, but never across `limit`.
pub fn round_up(bytes: u64, limit: u64) -> u64 {
    let bytes = bytes.max(256);
    let step = (1 << (bytes.ilog2() - 2)).min(32 << 20);
    let rounded = bytes.next_multiple_of(step);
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
        let class = round_up(bytes, limit);
        proptest::prop_assert!(bytes <= class && class <= bytes + bytes / 4);
        proptest::prop_assert_eq!(class <= limit, bytes <= limit);
    }
}
