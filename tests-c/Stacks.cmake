# One suite on every stack, with both ways to submit. Each test's label is its stack.

set(suite pipelines textures copies large crops runtimes generic errors threads lifetimes streams)
set(intel22 "${HALIDE_ZE_TOOLS}/intel-22/usr/lib/x86_64-linux-gnu")
set(pocl_environment OCL_ICD_VENDORS=/etc/OpenCL/vendors/pocl.icd "POCL_CACHE_DIR=${CMAKE_CURRENT_BINARY_DIR}/pocl-cache")
set(bridge "ZE_ENABLE_ALT_DRIVERS=${HALIDE_ZE_BRIDGE}")
set(strict "ZE_ENABLE_ALT_DRIVERS=${test_bridge}" HL_ZE_BRIDGE_STRICT=1)
set(validation ZE_ENABLE_VALIDATION_LAYER=1 ZE_ENABLE_PARAMETER_VALIDATION=1)

# Adds a test of the current `stack`, started through `launcher`.
function(stack_test name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "PROGRAM" "CASES;WITH;FORBID")
  if(NOT arg_PROGRAM)
    set(arg_PROGRAM conformance)
  endif()
  add_test(NAME ${stack}.${name} COMMAND ${launcher} $<TARGET_FILE:${arg_PROGRAM}> ${arg_CASES})
  set_tests_properties(${stack}.${name} PROPERTIES LABELS ${stack} TIMEOUT 900
    ENVIRONMENT "HL_ZE_FALLBACK=0;HL_ZE_CACHE_MB=0;${arg_WITH}"
    FAIL_REGULAR_EXPRESSION "violation;panicked;${arg_FORBID}")
endfunction()

# The whole suite on one device, and the cases for two where TWO says how to get a second.
function(run_suite name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "FORBID" "WITH;TWO")
  foreach(way immediate batched)
    set(with ${arg_WITH} HL_ZE_SUBMIT=${way})
    stack_test(${name}.${way} CASES ${suite} WITH ${with} FORBID ${arg_FORBID})
    stack_test(${name}.${way}.interop PROGRAM interop WITH ${with})
    if(arg_TWO)
      stack_test(${name}.${way}.devices CASES table devices WITH ${with} ${arg_TWO})
    else()
      stack_test(${name}.${way}.table CASES table WITH ${with})
    endif()
  endforeach()
endfunction()

foreach(stack IN LISTS HALIDE_ZE_STACKS)
  set(launcher)
  if(stack STREQUAL "pocl")
    set(on_bridge ${pocl_environment} ${bridge})
    set(on_strict ${pocl_environment} ${strict})
    set(cached "HL_ZE_CACHE_DIR=${CMAKE_CURRENT_BINARY_DIR}/kernel-cache" HL_ZE_CACHE_MB=64)
    run_suite(bridge WITH ${on_bridge} TWO "POCL_DEVICES=pthread pthread")
    run_suite(discrete WITH ${on_strict} HL_ZE_BRIDGE_POSE=discrete HL_ZE_COPY_THREADS=3
              TWO HL_ZE_BRIDGE_POSE=discrete,integrated)
    run_suite(old WITH ${on_strict} HL_ZE_BRIDGE_POSE=integrated+old)
    stack_test(under_halides_generic_layer PROGRAM conformance_under_halide WITH ${on_strict}
               CASES pipelines textures_in copies crops runtimes lifetimes table streams)
    stack_test(no_staging CASES pipelines_may copies WITH ${on_strict} HL_ZE_STAGING_MB=0)
    stack_test(dirty_flags CASES dirty WITH ${on_bridge} HL_ZE_CHECK=1)
    stack_test(long_compile CASES a_long_compile WITH ${on_bridge})
    stack_test(pool_cap CASES pool_is WITH ${on_strict} HL_ZE_POOL_MB=4)
    stack_test(full_device CASES pool_gives WITH ${on_strict} HL_ZE_POOL_MB=64 HL_ZE_BRIDGE_POSE=discrete+mib=64)
    foreach(way immediate batched)
      set(with ${on_strict} ${cached} HL_ZE_SUBMIT=${way})
      stack_test(stress.${way} CASES stress WITH ${with} HL_ZE_BRIDGE_POSE=discrete,integrated)
      stack_test(out_of_memory.${way} CASES faults_out WITH ${with} HL_ZE_BRIDGE_POSE=discrete)
      stack_test(lost_device.${way} CASES faults_lost lost_pixels WITH ${with} HL_ZE_BRIDGE_POSE=discrete)
    endforeach()
  elseif(stack STREQUAL "intel-cpu")
    # The validation layer refuses source, so every module here is libocloc's SPIR-V for Skylake.
    run_suite(spirv FORBID "LEAK =" WITH ${validation} ZEL_ENABLE_BASIC_LEAK_CHECKER=1 TEST_KNOWS_CONTEXTS=1
      "ZE_ENABLE_ALT_DRIVERS=${test_bridge}" HL_ZE_BRIDGE_POSE=integrated+nosource+pci=1912
      "LD_LIBRARY_PATH=${HALIDE_ZE_TOOLS}/conda/lib:${intel22}"
      "OCL_ICD_VENDORS=${HALIDE_ZE_TOOLS}/conda/etc/OpenCL/vendors")
  elseif(stack STREQUAL "intel-22")
    # Receiver 1 writes commands to a file. Never use 2 or 4, which open a socket to a simulator.
    set(simulated TEST_SIMULATED=1 "LD_LIBRARY_PATH=${intel22}" ${validation}
        NEOReadDebugKeys=1 SetCommandStreamReceiver=1 AUBDumpCaptureFileName=/dev/null)
    run_suite(tgllp WITH ${simulated} ProductFamilyOverride=tgllp TWO CreateMultipleRootDevices=2)
    run_suite(dg2 WITH ${simulated} ProductFamilyOverride=dg2 HardwareInfoOverride=1x4x16)
  elseif(stack STREQUAL "intel-current")
    set(libraries "${HALIDE_ZE_TOOLS}/intel-current/usr/lib/x86_64-linux-gnu")
    set(launcher "${libraries}/ld-linux-x86-64.so.2" --library-path "${libraries}")
    # The simulation cannot have the driver's global heaps. Without them, the driver aborts on an
    # image in an immediate list that shares its heaps, so that sharing is turned off too.
    foreach(product bmg lnl mtl)
      run_suite(${product} WITH TEST_SIMULATED=1 "ZE_ENABLE_ALT_DRIVERS=${libraries}/libze_intel_gpu.so.1"
        NEOReadDebugKeys=1 SetCommandStreamReceiver=5 UseAubStream=0 HardwareInfoOverride=1x4x8
        UseExternalAllocatorForSshAndDsh=0 ProductFamilyOverride=${product} NEO_CACHE_PERSISTENT=0
        EnableImmediateCmdListHeapSharing=0)
    endforeach()
  elseif(stack STREQUAL "hardware")
    run_suite(gpu)
    stack_test(stress CASES stress)
  else()
    message(FATAL_ERROR "HALIDE_ZE_STACKS names the unknown stack '${stack}'")
  endif()
endforeach()
