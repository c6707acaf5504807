/* halide-ze: what the Level Zero runtime adds to HalideRuntime.h.
 *
 * A function that returns int returns 0 or one of Halide's error codes, and reports the cause
 * through halide_error and halide_ze_last_error. Every pointer must be null or valid. Any thread
 * may call any function.
 *
 * cbindgen writes this file from src/ffi/api. To update it: UPDATE_HEADER=1 cargo test --test header
 */

#ifndef HALIDE_ZE_H
#define HALIDE_ZE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct halide_buffer_t;

/**
 * As a device index: the device that the `user_context` runs on.
 */
#define HALIDE_ZE_CURRENT_DEVICE -1

/**
 * Why a call failed. A later release may add causes.
 */
typedef enum halide_ze_cause_t {
  /**
   * No call has failed on this thread.
   */
  HALIDE_ZE_CAUSE_NONE = 0,
  /**
   * A bad argument, or anything else that only the message explains.
   */
  HALIDE_ZE_CAUSE_OTHER = 1,
  /**
   * The Level Zero loader is not installed.
   */
  HALIDE_ZE_CAUSE_NO_LOADER = 2,
  /**
   * This user may not open the GPU's render node.
   */
  HALIDE_ZE_CAUSE_NO_PERMISSION = 3,
  /**
   * No driver offers a device.
   */
  HALIDE_ZE_CAUSE_NO_DRIVER = 4,
  /**
   * The driver's compiler is not installed.
   */
  HALIDE_ZE_CAUSE_NO_COMPILER = 5,
  /**
   * There are devices, but none has the index, the type or the name that was asked for.
   */
  HALIDE_ZE_CAUSE_NO_SUCH_DEVICE = 6,
  /**
   * A kernel does not compile, or does not fit the device.
   */
  HALIDE_ZE_CAUSE_KERNEL = 7,
  HALIDE_ZE_CAUSE_OUT_OF_MEMORY = 8,
  /**
   * The device is lost, or a buffer's only copy was on one that was.
   */
  HALIDE_ZE_CAUSE_DEVICE_LOST = 9,
  /**
   * The driver failed a call for another reason.
   */
  HALIDE_ZE_CAUSE_DRIVER = 10,
  /**
   * This is the child of a fork, and the parent has used the driver.
   */
  HALIDE_ZE_CAUSE_FORKED = 11,
  /**
   * The process is exiting, and the driver has gone.
   */
  HALIDE_ZE_CAUSE_EXITING = 12,
} halide_ze_cause_t;

/**
 * How a buffer's pixels get to the device.
 */
typedef enum halide_ze_placement_t {
  /**
   * Its device side is memory of its own.
   */
  HALIDE_ZE_COPIED,
  /**
   * In place as an input. It shares cache lines with other memory, so once a pipeline has written
   * it, it is copied. Rows that start and end on multiples of 64 bytes avoid that.
   */
  HALIDE_ZE_READ_IN_PLACE,
  /**
   * Its two sides are the same bytes.
   */
  HALIDE_ZE_IN_PLACE,
} halide_ze_placement_t;

typedef struct halide_ze_device_info_t {
  char name[256];
  /**
   * "gpu", "cpu" or "acc", as in HL_OCL_DEVICE_TYPE.
   */
  char kind[4];
  /**
   * What HL_GPU_DEVICE and halide_ze_bind_device call it, or -1 if the settings rule it out.
   */
  int index;
  uint32_t vendor_id;
  uint32_t device_id;
  /**
   * The driver's Level Zero version: the major number in the high 16 bits, then the minor.
   */
  uint32_t api_version;
  uint32_t driver_build;
  uint32_t max_work_group_size;
  uint32_t local_memory_bytes;
  uint64_t memory_bytes;
  /**
   * A larger buffer works too, with kernels that are compiled for it.
   */
  uint64_t max_allocation_bytes;
  bool integrated;
  /**
   * Work goes to immediate lists, not to batches on a queue.
   */
  bool immediate_lists;
  bool copy_engine;
  bool fp16;
  bool fp64;
  bool imports_host_memory;
  bool imports_dma_buf;
  /**
   * Level Zero had no device, so the library opened the OpenCL bridge itself.
   */
  bool fallback;
  uint64_t reserved[8];
} halide_ze_device_info_t;

