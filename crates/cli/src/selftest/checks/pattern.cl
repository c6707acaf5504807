// Kernels write and check the device's side of each copy, so that no copy vouches for itself.
// pattern.rs has the same pattern for the host.

#define PERIOD 65521
#define BYTES_PER_ITEM 256

inline uchar pattern(uint phase, uint seed) {
    uint mixed = (phase + seed * PERIOD) * 2654435761u;
    return ((mixed ^ (mixed >> 15)) * 2246822519u) >> 24;
}

inline uint next(uint phase) {
    return phase + 1 == PERIOD ? 0 : phase + 1;
}

// The tally is: the bytes seen, and the wrong ones among them.
inline void add_to(__global uint *tally, uint seen, uint wrong) {
    atomic_add(tally, seen);
    if (wrong > 0) {
        atomic_add(tally + 1, wrong);
    }
}

__kernel void fill(__global uchar *bytes, const long size, const uint seed, __local int16 *__shared) {
    long start = (long)get_global_id(0) * BYTES_PER_ITEM;
    long end = min(start + BYTES_PER_ITEM, size);
    uint phase = start % PERIOD;
    for (long at = start; at < end; at++) {
        bytes[at] = pattern(phase, seed);
        phase = next(phase);
    }
}

__kernel void check_all(__global const uchar *bytes, __global uint *tally, const long size,
                        const uint seed, __local int16 *__shared) {
    long start = (long)get_global_id(0) * BYTES_PER_ITEM;
    long end = min(start + BYTES_PER_ITEM, size);
    uint phase = start % PERIOD;
    uint seen = 0;
    uint wrong = 0;
    for (long at = start; at < end; at++) {
        wrong += bytes[at] != pattern(phase, seed);
        seen++;
        phase = next(phase);
    }
    add_to(tally, seen, wrong);
}

// Checks that the box holds the source's pattern, and puts the background back in its place.
__kernel void check_and_erase(__global uchar *bytes, __global uint *tally,
                              const long to, const long to_x, const long to_y, const long to_z,
                              const long from, const long from_x, const long from_y, const long from_z,
                              const uint width, const uint height, const uint depth,
                              const uint seed, const uint background, __local int16 *__shared) {
    uint items_in_row = (width + BYTES_PER_ITEM - 1) / BYTES_PER_ITEM;
    uint row = get_global_id(0) / items_in_row;
    uint start = get_global_id(0) % items_in_row * BYTES_PER_ITEM;
    uint end = row < height * depth ? min(start + BYTES_PER_ITEM, width) : start;
    long y = row % height;
    long z = row / height;
    uint wrong = 0;
    for (long x = start; x < end; x++) {
        ulong at = to + x * to_x + y * to_y + z * to_z;
        ulong source = from + x * from_x + y * from_y + z * from_z;
        wrong += bytes[at] != pattern(source % PERIOD, seed);
        bytes[at] = pattern(at % PERIOD, background);
    }
    add_to(tally, end - start, wrong);
}
