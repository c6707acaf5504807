# Tests of what Intel's simulated driver encodes, beyond whether it accepts the calls.
# Stacks.cmake calls these with `stack` and `launcher` set.

# Adds a pytest run with the settings in ARGN, which the programs that it starts inherit.
function(stack_script name script)
  add_test(NAME ${stack}.${name} COMMAND Python3::Interpreter -B -m pytest -q -p no:cacheprovider
           "${PROJECT_SOURCE_DIR}/tests-c/${script}")
  list(JOIN launcher "|" words)
  set(environment "PYTHONPATH=${PROJECT_SOURCE_DIR}/tests-c/scripts" "BUILD_DIR=${PROJECT_BINARY_DIR}"
    "TOOLS_DIR=${HALIDE_ZE_TOOLS}" OLD_HALIDES= "LAUNCHER=${words}" ${defaults} ${ARGN})
  set_tests_properties(${stack}.${name} PROPERTIES LABELS ${stack} TIMEOUT 900 ENVIRONMENT "${environment}")
endfunction()

# The blits of seeded transfers and of the README's example, on the device that ARGN sets up.
function(check_encoding product)
  foreach(way immediate batched)
    # A list that is executed again prints nothing.
    stack_test(${product}.${way}.blits CASES --test-case=routes_cover*,routes_reach*
               WITH ${ARGN} HL_ZE_SUBMIT=${way} HL_ZE_REPLAY=0 PrintBlitDispatchDetails=1)
  endforeach()
  stack_script(${product}.example intel/test_example.py ${ARGN})
  if(stack STREQUAL "intel-current")
    stack_script(${product}.video intel/test_video.py ${ARGN})
  endif()
endfunction()

# The benchmark's counts need Intel's newest compiler, and no driver.
if("intel-current" IN_LIST HALIDE_ZE_STACKS)
  set(stack intel-current)
  stack_script(counts intel/test_counts.py)
endif()