/**
 * Totals for the process. HL_ZE_STATS=1 prints the same at exit.
 */
typedef struct halide_ze_stats_t {
  /**
   * Of pipelines' kernels. The library's own count as helpers.
   */
  uint64_t launches;
  uint64_t kernels_created;
  /**
   * Device memory, pinned host memory and images.
   */
  uint64_t driver_allocations;
  /**
   * Copies, region copies, image copies and launches of the scatter and gather kernels.
   */
  uint64_t copy_commands;
  uint64_t modules_compiled;
  uint64_t modules_from_cache;
  uint64_t helper_launches;
  uint64_t helper_kernels_created;
  uint64_t helper_modules_compiled;
  uint64_t driver_frees;
  /**
   * Allocations that the pool served.
   */
  uint64_t pool_hits;
  /**
   * In the pool now.
   */
  uint64_t pooled_bytes;
  /**
   * Held from the driver now, with the pool and the staging memory.
   */
  uint64_t allocated_bytes;
  uint64_t peak_allocated_bytes;
  uint64_t bytes_to_device;
  uint64_t bytes_to_host;
  uint64_t bytes_on_device;
  /**
   * Uploads and downloads that had no bytes to move.
   */
  uint64_t zero_copy_transfers;
  uint64_t copy_engine_commands;
  /**
   * Times that the host waited for a device.
   */
  uint64_t host_waits;
  /**
   * Times that one stream was made to wait for another, on the device.
   */
  uint64_t stream_waits;
  uint64_t batches_submitted;
  uint64_t events_created;
  uint64_t lists_created;
  uint64_t contexts_created;
  uint64_t reserved[15];
} halide_ze_stats_t;

/**
 * `level` runs from 1 for an error through 2 for a warning and 3 for information to 5.
 */
typedef void (*halide_ze_log_callback_t)(void *user_data, int level, const char *message);

/**
 * One plane of a dma-buf, as DRM, VA-API and V4L2 describe it.
 */
typedef struct halide_ze_dma_buf_t {
  /**
   * It stays the caller's, who may close it after the import.
   */
  int fd;
  /**
   * The bytes from one row to the next.
   */
  uint32_t pitch;
  /**
   * The plane's first byte.
   */
  uint64_t offset;
  /**
   * The DRM format modifier, which must be 0, DRM_FORMAT_MOD_LINEAR.
   */
  uint64_t modifier;
} halide_ze_dma_buf_t;

/**
 * Level Zero handles, as `void *` so that this header needs none of Level Zero's.
 */
typedef struct halide_ze_native_t {
  /**
   * A ze_driver_handle_t. halide_ze_stream_adopt ignores it.
   */
  void *driver;
  /**
   * A ze_device_handle_t.
   */
  void *device;
  /**
   * A ze_context_handle_t.
   */
  void *context;
  /**
   * An immediate ze_command_list_handle_t that can run kernels. Never a ze_command_queue_handle_t,
   * which SYCL gives for some queues: a driver before API 1.9 cannot be asked which it is, and
   * crashes. With a command queue, leave this null and order the work with events.
   */
  void *list;
  /**
   * The list runs its commands in order. If not, the library puts barriers round its own.
   */
  bool in_order;
} halide_ze_native_t;

/**
 * A sequence of work on one device. 0 is no stream.
 */
typedef uint64_t halide_ze_stream_t;

/**
 * Memory that has been registered. 0 is none.
 */
typedef uint64_t halide_ze_memory_t;

