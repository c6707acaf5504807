# One suite on every stack, with each way to submit. Each test's label is its stack.
# Cases are chosen by what they say that they need, so a new one runs with no edit here.

set(one_device "--test-suite-exclude=*=*,*two_devices*")
# The tuner starts by the clock, which would make the cases' counts depend on the machine's load.
set(defaults HL_ZE_TUNE=off HL_ZE_FALLBACK=0 HL_ZE_CACHE_MB=0 "HL_ZE_CACHE_DIR=${CMAKE_CURRENT_BINARY_DIR}/kernel-cache")
set(forbidden violation panicked)
# Intel's compiler keeps no cache, and is most of a run's time. With ours, a stack compiles each module once.
set(cached HL_ZE_CACHE_MB=256)
set(intel22 "${HALIDE_ZE_TOOLS}/intel-22/usr/lib/x86_64-linux-gnu")
set(pocl_environment OCL_ICD_VENDORS=/etc/OpenCL/vendors/pocl.icd "POCL_CACHE_DIR=${CMAKE_CURRENT_BINARY_DIR}/pocl-cache")
set(bridge "ZE_ENABLE_ALT_DRIVERS=${HALIDE_ZE_BRIDGE}")
set(strict "ZE_ENABLE_ALT_DRIVERS=${test_bridge}" HL_ZE_BRIDGE_STRICT=1)
set(validation ZE_ENABLE_VALIDATION_LAYER=1 ZE_ENABLE_PARAMETER_VALIDATION=1)
# From Xe2 on, Intel's driver keeps and pools freed memory. A simulation does so only if it is asked to.
file(STRINGS intel/xe2-memory.env memory_of_bmg)
set(memory_of_lnl ${memory_of_bmg} ExperimentalEnableSharedAllocationCache=8)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS intel/xe2-memory.env)

# Adds a test of the current `stack`, started through `launcher`.
function(stack_test name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "PROGRAM" "CASES;WITH;FORBID")
  if(NOT arg_PROGRAM)
    set(arg_PROGRAM conformance)
  endif()
  add_test(NAME ${stack}.${name} COMMAND ${launcher} $<TARGET_FILE:${arg_PROGRAM}> ${arg_CASES})
  set_tests_properties(${stack}.${name} PROPERTIES LABELS ${stack} TIMEOUT 900
    ENVIRONMENT "${defaults};${arg_WITH}"
    FAIL_REGULAR_EXPRESSION "${forbidden};${arg_FORBID}")
endfunction()

# The whole suite on one device, and the cases for two where TWO says how to get a second.
# CL_FRONT adds the cases that also suit the cl* front. WAYS are values of HL_ZE_SUBMIT.
function(run_suite name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "CL_FRONT" "FORBID" "WAYS;WITH;TWO")
  foreach(way IN LISTS arg_WAYS)
    set(with ${arg_WITH} HL_ZE_SUBMIT=${way})
    stack_test(${name}.${way} CASES ${one_device},*table* WITH ${with} FORBID ${arg_FORBID})
    if(arg_CL_FRONT)
      stack_test(${name}.${way}.cl PROGRAM conformance_on_cl CASES --test-suite=*both_fronts* ${one_device} WITH ${with})
    endif()
    if(arg_TWO)
      stack_test(${name}.${way}.devices CASES --test-suite=*table*,*two_devices* --test-suite-exclude=*=*
                 WITH ${with} ${arg_TWO})
    else()
      stack_test(${name}.${way}.table CASES --test-suite=*table* ${one_device} WITH ${with})
    endif()
  endforeach()
endfunction()

# The suite on one of Intel's simulated devices, with the test bridge's checks between the loader and DRIVER.
# They then judge the calls that the library makes for that driver's real version and limits.
function(check_rules product driver)
  cmake_parse_arguments(PARSE_ARGV 2 arg "" "" "WAYS;WITH")
  foreach(way IN LISTS arg_WAYS)
    stack_test(${product}.${way}.rules CASES ${one_device},*table*
               WITH ${arg_WITH} ${strict} "HL_ZE_BRIDGE_WRAPS=${driver}" HL_ZE_SUBMIT=${way})
  endforeach()
endfunction()

include(intel/Intel.cmake)

