// Gather and scatter. One work-item moves one unit; offsets and strides count units.

// Spelled out lane by lane, since indexing a vector by a variable would put it in private memory.
#define STEP(lane, number)                      \
    if (rank > number) {                        \
        uint outer = rest / extent.s##lane;     \
        long at = rest - outer * extent.s##lane; \
        from += at * src_stride.s##lane;        \
        to += at * dst_stride.s##lane;          \
        rest = outer;                           \
    }

#define BODY                                                                      \
    if (get_global_id(0) >= count) return;                                        \
    uint rest = (uint)get_global_id(0) / run;                                     \
    long within = (uint)get_global_id(0) - rest * run;                            \
    long from = src_start + within, to = dst_start + within;                      \
    STEP(0, 0) STEP(1, 1) STEP(2, 2) STEP(3, 3) STEP(4, 4) STEP(5, 5) STEP(6, 6)  \
    STEP(7, 7) STEP(8, 8) STEP(9, 9) STEP(a, 10) STEP(b, 11) STEP(c, 12)          \
    STEP(d, 13) STEP(e, 14) STEP(f, 15)                                           \
    dst[to] = src[from];