/**
 * An upload or a download in the background. 0 is no transfer.
 */
typedef uint64_t halide_ze_transfer_t;

#ifdef __cplusplus
extern "C" {
#endif // __cplusplus

/**
 * Like malloc, for Halide::Runtime::Buffer's host memory. An integrated GPU uses such a buffer in
 * place, so no bytes are copied, and a pipeline that uses one returns once it has finished with it.
 * On a discrete GPU its transfers are pinned. It starts no device and never reports an error.
 */
void *halide_ze_host_malloc(size_t size);

/**
 * Frees what halide_ze_host_malloc has returned, or null. The buffer's device side may be freed later.
 */
void halide_ze_host_free(void *pointer);

/**
 * Starts a trace in the file at `path`, of the work that is queued from now on. It fails if a trace
 * is running, or if HL_ZE_TRACE is set. A forked child does not inherit the trace.
 */
int halide_ze_trace_start(const char *path);

/**
 * Waits for the work that is queued on every device, and ends the trace, even if that wait fails.
 * `halide-ze profile` sums up the file.
 */
int halide_ze_trace_stop(void);

/**
 * The value in force of each HL_ZE_* setting, as a JSON object to release with free(). It starts no
 * device.
 */
int halide_ze_describe_settings(char **json);

/**
 * What halide_ze_device_info_t leaves out about the current device, as a JSON object to release
 * with free(): whether it has `textures`, and the `libocloc` that would compile for it, or null.
 */
int halide_ze_describe_device(void *user_context, char **json);

/**
 * What would be repaired, split, folded or refused in a pipeline's OpenCL C on the current device,
 * as a JSON array to release with free(). Each entry has a `kind`, a `kernel` or null, and a `text`.
 * It compiles nothing.
 */
int halide_ze_describe_source(void *user_context,
                              const char *source,
                              size_t size,
                              char **json);

/**
 * The cause of the last failure that this library has had on this thread, in any function, Halide's
 * included. A call that succeeds leaves it as it is. Unless `message` is null, it receives the
 * text, which lasts until the thread's next failure. A halide_error handler may call this.
 */
enum halide_ze_cause_t halide_ze_last_error(const char **message);

/**
 * While `quiet` is true, this library's failures on this thread go to halide_ze_last_error and not
 * to halide_error, so the call returns its code. Errors that Halide's own code reports are not
 * affected. It returns the previous value, which starts as false.
 */
bool halide_ze_quiet_errors(bool quiet);

/**
 * The library's version, as "major.minor.patch".
 */
const char *halide_ze_version(void);

/**
 * Whether Halide's GPU work has come to this library. If it is still false after a pipeline has
 * run, another runtime has won the link.
 */
bool halide_ze_is_active(void);

/**
 * Counts the devices that Halide's settings allow. Discrete GPUs come first.
 */
int halide_ze_get_device_count(void *user_context, int *count);

/**
 * Describes a device, by its index or as HALIDE_ZE_CURRENT_DEVICE.
 */
int halide_ze_get_device_info(void *user_context, int device, struct halide_ze_device_info_t *info);

/**
 * Reads the statistics. It starts no device.
 */
int halide_ze_get_stats(struct halide_ze_stats_t *stats);

/**
 * The name of a counter, or null past the last. The counters are those of halide_ze_stats_t and
 * newer ones, as HL_ZE_STATS=1 prints them. A name lasts as long as the process.
 */
const char *halide_ze_get_counter_name(size_t index);

/**
 * Reads a counter by its name. It starts no device.
 */
int halide_ze_get_counter(const char *name, uint64_t *value);

/**
 * Sends the log to `callback` instead of standard error, or back there if it is null. HL_ZE_LOG
 * still sets the level. The callback may run on any thread, must return, and may not use the device.
 */
void halide_ze_set_log_callback(halide_ze_log_callback_t callback,
                                void *user_data);

/**
 * Compiles a pipeline's OpenCL C for the current device into the kernel cache, and fails if the
 * cache cannot be written.
 */
int halide_ze_precompile(void *user_context, const char *source, size_t size);

/**
 * Makes a device, host or shared pointer of the stream's context the buffer's device memory, with no
 * copy. `pointer` is the minimum element; the flags stay as they are. The library never frees it.
 * halide_device_detach_native ends the wrap, and waits for work that the application cannot see.
 */
int halide_ze_wrap_pointer(void *user_context,
                           struct halide_buffer_t *buf,
                           void *pointer);

/**
 * The device address of the buffer's minimum element, valid until the buffer is freed. From now on
 * the buffer stays on its device, and later commands on the stream follow all work on it so far.
 */
int halide_ze_get_pointer(void *user_context, struct halide_buffer_t *buf, void **pointer);

/**
 * Gives a buffer with no memory both sides: the same bytes on an integrated GPU, else pinned host
 * memory and device memory. After a pipeline has used it, the host may touch it only once
 * halide_device_sync has returned for it, or halide_copy_to_host for an output.
 */
int halide_ze_frame_malloc(void *user_context, struct halide_buffer_t *buf);

/**
 * Frees both sides of a frame.
 */
int halide_ze_frame_free(void *user_context, struct halide_buffer_t *buf);

/**
 * Like halide_ze_frame_malloc, for the buffer's own host memory, at any address and with any strides.
 * It is used in place where that is safe, and copied elsewhere; halide_ze_get_placement says which.
 * Call halide_device_free before the memory is freed.
 */
int halide_ze_register_host(void *user_context,
                            struct halide_buffer_t *buf);

/**
 * Makes a plane of a linear dma-buf the device memory of a buffer with no memory, and sets the
 * stride of its dimension 1 from the pitch. halide_device_free ends the import.
 */
int halide_ze_import_dma_buf(void *user_context,
                             struct halide_buffer_t *buf,
                             const struct halide_ze_dma_buf_t *plane);

/**
 * Creates a stream in the application's context, on its list unless that is null. The library never
 * destroys either. Append to the list only while no call on the stream is in progress.
 */
int halide_ze_stream_adopt(void *user_context,
                           const struct halide_ze_native_t *native,
                           halide_ze_stream_t *stream);

/**
 * The handles behind the stream that the `user_context` is bound to, or else behind the calling
 * thread's. They last until that stream is destroyed, or else until halide_device_release.
 */
int halide_ze_get_native(void *user_context, struct halide_ze_native_t *native);

/**
 * Makes the stream wait on the device for a ze_event_handle_t, and with it every later use of `buf`,
 * which may be null. The event must not be reset or destroyed until that work has ended. The
 * command that signals it must have been submitted already, unless the host will signal it.
 */
int halide_ze_wait_event(void *user_context,
                         struct halide_buffer_t *buf,
                         void *event);

/**
 * Signals a ze_event_handle_t after the stream's work so far and all work on `buf`, which may be null.
 */
int halide_ze_signal_event(void *user_context,
                           struct halide_buffer_t *buf,
                           void *event);

/**
 * Says that `size` bytes at `start`, such as a decoder's ring of frames, stay valid until
 * halide_ze_unregister_memory. They are then imported once, so that halide_ze_register_host and
 * halide_device_free of buffers inside them make no driver call. It starts no device.
 */
int halide_ze_register_memory(void *user_context,
                              const void *start,
                              size_t size,
                              halide_ze_memory_t *memory);

/**
 * Ends halide_ze_register_memory. Buffers that are registered inside the memory go on working.
 */
int halide_ze_unregister_memory(void *user_context, halide_ze_memory_t memory);

/**
 * The placement, at this moment, of a buffer that has a device side. A buffer stops being in place
 * when another over the same bytes, or a second device, is used.
 */
int halide_ze_get_placement(void *user_context,
                            struct halide_buffer_t *buf,
                            enum halide_ze_placement_t *answer);

/**
 * Whether pipelines would run on a GPU. It never reports an error: it is false with no device, with
 * settings that rule out every GPU, with only a CPU behind the OpenCL bridge, and in the child of a
 * fork once the parent has used a device or called this. HL_ZE_LOG=info says why.
 */
bool halide_ze_has_gpu(void);

/**
 * Fails unless Level Zero offers a device and nothing is known to be missing for it, whatever the
 * settings choose. After a fallback to the OpenCL bridge, its cause says what to install.
 */
int halide_ze_check_driver(void);

/**
 * From now on, calls with this `user_context` run on the device, from whichever thread they come.
 * Buffers move to the device as they are needed there.
 */
int halide_ze_bind_device(void *user_context, int device);

/**
 * From now on, calls with this `user_context` run on the stream, from whichever thread they come.
 */
int halide_ze_bind_stream(void *user_context, halide_ze_stream_t stream);

/**
 * Ends a binding. If it is to a stream that is busy, this fails and the binding stays.
 */
int halide_ze_unbind(void *user_context);

/**
 * Waits for the work so far on the stream that `user_context` is bound to, if it is bound to one, and
 * ends the binding. The binding ends even if the wait fails.
 */
int halide_ze_end_binding(void *user_context);

/**
 * Creates a stream on a device, which has room for 48.
 */
int halide_ze_stream_create(void *user_context, int device, halide_ze_stream_t *stream);

/**
 * Waits for all work on the stream.
 */
int halide_ze_stream_sync(void *user_context, halide_ze_stream_t stream);

/**
 * Waits for a stream that is not bound, and destroys it. With the last stream in an adopted context,
 * buffers move out of that context, and the application may destroy it.
 */
int halide_ze_stream_destroy(void *user_context,
                             halide_ze_stream_t stream);

/**
 * Under the JIT or the preload, lets an integrated GPU use the buffer in place, if its host memory is
 * from halide_ze_host_malloc. Call it before the buffer has device memory. The structure must stay
 * where it is until halide_ze_untrack_buffer. It starts no device, and a linked program needs neither.
 */
int halide_ze_track_buffer(struct halide_buffer_t *buf);

/**
 * Ends halide_ze_track_buffer. Device memory that the buffer has stays as it is.
 */
void halide_ze_untrack_buffer(struct halide_buffer_t *buf);

/**
 * halide_copy_to_device beside the stream's kernels. Pipelines that use the buffer wait for it on
 * the device. Leave the host memory alone, and alive, until halide_ze_transfer_wait or
 * halide_device_free has returned.
 */
int halide_ze_copy_to_device_async(void *user_context,
                                   struct halide_buffer_t *buf,
                                   halide_ze_transfer_t *transfer);

/**
 * halide_copy_to_host beside the stream's kernels. The buffer stays device-dirty until
 * halide_ze_transfer_wait, so an earlier copy_to_host waits for the pixels. Keep the structure at its
 * address, and its host memory alive, until that wait or halide_device_free has returned. A layout
 * that no region copy can express is downloaded before this returns.
 */
int halide_ze_copy_to_host_async(void *user_context,
                                 struct halide_buffer_t *buf,
                                 halide_ze_transfer_t *transfer);

/**
 * Waits for a transfer and ends its handle. Call it once for each, from any thread.
 */
int halide_ze_transfer_wait(void *user_context, halide_ze_transfer_t transfer);

/**
 * Until the matching halide_ze_tuning_end, HL_ZE_TUNE=auto acts as `now` on all threads: each kernel
 * that matters is tuned at its next launch, which waits. Calls may nest. It starts no device.
 */
int halide_ze_tuning_begin(void);

/**
 * The forms that have won stay in use.
 */
int halide_ze_tuning_end(void);

#ifdef __cplusplus
}  // extern "C"
#endif  // __cplusplus

#endif  /* HALIDE_ZE_H */