foreach(stack IN LISTS HALIDE_ZE_STACKS)
  set(launcher)
  if(stack STREQUAL "pocl")
    set(on_bridge ${pocl_environment} ${bridge})
    set(on_strict ${pocl_environment} ${strict})
    run_suite(bridge WAYS immediate batched WITH ${on_bridge} TWO "POCL_DEVICES=pthread pthread")
    run_suite(discrete CL_FRONT WAYS immediate batched
              WITH ${on_strict} HL_ZE_BRIDGE_POSE=discrete HL_ZE_COPY_THREADS=3
              TWO HL_ZE_BRIDGE_POSE=discrete,integrated)
    run_suite(old WAYS immediate batched WITH ${on_strict} HL_ZE_BRIDGE_POSE=integrated+old)
    stack_test(under_halides_generic_layer PROGRAM conformance_under_halide WITH ${on_strict}
               CASES ${one_device},*our_generic_layer*)
    stack_test(safe CASES ${one_device},*unless_safe* WITH ${on_strict} HL_ZE_BRIDGE_POSE=discrete HL_ZE_SAFE=1)
    stack_test(check CASES ${one_device} WITH ${on_strict} HL_ZE_CHECK=1)
    # As on NVIDIA's OpenCL, kernels cannot reach the host's memory.
    stack_test(coarse CASES ${one_device} WITH ${on_strict} HL_ZE_BRIDGE_POSE=discrete+coarse)
    stack_test(no_staging CASES pipelines_may copies ${one_device} WITH ${on_strict} HL_ZE_STAGING_MB=0)

    set(each_case "${CMAKE_CURRENT_BINARY_DIR}/each_case.cmake")
    file(GENERATE OUTPUT "${each_case}" CONTENT "include(\"${CMAKE_CURRENT_LIST_DIR}/Discover.cmake\")
      discover_cases(\"$<TARGET_FILE:conformance>\" \"$<TARGET_FILE:conformance_on_cl>\"
                     \"${defaults};${on_strict}\" \"${forbidden}\")")
    set_property(DIRECTORY APPEND PROPERTY TEST_INCLUDE_FILES "${each_case}")
  elseif(stack STREQUAL "intel-cpu")
    # The validation layer refuses source, so every module here is libocloc's SPIR-V for Skylake.
    run_suite(spirv WAYS immediate batched FORBID "LEAK ="
      WITH ${cached} ${validation} ZEL_ENABLE_BASIC_LEAK_CHECKER=1 TEST_KNOWS_CONTEXTS=1
      "ZE_ENABLE_ALT_DRIVERS=${test_bridge}" HL_ZE_BRIDGE_POSE=integrated+nosource+pci=1912
      "LD_LIBRARY_PATH=${HALIDE_ZE_TOOLS}/conda/lib:${intel22}"
      "OCL_ICD_VENDORS=${HALIDE_ZE_TOOLS}/conda/etc/OpenCL/vendors")
  elseif(stack STREQUAL "intel-22")
    # Receiver 1 writes commands to a file. Never use 2 or 4, which open a socket to a simulator.
    set(simulated TEST_SIMULATED=1 ${cached} "LD_LIBRARY_PATH=${intel22}" ${validation}
        NEOReadDebugKeys=1 SetCommandStreamReceiver=1 AUBDumpCaptureFileName=/dev/null)
    run_suite(tgllp CL_FRONT WAYS immediate batched WITH ${simulated} ProductFamilyOverride=tgllp
              TWO CreateMultipleRootDevices=2)
    # The library knows the driver's faults by the PCI id, which a simulated DG2 otherwise gives as 0.
    set(as_dg2 ProductFamilyOverride=dg2 HardwareInfoOverride=1x4x16 ForceDeviceId=0x56a0)
    run_suite(dg2 WAYS immediate batched WITH ${simulated} ${as_dg2})
    set(driver "${intel22}/libze_intel_gpu.so.1")
    check_rules(tgllp "${driver}" WAYS batched WITH ${simulated} ProductFamilyOverride=tgllp)
    check_rules(dg2 "${driver}" WAYS immediate WITH ${simulated} ${as_dg2})
    # Tiger Lake's driver hides the copy engine unless it is asked.
    check_encoding(tgllp ${simulated} ProductFamilyOverride=tgllp EnableBlitterOperationsSupport=1)
    check_encoding(dg2 ${simulated} ${as_dg2})
    stack_script(groups intel/test_kernels.py::test_groups_of_1024_are_accepted ${simulated})
    stack_script(doubles intel/test_kernels.py::test_only_the_double_kernel_fails_on_tiger_lake ${simulated})
    stack_script(compiler intel/test_compiler.py ${simulated} ${pocl_environment})
    stack_test(bridge_knows_the_gpu PROGRAM rule_keeper CASES identity FORBID "UUID 0000"
               WITH ${simulated} ZE_ENABLE_VALIDATION_LAYER=0 ProductFamilyOverride=tgllp ${bridge}
                    "OCL_ICD_VENDORS=${intel22}/intel-opencl/libigdrcl.so")
  elseif(stack STREQUAL "intel-current")
    set(libraries "${HALIDE_ZE_TOOLS}/intel-current/usr/lib/x86_64-linux-gnu")
    set(launcher "${libraries}/ld-linux-x86-64.so.2" --library-path "${libraries}")
    # The simulation cannot have the driver's global heaps. Without them, the driver aborts on an
    # image in an immediate list that shares its heaps, so that sharing is turned off too.
    set(simulated TEST_SIMULATED=1 ${cached} "ZE_ENABLE_ALT_DRIVERS=${libraries}/libze_intel_gpu.so.1"
        NEOReadDebugKeys=1 SetCommandStreamReceiver=5 UseAubStream=0 HardwareInfoOverride=1x4x8
        UseExternalAllocatorForSshAndDsh=0 NEO_CACHE_PERSISTENT=0 EnableImmediateCmdListHeapSharing=0)
    # The checks go by the PCI id, which a simulated Lunar Lake otherwise gives as 0.
    set(id_of_lnl ForceDeviceId=0x64a0)
    foreach(product bmg lnl mtl)
      run_suite(${product} CL_FRONT WAYS immediate batched
        WITH ${simulated} ${memory_of_${product}} ProductFamilyOverride=${product})
      check_rules(${product} "${libraries}/libze_intel_gpu.so.1" WAYS immediate batched
        WITH ${simulated} ${memory_of_${product}} ${id_of_${product}} ProductFamilyOverride=${product})
    endforeach()
    foreach(product dg2 bmg lnl mtl)
      check_encoding(${product} ${simulated} ${memory_of_${product}} ProductFamilyOverride=${product})
    endforeach()
    foreach(product lnl mtl)
      stack_script(${product}.numpy intel/test_arrays.py ${simulated} ${memory_of_${product}} ProductFamilyOverride=${product})
    endforeach()
    stack_script(doubles intel/test_kernels.py::test_doubles_are_emulated_on_arc ${simulated})
    stack_script(headers scripts/test_abi.py::test_level_zeros_layouts
                 "LEVEL_ZERO_HEADERS=${HALIDE_ZE_TOOLS}/intel-current/usr/include")

    set(legacy "${HALIDE_ZE_TOOLS}/intel-legacy/usr/lib/x86_64-linux-gnu")
    stack_script(installation intel/test_installation.py ${simulated} ${pocl_environment}
                 "LEGACY_LIBRARIES=${legacy}")
    set(launcher "${legacy}/ld-linux-x86-64.so.2" --library-path "${legacy}")
    set(skl ${simulated} "ZE_ENABLE_ALT_DRIVERS=${legacy}/libze_intel_gpu_legacy1.so.1" ProductFamilyOverride=skl
        SetCommandStreamReceiver=1 AUBDumpCaptureFileName=/dev/null HardwareInfoOverride=1x3x8)
    run_suite(skl CL_FRONT WAYS batched immediate WITH ${skl})
    check_rules(skl "${legacy}/libze_intel_gpu_legacy1.so.1" WAYS immediate batched WITH ${skl})
    stack_script(skl.example intel/test_example.py ${skl})
  elseif(stack STREQUAL "hardware")
    run_suite(gpu CL_FRONT WAYS immediate batched)
    stack_test(stress CASES stress soak WITH STRESS_SECONDS=15 SOAK_SECONDS=30)
  else()
    message(FATAL_ERROR "HALIDE_ZE_STACKS names the unknown stack '${stack}'")
  endif()
endforeach()
